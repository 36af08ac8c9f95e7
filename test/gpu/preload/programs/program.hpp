// What the unchanged programs share. None knows of warmpool: compare.py runs each without and with
// the preload. So they print what they see, and never an address or a time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/runtime.hpp"

// Prints the call beside its result.
#define SHOW(call) ::warmpool::gpu::show(#call, (call))

namespace warmpool::gpu {

using Arguments = std::vector<std::string>;

// A static one makes `run` a subcommand of the executable that it is linked into.
struct Program {
  Program(const char* name, void (*run)(const Arguments&));
};

void say(const std::string& what, const std::string& seen);
void say(const std::string& what, std::uint64_t seen);
// The preload may do better than the driver here, but no worse.
void say_at_least(const std::string& what, std::uint64_t seen);
// To stderr, which is shown but not compared: for what the preload does not promise.
void note(const std::string& what, const std::string& seen);

// The result's name, and the last error's if that is another. It clears the last error.
std::string outcome(cudaError_t result);
// Returns whether the call succeeded.
bool show(const std::string& call, cudaError_t result);

void require(bool holds, const std::string& what);

char* device_block(std::size_t bytes);
char* pinned_block(std::size_t bytes, unsigned flags = cudaHostAllocDefault);

std::uint64_t hash_of(const void* host, std::size_t bytes);
// It copies on the legacy stream, so the caller waits for non-blocking ones.
std::uint64_t hash_on_device(const void* device, std::size_t bytes);

// The preload leaves a program's first copies to the driver.
void copy_until_staging_repays();

// A call of the driver's API, found without linking the driver.
void* driver_symbol(const char* name);

// Replaces this process with another of its programs.
[[noreturn]] void become(Arguments arguments);

}  // namespace warmpool::gpu
