// Legacy IPC between two processes, which take turns over a socket pair.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "kernels.hpp"
#include "program.hpp"

namespace warmpool::gpu {
namespace {

constexpr std::array kSizes = {4 * kKiB, 10 * kMiB, 10 * kMiB};

void send_to(int peer, const cudaIpcMemHandle_t& handle = {}) {
  require(send(peer, &handle, sizeof handle, MSG_NOSIGNAL) == sizeof handle, "the peer listens");
}

cudaIpcMemHandle_t receive_from(int peer) {
  cudaIpcMemHandle_t handle{};
  require(recv(peer, &handle, sizeof handle, MSG_WAITALL) == sizeof handle, "the peer answers");
  return handle;
}

void exporter(const Arguments& arguments) {
  const int peer = std::stoi(arguments.at(0));
  unsigned seed = 0;
  for (const std::size_t bytes : kSizes) {
    // A reused block with a neighbour before it: a handle to the wrong start would show.
    fill(device_block(bytes), bytes, ++seed);
    CUDA_OK(cudaFree(device_block(bytes + bytes / 16)));
    char* const block = device_block(bytes);
    fill(block, bytes, ++seed);
    say("the exporter wrote", hash_on_device(block, bytes));
    cudaIpcMemHandle_t handle{};
    CUDA_OK(cudaIpcGetMemHandle(&handle, block));
    CUDA_OK(cudaIpcGetMemHandle(&handle, block));
    send_to(peer, handle);
    receive_from(peer);
    say("the exporter reads", hash_on_device(block, bytes));
    SHOW(cudaFree(block));
    SHOW(cudaFree(block));
  }
}

void importer(const Arguments& arguments) {
  const int peer = std::stoi(arguments.at(0));
  for (const std::size_t bytes : kSizes) {
    CUDA_OK(cudaFree(device_block(bytes)));
    void* block = nullptr;
    CUDA_OK(cudaIpcOpenMemHandle(&block, receive_from(peer), cudaIpcMemLazyEnablePeerAccess));
    say("the importer reads", hash_on_device(block, bytes));
    fill(block, bytes, 99);
    say("the importer wrote", hash_on_device(block, bytes));
    SHOW(cudaIpcCloseMemHandle(block));
    send_to(peer);
  }
}

// The argument is the role that keeps the preload, or "both". This process itself never starts
// CUDA.
void share(const Arguments& preloaded) {
  const std::array<std::string, 2> roles = {"exporter", "importer"};
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there is a socket pair");
  for (std::size_t side = 0; side < 2; ++side) {
    if (fork() != 0) continue;
    close(ends.at(1 - side));
    if (preloaded.at(0) != roles.at(side) && preloaded.at(0) != "both") unsetenv("LD_PRELOAD");
    become({roles.at(side), std::to_string(ends.at(side))});
  }
  for (const int end : ends) close(end);
  for (std::size_t side = 0; side < 2; ++side) {
    int status = 0;
    require(wait(&status) > 0, "both were started");
    require(status == 0, "both succeed; wait status " + std::to_string(status));
  }
}

void export_may_fail(const Arguments& /*arguments*/) {
  char* const block = device_block(kMiB);
  cudaIpcMemHandle_t handle{};
  const cudaError_t result = cudaIpcGetMemHandle(&handle, block);
  note("cudaIpcGetMemHandle", outcome(result));
  say("it works or is refused", result == cudaSuccess || result == cudaErrorInvalidValue);
  fill(block, kMiB, 1);
  say("the block", hash_on_device(block, kMiB));
  SHOW(cudaFree(block));
}

const Program kSharingPrograms[] = {{"share", share},
                                    {"exporter", exporter},
                                    {"importer", importer},
                                    {"export-may-fail", export_may_fail}};

}  // namespace
}  // namespace warmpool::gpu
