// One thread on several streams: workloads in which a pool can buy its speed with memory.
#include "harness/streams.hpp"

#include <array>
#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "harness/cell.hpp"
#include "harness/device.hpp"
#include "harness/lanes.hpp"
#include "harness/meter.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

template <typename Work>
Figures repeat(const Trial& trial, Allocator& allocator, const Work& work) {
  std::mt19937_64 random(1);
  return meter_steps(allocator, 1, {10 * trial.pass_time, 15 * trial.pass_time},
                     [&](std::size_t /*thread*/, Meter& meter) { work(meter, random); });
}

/// For work that ends by waiting for the device. Adds how long it takes: "first_ms" the first time,
/// and "ms" the median of the others.
template <typename Work>
Figures repeat_to_completion(const Trial& trial, Allocator& allocator, const Work& work) {
  std::vector<double> ms;
  Figures figures = repeat(trial, allocator, [&](Meter& meter, std::mt19937_64& random) {
    ms.push_back(ns_per_step(1, [&] { work(meter, random); }) / 1e6);
  });
  figures["first_ms"] = ms.front();
  figures["ms"] = median({ms.begin() + 1, ms.end()});
  return figures;
}

Figures pipeline(const Trial& trial) {
  constexpr Sizes kSizes{kMiB, 64 * kMiB};
  constexpr std::size_t kDepth = 2;
  const Streams streams(trial, 2, {2 * (kDepth + 1) * kSizes.most});
  std::array<std::deque<Block>, 2> made;
  Figures figures = repeat(trial, streams.allocator(), [&](Meter& meter, std::mt19937_64& random) {
    for (std::size_t stream = 0; stream < 2; ++stream) {
      made[stream].push_back(streams.allocate(meter, stream, kSizes.draw(random)));
      // The oldest block is of an earlier frame, so the host's wait has ordered its free.
      if (auto& inbound = made[1 - stream]; inbound.size() > kDepth) {
        streams.deallocate(meter, stream, inbound.front());
        inbound.pop_front();
      }
    }
    streams.finish(0);
    streams.finish(1);
  });
  for (const auto& blocks : made) streams.discard(blocks);
  return figures;
}

Figures ring_of_three(const Trial& trial) {
  constexpr Sizes kSizes{8 * kMiB, 12 * kMiB};
  constexpr std::size_t kStreams = 3;
  constexpr std::size_t kDepth = 5;
  constexpr std::size_t kWorkBytes = kMiB;
  const Streams streams(trial, kStreams, {kStreams * kDepth * kSizes.most});
  std::array<std::deque<Block>, kStreams> made;
  // The host leads by at most this many rounds. A full launch queue would block it inside whichever
  // call came next, the allocator's too.
  const std::array<Event, 4> rounds;
  std::size_t round = 0;
  Figures figures = repeat(trial, streams.allocator(), [&](Meter& meter, std::mt19937_64& random) {
    const Event& done = rounds[round++ % rounds.size()];
    done.wait();
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      made[stream].push_back(streams.allocate(meter, stream, kSizes.draw(random)));
      streams.write(stream, made[stream].back(), kWorkBytes);
      const std::size_t previous = (stream + kStreams - 1) % kStreams;
      if (auto& inbound = made[previous]; inbound.size() >= kDepth) {
        streams.follow(stream, previous);
        streams.write(stream, inbound.front(), kWorkBytes);
        streams.deallocate(meter, stream, inbound.front());
        inbound.pop_front();
      }
    }
    done.record(streams.handle(kStreams - 1));
  });
  for (const auto& blocks : made) streams.discard(blocks);
  return figures;
}

Figures in_turn(const Trial& trial) {
  constexpr Sizes kSizes{kMiB, 24 * kMiB};
  constexpr std::size_t kStreams = 64;
  std::array<Block, 4> blocks;
  const Streams streams(trial, kStreams, {blocks.size() * kSizes.most});
  std::size_t request = 0;
  return repeat(trial, streams.allocator(), [&](Meter& meter, std::mt19937_64& random) {
    const std::size_t stream = request++ % kStreams;
    for (Block& block : blocks) block = streams.allocate(meter, stream, kSizes.draw(random));
    for (const Block& block : blocks) streams.deallocate(meter, stream, block);
    streams.finish(stream);
  });
}

Figures random_streams(const Trial& trial) {
  constexpr Sizes kSizes{kKiB, 64 * kMiB};
  constexpr std::size_t kStreams = 8;
  std::vector<Block> blocks(200);
  const Streams streams(trial, kStreams, {blocks.size() * kSizes.mean()});
  Figures figures = repeat(trial, streams.allocator(), [&](Meter& meter, std::mt19937_64& random) {
    Block& block = blocks[random() % blocks.size()];
    if (block.address != nullptr) {
      std::size_t stream = block.stream;
      if (random() % 2 == 0) {
        stream = (stream + 1 + random() % (kStreams - 1)) % kStreams;
        streams.follow(stream, block.stream);
      }
      streams.deallocate(meter, stream, block);
    }
    const std::size_t stream = random() % kStreams;
    block = streams.allocate(meter, stream, kSizes.draw(random));
  });
  streams.discard(blocks);
  return figures;
}

Figures host_ahead(const Trial& trial) {
  constexpr std::size_t kBytes = 64 * kMiB;
  constexpr int kFrames = 1000;
  const Streams streams(trial, 2, {kBytes});
  return repeat_to_completion(trial, streams.allocator(), [&](Meter& meter, std::mt19937_64&) {
    for (int frame = 0; frame < kFrames; ++frame) {
      const Block block = streams.allocate(meter, 0, kBytes);
      streams.write(0, block, kBytes);
      streams.follow(1, 0);
      streams.write(1, block, kBytes);
      streams.deallocate(meter, 1, block);
      streams.follow(0, 1);
    }
    streams.finish(1);
    streams.finish(0);
  });
}

Figures offload(const Trial& trial) {
  constexpr Sizes kSizes{8 * kMiB, 24 * kMiB};
  constexpr std::size_t kWeights = 24;
  constexpr std::size_t kWeightBytes = 16 * kMiB;
  constexpr int kLayers = 32;
  constexpr std::size_t kCompute = 0;
  constexpr std::size_t kCopy = 1;
  const Streams streams(trial, 2, {kWeights * kWeightBytes + kLayers * kSizes.mean()});
  void* host = nullptr;
  check(cudaHostAlloc(&host, kSizes.most, cudaHostAllocDefault), "cudaHostAlloc");
  std::vector<Block> weights;
  const auto step = [&](Meter& meter, std::mt19937_64& random) {
    while (weights.size() < kWeights) {
      weights.push_back(streams.allocate(meter, kCompute, kWeightBytes));
    }
    for (int layer = 0; layer < kLayers; ++layer) {
      const Block block = streams.allocate(meter, kCompute, kSizes.draw(random));
      streams.write(kCompute, block, block.bytes);
      streams.follow(kCopy, kCompute);
      check(cudaMemcpyAsync(host, block.address, block.bytes, cudaMemcpyDeviceToHost,
                            streams.handle(kCopy)),
            "cudaMemcpyAsync");
      streams.deallocate_used_by(meter, kCopy, block);
    }
    streams.finish(kCopy);
    streams.finish(kCompute);
  };
  Figures figures = repeat_to_completion(trial, streams.allocator(), step);
  streams.discard(weights);
  check(cudaFreeHost(host), "cudaFreeHost");
  return figures;
}

constexpr Sizes kRequestSizes{4 * kKiB, 64 * kMiB};
constexpr std::size_t kRequestLiveBlocks = 4;

// Each new block takes the place of the oldest.
void serve_request(Lane& lane, Meter& meter, std::mt19937_64& random) {
  constexpr std::size_t kAllocations = 6000;
  std::array<Block, kRequestLiveBlocks> blocks;
  for (std::size_t i = 0; i < kAllocations + blocks.size(); ++i) {
    Block& block = blocks[i % blocks.size()];
    if (i >= blocks.size()) meter.deallocate(lane, block.address, block.bytes);
    if (i < kAllocations) {
      block.bytes = kRequestSizes.draw(random);
      block.address = meter.allocate(lane, block.bytes);
    }
  }
}

Figures stream_per_request(const Trial& trial) {
  const auto allocator = trial.contender.make({kRequestLiveBlocks * kRequestSizes.most});
  const auto lasting = allocator->lane(stream_at(0));
  Figures figures = repeat(trial, *allocator, [&](Meter& meter, std::mt19937_64& random) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    serve_request(*allocator->lane(stream), meter, random);
    check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
    check(cudaStreamDestroy(stream), "cudaStreamDestroy");
  });
  figures["lasting_ns"] = time_passes(trial.pass_time / 4, [&](std::size_t steps) {
    return ns_per_step(steps, [&] { allocate_and_free(*lasting, 4 * kKiB, steps); });
  })["ns"];
  return figures;
}

}  // namespace

void add_stream_cells(Cells& cells) {
  cells.push_back({"streams/pipeline", pipeline});
  cells.push_back({"streams/three", ring_of_three});
  cells.push_back({"streams/ahead", host_ahead});
  cells.push_back({"streams/offload", offload});
  cells.push_back({"streams/per-request", stream_per_request});
  cells.push_back({"streams/random", random_streams});
  cells.push_back({"streams/in-turn", in_turn});
}

}  // namespace warmpool::bench
