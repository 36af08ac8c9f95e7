// Two processes that pass each other device memory, and the patterns that they check.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace warmpool::gpu {

struct Skip {
  std::string reason;
};

struct Rank {
  int number = 0;  // 0 or 1.
  int socket = -1;

  // Gives the other rank these bytes, and returns what it gave.
  [[nodiscard]] std::string exchange(const std::string& bytes) const;
  void meet() const { static_cast<void>(exchange("here")); }

  // Makes a device current, its own if there are two, and says whether both ranks have the same.
  [[nodiscard]] bool enter_device() const;
};

// Runs `body` in two new processes, and returns an exit status: 77 after a `Skip`.
int run_two_ranks(void (*body)(const Rank&));

void require(bool condition, const std::string& what);

using Words = std::vector<std::uint32_t>;

// No two seeds or positions that a test uses give the same run of words.
Words pattern(std::size_t bytes, std::uint32_t seed);
void upload(void* block, const Words& words);
void require_contents(const void* block, const Words& expected, const std::string& what);

}  // namespace warmpool::gpu
