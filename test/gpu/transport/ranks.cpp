#include "gpu/transport/ranks.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "gpu/runtime.hpp"

namespace warmpool::gpu {
namespace {

constexpr int kSkipped = 77;
constexpr unsigned kMostSeconds = 50;

[[noreturn]] void run_rank(void (*body)(const Rank&), const Rank& rank) {
  // A transport spins for ever when its peer is stuck.
  alarm(kMostSeconds);
  try {
    body(rank);
  } catch (const Skip& skip) {
    std::fprintf(stderr, "Skipped: %s\n", skip.reason.c_str());
    _exit(kSkipped);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rank %d: %s\n", rank.number, error.what());
    _exit(1);
  }
  std::exit(0);
}

}  // namespace

void require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error("expected that " + what);
}

std::string Rank::exchange(const std::string& bytes) const {
  require(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0, "the other rank listens");
  std::string answer(64 * kKiB, '\0');
  const ssize_t size = recv(socket, answer.data(), answer.size(), 0);
  require(size > 0, "the other rank answers");
  answer.resize(static_cast<std::size_t>(size));
  return answer;
}

bool Rank::enter_device() const {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) throw Skip{"there is no GPU"};
  CUDA_OK(cudaSetDevice(number % devices));
  CUDA_OK(cudaFree(nullptr));
  return devices == 1;
}

int run_two_ranks(void (*body)(const Rank&)) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::array<int, 2> sockets{};
  require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) == 0, "sockets can be made");
  std::array<pid_t, 2> ranks{};
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    ranks[i] = fork();
    require(ranks[i] >= 0, "a process can be started");
    if (ranks[i] == 0) run_rank(body, {static_cast<int>(i), sockets[i]});
  }
  int status = 0;
  const pid_t second = wait(&status) == ranks[0] ? ranks[1] : ranks[0];
  if (status != 0) kill(second, SIGKILL);
  waitpid(second, status == 0 ? &status : nullptr, 0);
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  std::fprintf(stderr, "a rank ended by signal %d\n", WTERMSIG(status));
  return 1;
}

Words pattern(std::size_t bytes, std::uint32_t seed) {
  Words words(bytes / sizeof(std::uint32_t));
  std::uint32_t word = seed * 0x85ebca6bU;
  for (std::uint32_t& each : words) each = word += 0x9e3779b1U;
  return words;
}

void upload(void* block, const Words& words) {
  CUDA_OK(cudaMemcpy(block, words.data(), words.size() * sizeof(words[0]), cudaMemcpyHostToDevice));
  // A copy from pageable memory may return before it has reached the device.
  CUDA_OK(cudaDeviceSynchronize());
}

void require_contents(const void* block, const Words& expected, const std::string& what) {
  Words seen(expected.size());
  CUDA_OK(cudaMemcpy(seen.data(), block, seen.size() * sizeof(seen[0]), cudaMemcpyDeviceToHost));
  if (seen == expected) return;
  const auto wrong = std::mismatch(seen.begin(), seen.end(), expected.begin()).first - seen.begin();
  throw std::runtime_error(what + " is wrong from byte " + std::to_string(wrong * 4) + " of " +
                           std::to_string(seen.size() * 4));
}

}  // namespace warmpool::gpu
