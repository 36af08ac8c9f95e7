#include "replay/imitation.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "heap/size_class.hpp"
#include "pool/kinds.hpp"

namespace warmpool::command {
namespace {

// What the pools of one kind of memory did.
struct KindInTrace {
  const RecordedPool* pool = nullptr;  // That of the last failure, or else of the first event.
  bool has_several_pools = false;
  Bytes live = 0;
  Bytes reserved = 0;
  Bytes peak_live = 0;
  Bytes peak_reserved = 0;

  void add(const RecordedEvent& event, const RecordedPool& its_pool) {
    using enum RecordedEvent::Op;
    has_several_pools |= pool != nullptr && pool != &its_pool;
    if (pool == nullptr || event.op == failure) pool = &its_pool;
    if (event.op == free) live -= event.bytes;
    if (event.op == reserve) reserved += event.bytes;
    if (event.op == release) reserved = left_of(reserved, event.bytes);
    if (event.op != allocate) return;
    // A moving page is reserved twice for a moment, so the peak is read only here.
    peak_reserved = std::max(peak_reserved, reserved);
    peak_live = std::max(peak_live, live += event.bytes);
  }
};

std::optional<std::uint64_t> limit_of(const KindInTrace& kind, std::vector<std::string>& notes) {
  const Conditions& conditions = kind.pool->conditions;
  if (!conditions.limit_bytes) return std::nullopt;
  // A limit of zero is no valid setting.
  const Bytes limit = std::max<Bytes>(left_of(*conditions.limit_bytes, conditions.beside_bytes), 1);
  if (!kind.has_several_pools && kind.peak_live <= limit) return limit;
  notes.push_back(formatted("the recorded limit of {} is not applied, since it held for only {}",
                            to_text(*conditions.limit_bytes),
                            kind.has_several_pools ? "one of several pools" : "a part of the run"));
  return std::nullopt;
}

}  // namespace

Imitation::Imitation(const Recording& trace, int device, std::vector<std::string>& notes) {
  std::array<KindInTrace, kMemoryKinds.size()> kinds;
  for (const RecordedEvent& event : trace.events) {
    const RecordedPool& pool = trace.pools[event.pool];
    if (pool.device == device) kinds.at(static_cast<std::size_t>(pool.kind)).add(event, pool);
  }
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    if (kinds[kind].pool == nullptr) continue;
    limits_[kind] = limit_of(kinds[kind], notes);
    is_quota_[kind] = kinds[kind].pool->conditions.limit_is_quota;
  }
  const KindInTrace& on_device = kinds[static_cast<std::size_t>(MemoryKind::device)];
  if (on_device.pool == nullptr || on_device.pool->device_name.empty()) return;
  device_pool_ = on_device.pool;
  // Others cannot have held more throughout than the pools left at their peak.
  const Conditions& conditions = device_pool_->conditions;
  outside_bytes_ =
      std::min(left_of(conditions.outside_bytes.value_or(0), conditions.other_pools_bytes),
               left_of(device_pool_->total_bytes, on_device.peak_reserved));
}

void Imitation::apply(const ReplayOptions& options, Settings& settings) const {
  for (std::size_t kind = 0; kind < limits_.size(); ++kind) {
    if (is_quota_[kind] && options.chooses("limit")) continue;
    std::optional<Amount>& limit = settings.*kKinds.at(kind).limit;
    if (!limit && limits_[kind]) limit = *limits_[kind];
  }
  if (device_pool_ == nullptr) return;
  if (!options.chooses("backing") && device_pool_->backing == "whole")
    settings.backing = Backing::whole;
  if (!options.chooses("headroom")) settings.headroom = device_pool_->conditions.headroom_bytes;
  if (device_pool_->total_bytes != 0)
    setenv(kSimulatedSize, std::to_string(device_pool_->total_bytes).c_str(), 0);
}

Ballast::~Ballast() {
  for (const CUdeviceptr block : blocks_) driver::api().mem_free(block);
}

void Ballast::fill_to(std::uint64_t outside, std::uint64_t reserved) {
  std::size_t free = 0;
  std::size_t total = 0;
  driver::check(driver::api().mem_get_info(&free, &total), "read the device's free memory");
  const Bytes lacking = left_of(outside, left_of(total, free + reserved));
  const Bytes bytes = std::min(round_up(lacking, kUnit), round_down(free, kTract));
  if (bytes == 0) return;
  CUdeviceptr block = 0;
  driver::check(driver::api().mem_alloc(&block, bytes), "take the memory that others held");
  blocks_.push_back(block);
}

}  // namespace warmpool::command
