// The bytes of one physical allocation. Untouched or uniformly filled pages take no host memory.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <unordered_map>
#include <vector>

#include "sim/machine/shared_bytes.hpp"

namespace warmpool::sim {

// Repeats every four bytes, counted from the start of the allocation.
using Pattern = std::array<std::byte, 4>;

class Contents {
 public:
  void read(std::size_t offset, std::size_t bytes, std::byte* target) const;
  void write(std::size_t offset, std::size_t bytes, const std::byte* source);
  void fill(std::size_t offset, std::size_t bytes, Pattern pattern);

  // Copies what was written so far, and keeps the bytes there from now on.
  void move_to(std::unique_ptr<SharedBytes> shared);
  [[nodiscard]] const SharedBytes* shared() const { return shared_.get(); }

 private:
  struct Page {
    Pattern pattern{};
    std::vector<std::byte> bytes;  // Empty while the pattern describes the whole page.
  };

  std::byte* backed(std::size_t page_number);

  std::unordered_map<std::size_t, Page> pages_;
  std::unique_ptr<SharedBytes> shared_;
};

}  // namespace warmpool::sim
