// Shows where a soak hangs, also under compute-sanitizer, where cuda-gdb may give no stacks.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

namespace warmpool::soak {

// Until the thread is destroyed: if `progress` stands still for `patience`, every thread prints its
// stack to stderr, once. The run goes on.
[[nodiscard]] std::jthread watch(const std::atomic<std::uint64_t>& progress,
                                 std::chrono::seconds patience);

}  // namespace warmpool::soak
