#include "formats/trace/row_devices.hpp"

#include <algorithm>
#include <utility>

#include "formats/trace/cells.hpp"
#include "formats/trace/columns.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kMostTableDevices = 1024;
constexpr int kUnnumbered = -1;

// Reads "1", "cuda:1" or "GPU 1".
int ordinal_in(std::string_view name) {
  const std::size_t digits = std::min(name.find_first_of("0123456789"), name.size());
  std::string_view prefix = name.substr(0, digits);
  prefix = prefix.substr(0, prefix.find_last_not_of(" :_-") + 1);
  const auto number = parse_number(name.substr(digits));
  const bool is_usual = digits == 0 || is_any_word(prefix, {"cuda", "gpu", "device"});
  return is_usual && number && *number < kMostTableDevices ? static_cast<int>(*number)
                                                           : kUnnumbered;
}

}  // namespace

RowDevices::RowDevices(TraceRows& rows) : rows_(rows), column_(rows.column(columns::kDevice)) {}

std::optional<std::uint16_t> RowDevices::pool() {
  if (!column_) return 0;
  const std::string_view name = parse_name(rows_.cell(*column_), "device");
  const std::uint32_t number = names_(name);
  if (number == pool_of_name_.size()) pool_of_name_.push_back(pool_named(name));
  if (!pool_of_name_[number]) ++host_rows_;
  return pool_of_name_[number];
}

std::optional<std::uint16_t> RowDevices::pool_named(std::string_view name) {
  if (is_any_word(name, {"cpu", "host", "-1"})) return std::nullopt;
  const int ordinal = ordinal_in(name);
  const auto known = std::ranges::find(pools_, ordinal, &RecordedPool::device);
  if (ordinal != kUnnumbered && known != pools_.end()) {
    return static_cast<std::uint16_t>(known - pools_.begin());
  }
  if (pools_.size() == kMostTableDevices) throw too_many("devices", kMostTableDevices);
  RecordedPool& pool = pools_.emplace_back();
  pool.device = ordinal;
  if (ordinal == kUnnumbered) pool.device_name = name;
  return static_cast<std::uint16_t>(pools_.size() - 1);
}

void RowDevices::finish(Recording& recording) {
  if (host_rows_ != 0) {
    recording.notes.push_back("left out " + count_of(host_rows_, "row") +
                              " about the host's memory");
  }
  // A row that gave no event may have named the last device.
  std::size_t used = 0;
  for (const RecordedEvent& event : recording.events)
    used = std::max(used, event.pool + std::size_t{1});
  if (!column_ || used == 0) return;
  pools_.resize(used);
  int next = 0;
  for (RecordedPool& pool : pools_) {
    if (pool.device != kUnnumbered) continue;
    while (std::ranges::count(pools_, next, &RecordedPool::device) != 0) ++next;
    pool.device = next;
  }
  recording.pools = std::move(pools_);
}

}  // namespace warmpool
