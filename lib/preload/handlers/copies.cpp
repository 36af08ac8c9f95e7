#include "preload/captures.hpp"
#include "preload/handlers/handlers.hpp"
#include "preload/handlers/pitched_copies.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/report/observer.hpp"

namespace warmpool::preload {
namespace {

using service::Copy;
using Direction = Copy::Direction;

// Gives nothing unless exactly one side is pageable.
std::optional<transfer::Direction> pageable_direction(const Copy& request) {
  const bool from = request.direction != Direction::to_host && is_pageable(request.source);
  const bool to = request.direction != Direction::to_device && is_pageable(request.target);
  if (from == to) return std::nullopt;
  return from ? transfer::Direction::to_device : transfer::Direction::to_host;
}

template <typename Call>
CUresult handle(const Copy& request, Call call) {
  if (!serving()) {
    const auto direction = pageable_direction(request);
    const Passed passed = pass(direction ? Kind::pageable_copy : Kind::copy, call);
    if (direction && passed.result == CUDA_SUCCESS)
      observer::note_pageable_copy(*direction, request.bytes, passed.time);
    return passed.result;
  }
  if (!captures::any()) {
    if (const auto answer = service::copy(request)) return served(Kind::copy, *answer);
  }
  return pass(Kind::copy, call).result;
}

template <typename Call>
CUresult handle_pitched(const std::optional<Copy>& request, Call call) {
  return request ? handle(*request, call) : pass(Kind::copy, call).result;
}

}  // namespace

CUresult copy(Real<PFN_cuMemcpy_v4000> real, CUdeviceptr target, CUdeviceptr source,
              std::size_t bytes) {
  return handle({Direction::unknown, target, source, bytes, real.stream(), false},
                [&] { return real.call(target, source, bytes); });
}

CUresult copy(Real<PFN_cuMemcpyHtoD_v3020> real, CUdeviceptr target, const void* source,
              std::size_t bytes) {
  return handle({Direction::to_device, target, number_of(source), bytes, real.stream(), false},
                [&] { return real.call(target, source, bytes); });
}

CUresult copy(Real<PFN_cuMemcpyDtoH_v3020> real, void* target, CUdeviceptr source,
              std::size_t bytes) {
  return handle({Direction::to_host, number_of(target), source, bytes, real.stream(), false},
                [&] { return real.call(target, source, bytes); });
}

CUresult copy(Real<PFN_cuMemcpyAsync_v4000> real, CUdeviceptr target, CUdeviceptr source,
              std::size_t bytes, CUstream stream) {
  return handle({Direction::unknown, target, source, bytes, real.stream(stream), true},
                [&] { return real.call(target, source, bytes, stream); });
}

CUresult copy(Real<PFN_cuMemcpyHtoDAsync_v3020> real, CUdeviceptr target, const void* source,
              std::size_t bytes, CUstream stream) {
  return handle({Direction::to_device, target, number_of(source), bytes, real.stream(stream), true},
                [&] { return real.call(target, source, bytes, stream); });
}

CUresult copy(Real<PFN_cuMemcpyDtoHAsync_v3020> real, void* target, CUdeviceptr source,
              std::size_t bytes, CUstream stream) {
  return handle({Direction::to_host, number_of(target), source, bytes, real.stream(stream), true},
                [&] { return real.call(target, source, bytes, stream); });
}

CUresult copy(Real<PFN_cuMemcpy2D_v3020> real, const CUDA_MEMCPY2D* description) {
  return handle_pitched(request_of(description, real.stream(), false),
                        [&] { return real.call(description); });
}

CUresult copy(Real<PFN_cuMemcpy3D_v3020> real, const CUDA_MEMCPY3D* description) {
  return handle_pitched(request_of(description, real.stream(), false),
                        [&] { return real.call(description); });
}

CUresult copy(Real<PFN_cuMemcpy2DAsync_v3020> real, const CUDA_MEMCPY2D* description,
              CUstream stream) {
  return handle_pitched(request_of(description, real.stream(stream), true),
                        [&] { return real.call(description, stream); });
}

CUresult copy(Real<PFN_cuMemcpy3DAsync_v3020> real, const CUDA_MEMCPY3D* description,
              CUstream stream) {
  return handle_pitched(request_of(description, real.stream(stream), true),
                        [&] { return real.call(description, stream); });
}

}  // namespace warmpool::preload
