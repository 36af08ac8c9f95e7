// The graph captures under way in the process, as the hooks have seen them begin and end.
#pragma once

#include <cuda.h>

#include <optional>

namespace warmpool::preload::captures {

// True from before the driver begins a capture until after it has ended it.
bool any() noexcept;

// Whether the driver would now refuse this thread's cuMemAlloc or cuMemFree.
bool forbid_unsafe_calls() noexcept;

// Makes a real cuMemAlloc, which breaks the captures that forbid it, and returns the driver's
// refusal, if any. The hooks call it when a pooled block is freed during such a capture. They
// cannot pass that block to the driver, which would free it if the capture had just ended.
std::optional<CUresult> provoke_refusal() noexcept;

// Also true if the driver cannot tell.
bool is_capturing(CUstream stream) noexcept;

// Notes that the program can begin captures that no hook sees. Every later `Exclusion` is false.
void expect_unseen_ones() noexcept;

// Keeps captures from beginning, and converts to true only if none is under way. A thread that
// begins a capture in the current context waits until the exclusion ends. In another context it
// waits only for a bounded time.
class Exclusion {
 public:
  Exclusion() noexcept;
  Exclusion(const Exclusion&) = delete;
  Exclusion& operator=(const Exclusion&) = delete;
  ~Exclusion();

  explicit operator bool() const noexcept { return context_ != nullptr; }

 private:
  CUcontext context_ = nullptr;
};

// Waits for the current context, unless a capture is under way. No capture begins meanwhile, just
// as none begins in a context beside a waiting cuMemFree.
std::optional<CUresult> wait_unless_any() noexcept;

// For the hooks. `note_begin` comes before the driver's call; if that fails, or when the capture
// is over, `note_end` follows. Stream 0 must have become the legacy or per-thread handle.
void note_begin(CUstream stream, CUstreamCaptureMode mode) noexcept;
enum class Which { oldest, newest };
void note_end(CUstream stream, Which which) noexcept;
void note_context_end(CUcontext context) noexcept;

void restart_in_child() noexcept;

}  // namespace warmpool::preload::captures
