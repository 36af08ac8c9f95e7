// Blocks that one framework has lent to another framework's stream.
//
// The pool fences a stream at the block's free only if the stream's handle is still valid then. So
// a loan keeps the Python object that owns the stream alive until the block has been freed.
#pragma once

#include <nanobind/nanobind.h>

#include <list>

namespace warmpool::python {

void bind_loans(nanobind::module_& module);

// While this is false, a free needs no `LoanEnd`.
[[nodiscard]] bool any_loans() noexcept;

// Ends a block's loans. Make one before a device block is freed, and keep it until the free has
// returned. It needs no GIL: the streams' owners are dropped when the next block is lent.
class LoanEnd {
 public:
  explicit LoanEnd(const void* block) noexcept;
  LoanEnd(const LoanEnd&) = delete;
  LoanEnd& operator=(const LoanEnd&) = delete;
  ~LoanEnd();

 private:
  std::list<PyObject*> owners_;
};

}  // namespace warmpool::python
