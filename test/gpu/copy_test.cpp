// Copies between the host and the device, checked against the runtime's own.
#include <array>
#include <cstring>
#include <future>
#include <random>
#include <span>
#include <vector>

#include "gpu/fixture.hpp"

namespace warmpool::gpu {
namespace {

using HostWords = std::vector<std::uint64_t>;

constexpr std::size_t kSmall = 1000;
constexpr std::size_t kLarge = 40 * kMiB + 4321;  // More than one staging block.

std::vector<char> pattern(std::size_t bytes, Seed seed) {
  std::vector<char> data(bytes);
  std::minstd_rand random(seed + 1);
  for (char& byte : data) byte = static_cast<char>(random() >> 8);
  return data;
}

Settings with_workers() {
  Settings settings;
  settings.copy_threads = 4;
  return settings;
}

// The host's bytes are overwritten, or read, as soon as each call returns.
void round_trip(Pool& pool, std::span<char> host, cudaStream_t stream, Seed seed = 0) {
  const std::size_t bytes = host.size();
  void* block = pool.allocate(bytes + 3, stream);
  char* device = static_cast<char*>(block) + 3;
  const std::vector<char> sent = pattern(bytes, seed);
  std::vector<char> seen(bytes);
  std::memcpy(host.data(), sent.data(), bytes);
  delay(2000, stream);
  pool.copy_to_device(device, host.data(), bytes, stream);
  std::memset(host.data(), 0, bytes);
  CUDA_OK(cudaMemcpyAsync(seen.data(), device, bytes, cudaMemcpyDeviceToHost, stream));
  CUDA_OK(cudaStreamSynchronize(stream));
  EXPECT_TRUE(seen == sent) << bytes;

  delay(2000, stream);
  pool.copy_to_host(host.data(), device, bytes, stream);
  EXPECT_EQ(std::memcmp(host.data(), sent.data(), bytes), 0) << bytes;
  pool.deallocate(block, stream);
}

using Copies = GpuTest;

TEST_F(Copies, OddSizesAtOddOffsetsArriveOnEveryKindOfStream) {
  Pool pool(with_workers());
  std::vector<char> host(kLarge + 1);
  Seed seed = 0;
  for (cudaStream_t on : {stream(), cudaStreamLegacy, cudaStreamPerThread}) {
    for (const std::size_t bytes :
         {std::size_t{1}, 64 * kKiB + 1, 512 * kKiB + 1, 2 * kMiB, 4 * kMiB + 1, kLarge}) {
      round_trip(pool, {&host[1], bytes}, on, ++seed);
    }
  }
  EXPECT_EQ(pool.pinned_stats().live_bytes, 0U);
}

TEST_F(Copies, PinnedWriteCombinedAndManagedMemoryAreSafeOnReturn) {
  Pool pool(with_workers());
  constexpr std::size_t kBytes = 5 * kMiB;
  void* managed = nullptr;
  CUDA_OK(cudaMallocManaged(&managed, kBytes));
  void* pinned = pool.allocate_pinned(kBytes);
  void* combined = pool.allocate_pinned(kBytes, cudaHostAllocWriteCombined);
  for (void* host : {pinned, combined, managed}) {
    for (const std::size_t bytes : {kSmall, kBytes}) {
      round_trip(pool, {static_cast<char*>(host), bytes}, stream());
    }
  }
  pool.deallocate_pinned(pinned);
  pool.deallocate_pinned(combined);
  CUDA_OK(cudaFree(managed));
}

TEST_F(Copies, PartlyPinnedMemoryArrivesWhicheverThirdIsPinned) {
  Pool pool(with_workers());
  for (const std::size_t third : {8 * kKiB, 2 * kMiB}) {
    std::vector<char> host(3 * third);
    for (std::size_t at = 0; at < host.size(); at += third) {
      CUDA_OK(cudaHostRegister(&host[at], third, cudaHostRegisterDefault));
      round_trip(pool, host, stream(), at);
      CUDA_OK(cudaHostUnregister(&host[at]));
    }
  }
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(Copies, SeveralThreadsShareTheWorkersAndATightLimit) {
  Settings settings = with_workers();
  settings.pinned_limit = 6 * kMiB;
  Pool pool(settings);
  std::array<std::future<void>, 6> callers;
  for (Seed seed = 0; seed < callers.size(); ++seed) {
    callers[seed] = std::async(std::launch::async, [&pool, seed] {
      const OwnedStream own = make_stream();
      std::minstd_rand random(seed + 1);
      std::vector<char> host(12 * kMiB);
      for (Seed round = 0; round < 8; ++round) {
        round_trip(pool, {&host[round], 1 + random() % (host.size() - 8)}, own.get(), random());
      }
    });
  }
  for (auto& caller : callers) caller.get();
}

TEST_F(Copies, ABatchFillsNeighbouringAllocations) {
  Pool pool(with_workers());
  constexpr std::size_t kPiece = 512;
  const std::vector<char> sent = pattern(200 * kPiece, 1);
  std::vector<char> seen(sent.size());
  std::vector<Copy> there;
  std::vector<Copy> back;
  for (std::size_t at = 0; at < sent.size(); at += kPiece) {
    void* device = nullptr;
    CUDA_OK(cudaMalloc(&device, kPiece));
    there.push_back({device, &sent[at], kPiece});
    back.push_back({&seen[at], device, kPiece});
  }
  pool.copy_to_device(there.data(), there.size(), stream());
  pool.copy_to_host(back.data(), back.size(), stream());
  EXPECT_TRUE(seen == sent);
  for (const Copy& piece : there) CUDA_OK(cudaFree(piece.to));
}

TEST_F(Copies, AWarmCopyFollowsItsStreamsKernelsAndWaitsForNoOtherStream) {
  Pool pool(with_workers());
  WarmUp plan;
  plan.copies = true;
  pool.warm_up(plan);
  const Block block = take(pool, 32 * kMiB, stream());
  HostWords host(block.bytes / sizeof(std::uint64_t));
  const OwnedStream busy = make_stream();
  Gate gate;
  gate.hold(busy.get());
  fill(block, 1, stream());
  pool.copy_to_host(host.data(), block.data, block.bytes, stream());
  fill(block, 2, stream());
  pool.copy_to_device(block.data, host.data(), block.bytes, stream());
  verify(block, 1, stream());
  EXPECT_TRUE(gate.open());
  EXPECT_EQ(take_wrong_words(), 0U);
  pool.deallocate(block.data, stream());
}

TEST_F(Copies, ACaptureSurvivesCopiesBesideItAndOneThatIsRefused) {
  Pool pool(with_workers());
  const Block block = take(pool, kLarge, stream());
  std::vector<char> host(kLarge);
  const OwnedStream capturing = make_stream();
  capture(capturing.get(), cudaStreamCaptureModeGlobal, [&] {
    EXPECT_THROW(pool.copy_to_device(block.data, host.data(), 1, capturing.get()), Error);
    for (const std::size_t bytes : {kSmall, kLarge}) {
      pool.copy_to_device(block.data, host.data(), bytes, stream());
      pool.copy_to_host(host.data(), block.data, bytes, stream());
    }
  });
  pool.deallocate(block.data, stream());
}

TEST_F(Copies, DeviceMemoryAsTheHostsSideIsRefused) {
  Pool pool(with_workers());
  const Block block = take(pool, kLarge, stream());
  std::vector<char> host(kLarge);
  EXPECT_THROW(pool.copy_to_device(host.data(), block.data, kLarge, stream()), Error);
  pool.deallocate(block.data, stream());
}

}  // namespace
}  // namespace warmpool::gpu
