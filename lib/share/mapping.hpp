#pragma once

#include "base/units.hpp"
#include "driver/context.hpp"
#include "share/client.hpp"

namespace warmpool::share {

// Another process's block in this process's addresses. Call it inside a driver::Scope.
class Mapping {
 public:
  // `context` is current, and `grant` is the answer for page 0. If it throws, `close` undoes the
  // part that was done.
  void open(const driver::Context& context, const Ticket& ticket, Grant grant);

  // No work may be using the block.
  void close(const driver::Context& context) noexcept;

  [[nodiscard]] Extent block() const noexcept { return block_; }

 private:
  void map_pages(int device, const Ticket& ticket, Grant grant);
  void map_next(const Descriptor& page, Bytes page_bytes);

  Extent block_;
  CUdeviceptr begin_ = 0;
  Bytes reserved_ = 0;  // Zero for the whole backing.
  Bytes mapped_ = 0;
};

}  // namespace warmpool::share
