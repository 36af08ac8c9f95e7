#include "pool/arena/uses.hpp"

#include <algorithm>

namespace warmpool {

bool Uses::update(Address address, const std::function<void(BlockUses&)>& change) {
  Slot* slot = blocks_.find(address);
  if (slot == nullptr) return false;
  const std::lock_guard lock(mutex_);
  Record record = slot->load();
  if (!record.starts_at(address) || !slot->compare_exchange_strong(record, record.tracked())) {
    return false;
  }
  change(uses_[address]);
  return true;
}

std::optional<Seized> Uses::seize(Address address) {
  Slot* slot = blocks_.find(address);
  if (slot == nullptr) return std::nullopt;
  Record record = slot->load();
  if (record.starts_untracked_at(address) && slot->compare_exchange_strong(record, Record())) {
    return Seized{{address, slot, record}, {}};
  }
  const std::lock_guard lock(mutex_);
  record = slot->load();
  if (!record.starts_at(address) || !record.is_tracked()) return std::nullopt;
  slot->store(Record());
  Seized seized{{address, slot, record.untracked()}, {}};
  if (auto entry = uses_.extract(address)) seized.uses = std::move(entry.mapped());
  return seized;
}

void Uses::restore(Seized seized) {
  const ThreadCache::Block& block = seized.block;
  if (!seized.uses) return block.make_live();
  const std::lock_guard lock(mutex_);
  uses_[block.address] = std::move(*seized.uses);
  block.slot->store(block.record.tracked());
}

std::vector<CUcontext> Uses::other_contexts(CUcontext own) {
  std::vector<CUcontext> contexts;
  const std::lock_guard lock(mutex_);
  for (const auto& [address, uses] : uses_) {
    for (const StreamRef& stream : uses.streams) {
      if (stream.context != own && std::ranges::count(contexts, stream.context) == 0)
        contexts.push_back(stream.context);
    }
  }
  return contexts;
}

}  // namespace warmpool
