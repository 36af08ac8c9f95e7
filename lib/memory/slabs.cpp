#include "memory/slabs.hpp"

#include <utility>

#include "base/log.hpp"
#include "heap/size_class.hpp"
#include "memory/host.hpp"
#include "order/wait_gate.hpp"

namespace warmpool {
namespace {

using driver::api;

// Kernels must reach a block by the host's own pointer, as they do with cudaHostAlloc.
// That holds only if every visible device can.
bool can_register(const driver::Context& context) {
  for (int device = 0; device < driver::loaded()->devices; ++device) {
    if (!driver::Context{.device = device}.has(
            CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)) {
      return false;
    }
  }
  return context.has(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED);
}

// With one step of padding, some of it always follows the slab.
Extent aligned_in(Extent padded, Bytes step) {
  return {round_up(padded.begin, step), padded.size - step};
}

}  // namespace

Slabs::Slabs(const driver::Context& context, Footprint& footprint, bool write_combined,
             bool for_children)
    : context_(context),
      footprint_(footprint),
      write_combined_(write_combined),
      for_children_(for_children),
      can_register_(!write_combined_ && can_register(context)),
      node_(host::node_of(context)) {}

Extent Slabs::allocate(Bytes size, bool in_tracts) {
  const driver::Scope scope(context_.handle);
  if (are_aligned()) {
    if (const Extent slab = add(size, [&] { return register_own(size); })) return slab;
  }
  if (in_tracts) size += kTract;
  return add(size, [&] { return take_from_driver(size); });
}

template <typename Pin>
Extent Slabs::add(Bytes size, Pin pin) {
  // Touching more than the host has would end in the kernel killing a process.
  if (size > footprint_.room() || !footprint_.claim(size)) return {};
  Slab slab;
  try {
    slab = pin();
  } catch (...) {
    footprint_.cancel(size);
    throw;
  }
  if (!slab.extent) {
    footprint_.cancel(size);
    return {};
  }
  footprint_.confirm();
  footprint_.ranges.add(slab.extent);
  const std::lock_guard lock(mutex_);
  slabs_[slab.extent.begin] = slab;
  return slab.extent;
}

Slabs::Slab Slabs::register_own(Bytes size) {
  const Extent padded = host::reserve(size + kTract);
  if (!padded) return {};
  const Extent extent = aligned_in(padded, kTract);
  const bool shared = for_children_ && host::is_shared_with_children();
  const CUresult result =
      host::populate(extent, shared, node_)
          ? footprint_.times.call(
                DriverCall::host_register, api().host_register, pointer_to(extent.begin), size,
                unsigned{CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP})
          : CUDA_ERROR_OUT_OF_MEMORY;
  if (result == CUDA_SUCCESS) return {extent, padded, true, shared};
  host::unreserve(padded);
  if (result == CUDA_ERROR_NOT_SUPPORTED || result == CUDA_ERROR_NOT_PERMITTED) {
    can_register_.store(false, std::memory_order_relaxed);
  }
  log::write(LogLevel::info, "cannot register host memory, so the driver allocates it: " +
                                 driver::describe(result));
  return {};
}

Slabs::Slab Slabs::take_from_driver(Bytes size) const {
  const unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
                         (write_combined_ ? CU_MEMHOSTALLOC_WRITECOMBINED : 0U);
  void* memory = nullptr;
  const Bytes page = host::page_size();
  const CUresult result =
      footprint_.times.call(DriverCall::host_alloc, api().host_alloc, &memory, size + page, flags);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return {};
  driver::check(result, "allocate pinned memory");
  const Extent padded{address_of(memory), size + page};
  const Extent extent = aligned_in(padded, page);
  // Some of a driver's mappings can be withheld from children but never made inheritable again, so
  // making them inheritable is tried first.
  return {extent, padded, false,
          host::set_inherited(extent, true) && host::set_inherited(extent, false)};
}

CUresult Slabs::unpin(const Slab& slab) const noexcept {
  // The driver may hand the same pages out again.
  if (!slab.registered && slab.inheritable) host::set_inherited(slab.extent, true);
  const WaitGate::Closed closed(WaitGate::of_device(context_.device));
  return slab.registered ? footprint_.times.call(DriverCall::host_unregister, api().host_unregister,
                                                 pointer_to(slab.extent.begin))
                         : footprint_.times.call(DriverCall::host_free, api().host_free,
                                                 pointer_to(slab.padded.begin));
}

void Slabs::free(Address slab) {
  const driver::Scope scope(context_.handle);
  std::unique_lock lock(mutex_);
  if (closed_) return;
  // The slab leaves the table first: once it is freed, another thread may be given its address.
  auto entry = slabs_.extract(slab);
  lock.unlock();
  footprint_.ranges.remove(entry.mapped().extent);
  const CUresult result = unpin(entry.mapped());
  if (result != CUDA_SUCCESS) {
    footprint_.ranges.add(entry.mapped().extent);
    lock.lock();
    slabs_.insert(std::move(entry));
    driver::throw_failure(result, "free pinned memory");
  }
  if (entry.mapped().registered) host::unreserve(entry.mapped().padded);
  footprint_.gave_back(entry.mapped().extent.size);
}

Extent Slabs::slab_around(Address address) const {
  const std::lock_guard lock(mutex_);
  const auto above = slabs_.upper_bound(address);
  if (above == slabs_.begin()) return {};
  const Extent slab = std::prev(above)->second.extent;
  return slab.contains(address) ? slab : Extent{};
}

void Slabs::let_children_have(const std::vector<Extent>& blocks) {
  const Bytes page = host::page_size();
  const std::lock_guard lock(mutex_);
  for (auto block = blocks.begin(); block != blocks.end();) {
    Extent run = block->outer(page);
    const Slab& slab = std::prev(slabs_.upper_bound(block->begin))->second;
    for (++block; block != blocks.end() && block->outer(page).begin <= run.end(); ++block) {
      run = Extent::between(run.begin, block->outer(page).end());
    }
    // The kernel limits how many pieces a process's mappings may have.
    if (slab.inheritable && !host::set_inherited(run, true)) host::set_inherited(slab.extent, true);
  }
}

void Slabs::withhold_from_children() noexcept {
  const std::lock_guard lock(mutex_);
  for (const auto& [begin, slab] : slabs_) {
    if (slab.inheritable) host::set_inherited(slab.extent, false);
  }
}

void Slabs::close(bool context_alive) noexcept {
  std::unique_lock lock(mutex_);
  closed_ = true;
  auto slabs = std::exchange(slabs_, {});
  lock.unlock();
  std::erase_if(slabs, [&](const auto& entry) {
    const Slab& slab = entry.second;
    footprint_.gave_back(slab.extent.size);
    // Addresses that are still registered must not be used for anything else.
    const bool unpinned = !context_alive || unpin(slab) == CUDA_SUCCESS;
    if (slab.registered) host::depopulate(slab.extent);
    return !slab.registered || !unpinned;
  });
  lock.lock();
  slabs_ = std::move(slabs);
}

void Slabs::free_addresses() noexcept {
  const std::lock_guard lock(mutex_);
  if (!closed_) return;
  for (const auto& [begin, slab] : std::exchange(slabs_, {})) host::unreserve(slab.padded);
}

}  // namespace warmpool
