// Up to 3.13, Python ends a daemon thread that wants the GIL once the interpreter is closing. That
// unwinds its stack, which aborts the process in a destructor. As Python 3.14 does, the helpers
// here put such a thread to sleep instead.
#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <utility>

namespace warmpool::python {

// Wraps a call that takes the GIL, or that runs Python code, which may drop the GIL and take it
// again.
template <typename Call>
auto or_sleep(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    for (;;) ::pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() noexcept = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    or_sleep([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() noexcept = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = or_sleep(PyGILState_Ensure);
};

// A reference that may be the object's last, so that dropping it runs Python code.
class KeptObject : public nanobind::object {
 public:
  explicit KeptObject(nanobind::object kept = {}) noexcept : object(std::move(kept)) {}
  KeptObject(const KeptObject&) = delete;
  KeptObject& operator=(const KeptObject&) = delete;
  ~KeptObject() {
    or_sleep([&] { Py_XDECREF(release().ptr()); });
  }

  using object::operator=;
};

}  // namespace warmpool::python
