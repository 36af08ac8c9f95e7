/// cuFFT's workspace from a pool. Unlike <warmpool/warmpool.hpp>, it needs cuFFT.
#pragma once

#include <cufft.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "warmpool/buffer.hpp"
#include "warmpool/pool.hpp"

namespace warmpool {

namespace detail {

inline void check_cufft(cufftResult result, const char* call) {
  if (result == CUFFT_SUCCESS) return;
  const std::string message =
      std::string("warmpool: ") + call + " failed with cufftResult " + std::to_string(result);
  if (result == CUFFT_ALLOC_FAILED) throw OutOfMemory(message);
  if (result == CUFFT_INVALID_PLAN) {
    throw Error(cudaErrorInvalidResourceHandle,
                message + "\n  make the plan with cufftMakePlan* before it gets a workspace");
  }
  throw Error(cudaErrorUnknown, message);
}

}  // namespace detail

/// Owns a cuFFT handle that allocates no workspace of its own. Make the plan with any
/// `cufftMakePlan*` call, and run it while a `CufftWorkspace` lives. It can be moved, not copied.
class CufftPlan {
 public:
  // Delegates, so that the destructor runs if the second call fails.
  CufftPlan() : CufftPlan(create()) {
    detail::check_cufft(cufftSetAutoAllocation(*handle_, 0), "cufftSetAutoAllocation");
  }
  CufftPlan(CufftPlan&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  CufftPlan& operator=(CufftPlan&& other) noexcept {
    CufftPlan old(std::move(other));
    std::swap(handle_, old.handle_);
    return *this;
  }
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan() {
    if (handle_) cufftDestroy(*handle_);
  }

  /// After a move the handle is -1, which cuFFT refuses.
  [[nodiscard]] cufftHandle handle() const noexcept { return handle_.value_or(-1); }

 private:
  explicit CufftPlan(cufftHandle handle) noexcept : handle_(handle) {}

  static cufftHandle create() {
    cufftHandle handle = 0;
    detail::check_cufft(cufftCreate(&handle), "cufftCreate");
    return handle;
  }

  std::optional<cufftHandle> handle_;
};

/// Puts a single-GPU plan on `stream`, and lends it a workspace in the order of that stream.
///
/// The workspace may be destroyed as soon as the transforms are queued. cuFFT keeps its address, so
/// the plan must not run again until it has a new workspace. The stream must outlive the workspace,
/// as for a `Buffer`.
class CufftWorkspace {
 public:
  /// From the current device's default pool, unless another is given.
  CufftWorkspace(cufftHandle plan, Stream stream, Pool& pool = default_pool())
      : memory_(needed_by(plan), stream, pool) {
    lend_to(plan);
  }
  /// From the pool that made the attachment.
  CufftWorkspace(cufftHandle plan, const Attachment& attachment)
      : memory_(needed_by(plan), attachment) {
    lend_to(plan);
  }

  /// Zero for the many plans that need none.
  [[nodiscard]] std::size_t size_bytes() const noexcept { return memory_.size_bytes(); }

 private:
  static std::size_t needed_by(cufftHandle plan) {
    // A plan for several GPUs gives a size for each, and cuFFT supports up to 16.
    std::array<std::size_t, 16> bytes{};
    detail::check_cufft(cufftGetSize(plan, bytes.data()), "cufftGetSize");
    if (bytes[1] != 0) {
      throw Error(cudaErrorNotSupported, "warmpool: a workspace serves a plan for one GPU only");
    }
    return bytes[0];
  }

  void lend_to(cufftHandle plan) {
    detail::check_cufft(cufftSetStream(plan, memory_.stream()), "cufftSetStream");
    detail::check_cufft(cufftSetWorkArea(plan, memory_.data()), "cufftSetWorkArea");
  }

  Buffer<char> memory_;
};

}  // namespace warmpool
