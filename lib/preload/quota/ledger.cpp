#include "preload/quota/ledger.hpp"

#include <map>

#include "base/guarded.hpp"
#include "heap/size_class.hpp"
#include "preload/driver_pools/calls.hpp"
#include "preload/hook/real_driver.hpp"

namespace warmpool::preload::ledger {
namespace {

// A handle has one item for each of its references.
using Items = std::multimap<Key, Item>;

// A leaf. Never destroyed, since static destructors call in.
Guarded<Items>& items() {
  static auto* const instance = new Guarded<Items>;
  return *instance;
}

bool claim(Quota& quota, int device, Bytes bytes) {
  for (int tries = 0; !quota.claim(bytes); ++tries) {
    if (tries == quota::kMostTries || !quota::make_room_for(device, bytes)) return false;
  }
  return true;
}

}  // namespace

std::shared_ptr<Charge> charge_for_held(int device, Bytes bytes) {
  Quota* quota = quota::applies() ? quota::of(device) : nullptr;
  if (quota == nullptr) return nullptr;
  quota->add(bytes);
  return std::make_shared<Charge>(*quota, bytes);
}

void add(Key key, Item item) {
  const auto all = items().lock();
  // The driver has given the name out again, so what had it has ended unseen.
  if (key.sort != Sort::handle) all->erase(key);
  all->emplace(key, std::move(item));
}

Bytes rounded(Bytes bytes) noexcept {
  return bytes > kLargestBlock ? bytes : round_up(bytes, bytes > kLargestSmall ? kTract : kUnit);
}

CUresult allocate_counted(std::optional<int> device, Bytes bytes, const Call& call,
                          const std::function<Key()>& key) {
  CUcontext context = device ? nullptr : current_context();
  if (!device) device = driver_pools::current_device();
  Quota* quota = device ? quota::of(*device) : nullptr;
  if (quota == nullptr || bytes == 0) return call();
  if (!claim(*quota, *device, bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  auto charge = std::make_shared<Charge>(*quota, bytes);
  const CUresult result = call();
  if (result == CUDA_SUCCESS) add(key(), {std::move(charge), bytes, context});
  return result;
}

// The items leave the ledger first: once they are freed, another thread may be given their names.
// Their charges last until the call has returned.
CUresult release_counted(Key first, Bytes span, const Call& call) {
  Items taken;
  {
    const auto all = items().lock();
    auto next = all->lower_bound(first);
    while (next != all->end() && next->first.sort == first.sort &&
           next->first.name - first.name < span) {
      taken.insert(all->extract(next++));
      if (first.sort != Sort::mapping) break;
    }
  }
  const CUresult result = call();
  if (result != CUDA_SUCCESS) items().lock()->merge(taken);
  return result;
}

void note_mapping(CUmemGenericAllocationHandle handle, CUdeviceptr address, Bytes bytes) {
  const auto all = items().lock();
  const auto found = all->find({Sort::handle, handle});
  if (found != all->end())
    all->emplace(Key{Sort::mapping, address}, Item{found->second.charge, bytes});
}

void note_retained(CUmemGenericAllocationHandle handle, CUdeviceptr address) {
  const auto all = items().lock();
  const auto above = all->upper_bound({Sort::mapping, address});
  if (above == all->begin()) return;
  const auto& [key, item] = *std::prev(above);
  if (key.sort == Sort::mapping && address - key.name < item.bytes)
    all->emplace(Key{Sort::handle, handle}, item);
}

void charge_blocks_of(CUmemoryPool pool, int device) {
  const auto all = items().lock();
  for (auto& [key, item] : *all) {
    if (item.pool == pool) item = {charge_for_held(device, item.bytes), item.bytes};
  }
}

void note_context_end(CUcontext context) {
  if (!quota::applies() || context == nullptr) return;
  std::erase_if(*items().lock(), [&](const auto& each) { return each.second.context == context; });
}

}  // namespace warmpool::preload::ledger
