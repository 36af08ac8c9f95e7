// `stage-copies`: large copies between pageable memory and a pooled block.
#include "api/c/errors.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/service/block_table.hpp"

namespace warmpool::preload::service {
namespace {

// Below this the staged path is the driver's own anyway.
constexpr Bytes kSmallestStaged = 2 * kMiB;

// Anything else, a bad range too, is the driver's to judge.
Served context_holding(CUdeviceptr address, Bytes bytes) {
  const std::optional<Entry> entry = block_table().around(address);
  const bool holds = entry && entry->block.kind == MemoryKind::device &&
                     bytes <= entry->block.bytes - (address - entry->block.begin) &&
                     entry->context->handle() == current_context();
  return holds ? entry->context : nullptr;
}

}  // namespace

Answer copy(const Copy& request) noexcept {
  if (!process_settings().stage_copies || request.bytes < kSmallestStaged || !may_hold_memory() ||
      process::cuda_is_gone()) {
    return std::nullopt;
  }
  using Way = Copy::Direction;
  const bool to_device = request.direction == Way::unknown ? is_pageable(request.source)
                                                           : request.direction == Way::to_device;
  const CUdeviceptr host = to_device ? request.source : request.target;
  const Served context =
      context_holding(to_device ? request.target : request.source, request.bytes);
  if (!context || host == 0 || !is_pageable(host)) return std::nullopt;
  const int code = code_of(LogLevel::info, [&] {
    // As the driver does, since earlier work may be a host function that writes the source.
    if (to_device && !request.async) {
      const driver::Scope relaxed(nullptr);
      driver::check(driver::api().stream_synchronize(request.stream), "copy to the device");
    }
    const warmpool::Copy piece{pointer_to(Address{request.target}),
                               pointer_to(Address{request.source}), request.bytes};
    context->pool().stager.copy(to_device ? Direction::to_device : Direction::to_host, {&piece, 1},
                                request.stream);
  });
  // If exit has cut it short, the driver does it all again.
  return code != 0 && process::cuda_is_gone() ? std::nullopt : Answer(static_cast<CUresult>(code));
}

}  // namespace warmpool::preload::service
