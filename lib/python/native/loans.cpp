#include "python/native/loans.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "base/process/phase.hpp"
#include "python/native/gil.hpp"
#include "python/native/private_calls.hpp"
#include "warmpool/warmpool.h"

namespace warmpool::python {
namespace {

namespace nb = nanobind;

// A block that lasts may be lent to any number of brief streams, and keeps only this many alive.
constexpr std::size_t kMostOwners = 32;

// Each pointer is a reference. They are kept in lists, which are joined without allocating.
struct Loans {
  std::mutex mutex;  // Nothing else is locked, and no Python code runs, while it is held.
  std::unordered_map<const void*, std::list<PyObject*>> owners_by_block;
  std::list<PyObject*> ended;
};

// Never destroyed: tensors outlive every static object.
Loans& all_loans() {
  static auto* const loans = new Loans;
  return *loans;
}

// Spares other frees the lock. Relaxed: whoever frees a block is ordered after its loan.
constinit std::atomic<std::size_t> lent_blocks = 0;

// False if the block keeps too many owners already.
bool keep_until_freed(const void* block, nb::handle owner) {
  Loans& loans = all_loans();
  const std::lock_guard lock(loans.mutex);
  std::list<PyObject*>& owners = loans.owners_by_block[block];
  lent_blocks.store(loans.owners_by_block.size(), std::memory_order_relaxed);
  if (std::ranges::find(owners, owner.ptr()) != owners.end()) return true;
  if (owners.size() == kMostOwners) return false;
  owners.push_back(owner.ptr());
  owner.inc_ref();
  return true;
}

void drop_ended_loans() {
  std::list<PyObject*> ended;
  {
    const std::lock_guard lock(all_loans().mutex);
    ended.swap(all_loans().ended);
  }
  for (PyObject* owner : ended) const KeptObject dropped(nb::steal(owner));
}

// `lasts` says that the stream outlives the block's free, provided that `owner` is kept until then.
void lend(std::uintptr_t address, int device, std::uintptr_t handle, bool lasts, nb::handle owner) {
  drop_ended_loans();
  auto* const block = reinterpret_cast<void*>(address);         // NOLINT(performance-no-int-to-ptr)
  auto* const stream = reinterpret_cast<CUstream_st*>(handle);  // NOLINT(performance-no-int-to-ptr)
  if (warmpool_owns(block) == 0) return;
  Pool& pool = default_pool(device);
  if (!owner.is_none() && !keep_until_freed(block, owner)) lasts = false;
  const WithoutGil unlocked;
  lasts ? pool.record_use(block, stream) : lend_to(pool, block, stream);
}

}  // namespace

void bind_loans(nb::module_& module) {
  module.def("lend", lend, nb::arg("address"), nb::arg("device"), nb::arg("stream"),
             nb::arg("lasts"), nb::arg("owner").none());
}

bool any_loans() noexcept { return lent_blocks.load(std::memory_order_relaxed) != 0; }

LoanEnd::LoanEnd(const void* block) noexcept {
  // In a forked child the lock may be held for ever.
  if (!any_loans() || process::cuda_is_gone()) return;
  Loans& loans = all_loans();
  const std::lock_guard lock(loans.mutex);
  if (auto entry = loans.owners_by_block.extract(block)) owners_ = std::move(entry.mapped());
  lent_blocks.store(loans.owners_by_block.size(), std::memory_order_relaxed);
}

LoanEnd::~LoanEnd() {
  if (owners_.empty()) return;
  const std::lock_guard lock(all_loans().mutex);
  all_loans().ended.splice(all_loans().ended.end(), owners_);
}

}  // namespace warmpool::python
