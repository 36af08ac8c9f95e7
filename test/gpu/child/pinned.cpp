// Programs in which pinned blocks meet a reset or a fork.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <new>

#include "gpu/child/programs.hpp"
#include "gpu/host_pattern.hpp"
#include "warmpool/warmpool.h"

namespace warmpool::gpu {
namespace {

void send_new_blocks(Pool& pool) {
  const OwnedStream stream = make_stream();
  for (const unsigned flags : {0U, unsigned{cudaHostAllocWriteCombined}}) {
    for (const std::size_t bytes : {4 * kKiB, 10 * kMiB}) {
      Buffer<char> device(bytes, stream.get(), pool);
      const Block block = take_pinned(pool, bytes, flags);
      fill_on_host(block, bytes + flags);
      send_and_verify(block, device.data(), bytes + flags, stream.get());
      pool.deallocate_pinned(block.data, stream.get());
    }
  }
  require(take_wrong_words() == 0, "pinned blocks keep their patterns");
}

// Lives until the parent closes the pipe.
[[noreturn]] void free_as_child(Pool& pool, void* block, std::array<int, 2> ends) {
  alarm(10);
  close(ends[1]);
  try {
    pool.deallocate_pinned(block);
  } catch (const Error&) {
    _exit(1);
  }
  char byte = 0;
  const bool refused = pool.allocate_pinned(512, std::nothrow) == nullptr;
  _exit(read(ends[0], &byte, 1) == 0 && refused ? 0 : 2);
}

}  // namespace

void reset_with_pinned_blocks(const Arguments& /*arguments*/) {
  Pool pool;
  for (int phase = 0; phase < 2; ++phase) {
    send_new_blocks(pool);
    // The reset destroys this stream, and the buffer outlives both.
    const PinnedBuffer<char> old(256 * kMiB, make_stream().release(), pool);
    CUDA_OK(cudaDeviceReset());

    require(!pool.owns_pinned(old.data()), "a reset ends the blocks from before it");
    send_new_blocks(pool);
    require(pool.pinned_stats().live_blocks == 0, "no old block is counted");
    require(pool.pinned_stats().reserved_bytes < 256 * kMiB, "the old memory is given back");
  }
}

void fork_with_a_pinned_block(const Arguments& /*arguments*/) {
  Pool& pool = default_pool();
  const OwnedStream stream = make_stream();
  void* device = pool.allocate(10 * kMiB);
  const Block block = take_pinned(pool, 10 * kMiB);
  fill_on_host(block, 1);

  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0, "a pipe can be made");
  const pid_t child = fork();
  if (child == 0) free_as_child(pool, block.data, ends);
  require(child > 0, "fork succeeds");
  // If this write gave the parent new pages, the device would go on reading the old ones.
  fill_on_host(block, 2);
  send_and_verify(block, device, 2, stream.get());
  require(take_wrong_words() == 0, "the device sees what the parent writes after a fork");

  close(ends[1]);
  int status = -1;
  waitpid(child, &status, 0);
  require(status == 0, "a child frees and cannot allocate; wait status " + std::to_string(status));
  require(pool.owns_pinned(block.data), "the parent keeps its block");
  send_and_verify(block, device, 2, stream.get());
  send_new_blocks(pool);
}

void share_pinned_blocks_with_a_child(const Arguments& /*arguments*/) {
  warmpool_host_share_with_children();
  Pool pool;
  auto* const block = static_cast<char*>(pool.allocate_pinned(10 * kMiB));
  void* const device = pool.allocate(1);
  *block = 1;
  const pid_t child = fork();
  if (child == 0) _exit(++*block);
  int status = 0;
  require(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 2, "the child reads it");
  char seen = 0;
  CUDA_OK(cudaMemcpy(device, block, 1, cudaMemcpyHostToDevice));
  CUDA_OK(cudaMemcpy(&seen, device, 1, cudaMemcpyDeviceToHost));
  require(seen == 2, "the device sees what the child wrote");
  pool.deallocate_pinned(block);
  send_new_blocks(pool);
}

}  // namespace warmpool::gpu
