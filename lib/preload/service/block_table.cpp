#include "preload/service/block_table.hpp"

#include "preload/quota/ledger.hpp"

namespace warmpool::preload::service {

bool Entry::is_stale() const {
  const detail::KindPool& pool = kind != nullptr ? *kind : context->pool().device_memory();
  return pool.arena_serial() != arena || (kind != nullptr && !pool.holds(pointer()));
}

bool Entry::disown() {
  Arena* its_arena = kind->arenas().living();
  // The charge comes first, so that no other thread finds the block's bytes free in between.
  auto charge = its_arena != nullptr && its_arena->footprint().quota() != nullptr
                    ? ledger::charge_for_held(context->device(), size)
                    : nullptr;
  if (its_arena == nullptr ||
      !its_arena->freer.disown(*detail::KindPool::streamless_lane(*its_arena),
                               Address{block.begin}))
    return false;
  if (charge)
    ledger::add({ledger::Sort::block, block.begin}, {std::move(charge), size, context->handle()});
  context->cache_bound(*kind).remove_live(*its_arena, size, slack);
  kind = nullptr;
  return true;
}

BlockTable& block_table() {
  static auto* const instance = new BlockTable;
  return *instance;
}

void BlockTable::add(Entry entry) {
  const std::lock_guard lock(mutex_);
  if (entry.block.id == 0) entry.block.id = next_id_++;
  const CUdeviceptr begin = entry.block.begin;
  entries_[begin] = std::move(entry);
}

Entry* BlockTable::find(CUdeviceptr address) {
  const auto above = entries_.upper_bound(address);
  if (above == entries_.begin()) return nullptr;
  Entry& entry = std::prev(above)->second;
  if (address - entry.block.begin >= entry.block.bytes) return nullptr;
  return entry.is_stale() ? nullptr : &entry;
}

std::optional<Entry> BlockTable::take(CUdeviceptr address) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = find(address);
  if (entry == nullptr || entry->block.begin != address) return std::nullopt;
  return std::move(entries_.extract(address).mapped());
}

std::optional<Entry> BlockTable::around(CUdeviceptr address) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = find(address);
  return entry != nullptr ? std::optional(*entry) : std::nullopt;
}

void BlockTable::update(CUdeviceptr address, const std::function<void(Entry&)>& change) {
  const std::lock_guard lock(mutex_);
  if (Entry* entry = find(address)) change(*entry);
}

void BlockTable::forget_stale() {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& each) { return each.second.is_stale(); });
}

}  // namespace warmpool::preload::service
