#include "python/native/rmm_callbacks.hpp"

#include "api/default_pools.hpp"
#include "python/native/attempt.hpp"
#include "python/native/caller.hpp"
#include "python/native/gil.hpp"
#include "python/native/loans.hpp"

namespace warmpool::python {
namespace {

namespace nb = nanobind;

// A resource of RMM's that is stacked on this one holds its mutex while it calls here. A garbage
// collection could free one of that resource's buffers, and would wait for the mutex for ever.
class WithoutCollector {
 public:
  WithoutCollector() noexcept = default;
  WithoutCollector(const WithoutCollector&) = delete;
  WithoutCollector& operator=(const WithoutCollector&) = delete;
  ~WithoutCollector() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable() != 0;
};

CUstream_st* handle_of_rmm_stream(nb::handle stream) {
  const auto handle = nb::cast<std::uintptr_t>(stream.attr("__cuda_stream__")()[1]);
  return reinterpret_cast<CUstream_st*>(handle);  // NOLINT(performance-no-int-to-ptr)
}

// The GIL is dropped because a miss may wait for a stream whose host function needs it.
std::uintptr_t try_for_rmm(std::size_t bytes, CUstream_st* stream, bool will_retry) {
  const WithoutGil unlocked;
  const Attempt attempt(will_retry);
  const FrameworkTag tag("rmm");
  const PythonStacks stacks;
  return reinterpret_cast<std::uintptr_t>(default_pool().allocate(bytes, stream));
}

std::uintptr_t allocate_for_rmm(std::size_t bytes, nb::handle stream) {
  CUstream_st* const handle = handle_of_rmm_stream(stream);
  try {
    return try_for_rmm(bytes, handle, may_call_python());
  } catch (const OutOfMemory&) {
    if (!may_call_python()) throw;
  }
  or_sleep([] {
    const WithoutCollector no_collection;
    nb::module_::import_("warmpool._shortage").attr("release_kept_blocks")();
  });
  return try_for_rmm(bytes, handle, false);
}

// RMM frees in destructors, and would leave an exception pending for unrelated code to find.
void free_for_rmm(std::uintptr_t address, std::size_t /*bytes*/, nb::handle stream) {
  // At exit the stream may be gone, and the process's end frees the memory anyway.
  if (address == 0 || !may_call_python()) return;
  detail::log_if_it_fails([&] {
    auto* const block = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
    CUstream_st* const handle = handle_of_rmm_stream(stream);
    const LoanEnd loan_end(block);
    pool_of(block).deallocate(block, handle);
  });
}

}  // namespace

void bind_rmm_callbacks(nb::module_& module) {
  module.def("allocate_for_rmm", allocate_for_rmm);
  module.def("free_for_rmm", free_for_rmm);
  // RMM's C++ objects keep plain pointers to these, and may outlive this module.
  for (const char* name : {"allocate_for_rmm", "free_for_rmm"}) module.attr(name).inc_ref();
}

}  // namespace warmpool::python
