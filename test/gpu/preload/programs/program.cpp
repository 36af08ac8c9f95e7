#include "program.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

namespace warmpool::gpu {
namespace {

auto& programs() {
  static std::map<std::string, void (*)(const Arguments&)> by_name;
  return by_name;
}

}  // namespace

Program::Program(const char* name, void (*run)(const Arguments&)) { programs()[name] = run; }

// Flushed, so that a crash or a hang shows how far the program came, and a fork repeats nothing.
void say(const std::string& what, const std::string& seen) {
  std::printf("%s: %s\n", what.c_str(), seen.c_str());
  std::fflush(stdout);
}

void say(const std::string& what, std::uint64_t seen) { say(what, std::to_string(seen)); }

void say_at_least(const std::string& what, std::uint64_t seen) {
  say(what, "at least " + std::to_string(seen));
}

void note(const std::string& what, const std::string& seen) {
  std::fprintf(stderr, "note: %s: %s\n", what.c_str(), seen.c_str());
}

std::string outcome(cudaError_t result) {
  const cudaError_t last = cudaGetLastError();
  const std::string name = cudaGetErrorName(result);
  return last == result ? name : name + ", but the last error is " + cudaGetErrorName(last);
}

bool show(const std::string& call, cudaError_t result) {
  say(call, outcome(result));
  return result == cudaSuccess;
}

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("expected that " + what);
}

char* device_block(std::size_t bytes) {
  void* block = nullptr;
  CUDA_OK(cudaMalloc(&block, bytes));
  return static_cast<char*>(block);
}

char* pinned_block(std::size_t bytes, unsigned flags) {
  void* block = nullptr;
  CUDA_OK(cudaHostAlloc(&block, bytes, flags));
  return static_cast<char*>(block);
}

std::uint64_t hash_of(const void* host, std::size_t bytes) {
  std::uint64_t hash = bytes;
  for (std::size_t at = 0; at < bytes; at += sizeof hash) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const char*>(host) + at, std::min(sizeof word, bytes - at));
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 32;
  }
  return hash;
}

std::uint64_t hash_on_device(const void* device, std::size_t bytes) {
  std::vector<char> host(bytes);
  CUDA_OK(cudaMemcpy(host.data(), device, bytes, cudaMemcpyDeviceToHost));
  return hash_of(host.data(), bytes);
}

void copy_until_staging_repays() {
  const std::vector<char> host(16 * kMiB);
  char* const device = device_block(host.size());
  for (int round = 0; round < 16; ++round)
    CUDA_OK(cudaMemcpy(device, host.data(), host.size(), cudaMemcpyHostToDevice));
  CUDA_OK(cudaFree(device));
}

void* driver_symbol(const char* name) {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* const symbol = library != nullptr ? dlsym(library, name) : nullptr;
  require(symbol != nullptr, std::string("the driver has ") + name);
  return symbol;
}

void become(Arguments arguments) {
  std::vector<char*> words{program_invocation_name};
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  execv("/proc/self/exe", words.data());
  throw std::runtime_error("cannot start " + arguments.at(0));
}

}  // namespace warmpool::gpu

int main(int argc, char** argv) try {
  using warmpool::gpu::programs;
  const auto found = programs().find(argc > 1 ? argv[1] : "");
  if (found == programs().end()) {
    std::fprintf(stderr, "name one of these programs:\n");
    for (const auto& [name, run] : programs()) std::fprintf(stderr, "  %s\n", name.c_str());
    return 2;
  }
  found->second({argv + 2, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
