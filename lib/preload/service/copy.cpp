// `stage-copies`: large copies between pageable memory and the current context's device memory.
#include "api/c/errors.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/service/contexts.hpp"
#include "transfer/worth_staging.hpp"

namespace warmpool::preload::service {
namespace {

// Above any address space, so that no sum of an address and a size wraps.
constexpr Bytes kAddressesEnd = Bytes{1} << 57;

// A staging block would take a part of `pinned-limit` from the program, and `check` would pin a new
// one for each copy.
bool may_stage(const Settings& settings) {
  return settings.stage_copies && !settings.pinned_limit && !settings.check;
}

transfer::Box box_of(const Copy& request, bool to_device) {
  const Copy::Shape shape = request.shape.value_or(Copy::Shape{.width = request.bytes});
  const transfer::Box::Side source{request.source, shape.source.row, shape.source.layer};
  const transfer::Box::Side target{request.target, shape.target.row, shape.target.layer};
  return {to_device ? source : target, to_device ? target : source, shape.width, shape.rows,
          shape.layers};
}

}  // namespace

Answer copy(const Copy& request) noexcept {
  using Way = Copy::Direction;
  // A copy of unknown direction may be one to the host, where smaller ones are staged.
  const Bytes smallest = smallest_staged(request.direction == Way::to_device ? Direction::to_device
                                                                             : Direction::to_host);
  if (request.bytes < smallest || !may_stage(process_settings()) || !may_hold_memory() ||
      std::max<Bytes>({request.bytes, request.source, request.target}) >= kAddressesEnd) {
    return std::nullopt;
  }
  const bool to_device = request.direction == Way::unknown ? is_pageable(request.source)
                                                           : request.direction == Way::to_device;
  if (!is_pageable(to_device ? request.source : request.target)) return std::nullopt;
  bool staged = false;
  code_of(LogLevel::info, [&] {
    const Served context = served(current_context());
    staged = context && context->pool().stager.stand_in(
                            to_device ? Direction::to_device : Direction::to_host,
                            box_of(request, to_device), request.stream, request.async);
  });
  // After any failure the driver makes the whole copy again, so the program gets the driver's own
  // answer.
  return staged ? Answer(CUDA_SUCCESS) : std::nullopt;
}

}  // namespace warmpool::preload::service
