// What Python calls. The functions that return text give null for success, or the reason for their
// failure.
#include "allocator.hpp"
#include "capture_start.hpp"

namespace warmpool::python {

#pragma GCC visibility push(default)

extern "C" const char* warmpool_torch_install(const Bridge* bridge) {
  caching::CUDAAllocator* const native = caching::get();
  if (native->name() != "native") {
    return "PyTorch has been given another allocator\n  remove the backend from "
           "PYTORCH_ALLOC_CONF, or the call of change_current_allocator";
  }
  if (native->initialized()) {
    return "PyTorch has already started CUDA with its own allocator\n  call install() earlier";
  }
  Allocator::installed = new Allocator(*native, *bridge, PinnedAllocator::install(*bridge));
  caching::allocator.store(Allocator::installed);
  c10::SetAllocator(c10::kCUDA, Allocator::installed, UINT8_MAX);  // The highest priority.
  return nullptr;
}

// Safe at any time, since every other call still reaches the same allocator.
extern "C" void warmpool_torch_accept_tensors(const Bridge* bridge) {
  static Importer* const importer = new Importer(*caching::get(), *bridge);
  caching::allocator.store(importer);
}

extern "C" void warmpool_torch_lend(void* data, cudaStream_t stream) {
  Allocator::installed->lend(data, stream);
}

extern "C" void warmpool_torch_begin_starting_capture() { is_starting_capture = true; }
extern "C" void warmpool_torch_end_starting_capture() { is_starting_capture = false; }

extern "C" const char* warmpool_torch_free_what_waits() {
  static thread_local std::string failure;
  try {
    Allocator::installed->free_what_waits();
    return nullptr;
  } catch (const std::exception& error) {
    return (failure = error.what()).c_str();
  }
}

#pragma GCC visibility pop

}  // namespace warmpool::python
