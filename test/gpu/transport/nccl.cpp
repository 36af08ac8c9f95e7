// Two ranks sum the pool's blocks in a graph, which they capture again after each trim.
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "gpu/runtime.hpp"
#include "gpu/transport/ranks.hpp"
#include "warmpool/warmpool.hpp"

namespace warmpool::gpu {
namespace {

void check(ncclResult_t result, const std::string& action) {
  if (result != ncclSuccess) throw std::runtime_error(action + ": " + ncclGetErrorString(result));
}

ncclComm_t join(const Rank& rank) {
  ncclUniqueId id{};
  if (rank.number == 0) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  const std::string theirs = rank.exchange({id.internal, sizeof id.internal});
  if (rank.number == 1) std::memcpy(id.internal, theirs.data(), sizeof id.internal);
  ncclComm_t group = nullptr;
  check(ncclCommInitRank(&group, 2, id, rank.number), "ncclCommInitRank");
  return group;
}

void require_a_safe_backing() {
  if (Settings::from_environment().backing != Backing::automatic) return;
  const bool registers = std::getenv("NCCL_GRAPH_REGISTER") == nullptr;
  require(default_pool().backing() == (registers ? Backing::whole : Backing::mapped),
          "the pool chooses whole blocks exactly when NCCL may register them");
}

void sum_in_a_graph(const Rank& rank, ncclComm_t group, cudaStream_t stream, std::size_t bytes,
                    std::uint32_t& seed) {
  void* input = default_pool().allocate(bytes);
  void* output = default_pool().allocate(bytes);
  const auto sum = [&] {
    check(ncclAllReduce(input, output, bytes / 4, ncclUint32, ncclSum, group, stream),
          "ncclAllReduce");
  };
  // NCCL connects the ranks in its first call, which is best kept out of a capture.
  if (seed == 0) sum();
  CUDA_OK(cudaStreamSynchronize(stream));
  {
    const Executable graph = instantiate(capture(stream, cudaStreamCaptureModeThreadLocal, sum));
    for (int launch = 0; launch < 2; ++launch) {
      seed += 2;
      upload(input, pattern(bytes, seed + static_cast<std::uint32_t>(rank.number)));
      rank.meet();
      CUDA_OK(cudaGraphLaunch(graph.get(), stream));
      CUDA_OK(cudaStreamSynchronize(stream));
      Words expected = pattern(bytes, seed);
      const Words second = pattern(bytes, seed + 1);
      for (std::size_t i = 0; i < expected.size(); ++i) expected[i] += second[i];
      require_contents(output, expected, "the sum");
    }
  }
  std::printf("rank %d: the sum of %zu bytes at %p is right\n", rank.number, bytes, output);
  rank.meet();
  default_pool().deallocate(input);
  default_pool().deallocate(output);
}

void capture_again_and_again(const Rank& rank) {
  // NCCL refuses two ranks on one device unless it takes them for two machines.
  if (rank.enter_device()) setenv("NCCL_HOSTID", rank.number == 0 ? "first" : "second", 1);
  require_a_safe_backing();
  ncclComm_t group = join(rank);
  const OwnedStream stream = make_stream();
  std::uint32_t seed = 0;
  // The first size lies within a page, which every NCCL would register. The second crosses pages.
  for (const std::size_t bytes : {kMiB / 2, 9 * kMiB}) {
    for (int round = 0; round < 3; ++round) {
      sum_in_a_graph(rank, group, stream.get(), bytes, seed);
      default_pool().trim();
      require(default_pool().stats().reserved_bytes == 0, "the trim gives all memory back");
    }
  }
  check(ncclCommDestroy(group), "ncclCommDestroy");
}

}  // namespace
}  // namespace warmpool::gpu

int main() { return warmpool::gpu::run_two_ranks(warmpool::gpu::capture_again_and_again); }
