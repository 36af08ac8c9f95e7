#include "inspect/tables.hpp"

#include <algorithm>

#include "record/labels.hpp"

namespace warmpool::inspect {
namespace {

Holding holding_of(const Census::Count& count) { return {count.bytes, count.blocks}; }

std::string name_of(StreamId stream) {
  if (stream == StreamId::streamless) return "none";
  return stream == StreamId::none ? "others" : std::to_string(static_cast<std::uint64_t>(stream));
}

auto largest_first(const std::map<LabelId, Census::Count>& by_label) {
  std::vector<std::pair<LabelId, Census::Count>> rows(by_label.begin(), by_label.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.bytes; });
  return rows;
}

}  // namespace

std::uint32_t LabelList::index_of(LabelId label) {
  const auto [entry, added] =
      indexes_.try_emplace(label, static_cast<std::uint32_t>(labels_.size()));
  if (added) labels_.push_back(label);
  return entry->second;
}

std::vector<Label> LabelList::describe() const { return labels::describe(labels_); }

void Tables::add(const Census& census, const FreeMemory& free) {
  for (const auto& [size, count] : census.by_size) live_.by_size[size].add(count);
  for (const auto& [stream, count] : census.by_stream) live_.by_stream[stream].add(count);
  for (const auto& [label, count] : census.by_label) live_.by_label[label].add(count);
  const auto added =
      live_.blocks.insert(live_.blocks.end(), census.blocks.begin(), census.blocks.end());
  std::ranges::inplace_merge(live_.blocks, added, {},
                             [](const Census::Block& block) { return block.extent.begin; });
  for (const auto& [stream, bytes] : free.by_stream) {
    free_.by_stream[stream].cached += bytes.cached;
    free_.by_stream[stream].waiting += bytes.waiting;
  }
}

void Tables::add_reserved(const std::vector<Extent>& ranges) {
  const auto added = reserved_.insert(reserved_.end(), ranges.begin(), ranges.end());
  std::ranges::inplace_merge(reserved_, added, {}, &Extent::begin);
}

void Tables::keep_largest_stacks(std::size_t most) {
  for (const auto& [label, count] : largest_first(live_.by_label)) {
    if (!labels::has_stack(label)) continue;
    if (most != 0) {
      --most;
      continue;
    }
    live_.by_label.erase(label);
    live_.by_label[labels::without_stack(label)].add(count);
  }
}

void Tables::write_streams(PoolSnapshot& pool) {
  for (const auto& [stream, bytes] : free_.by_stream) {
    if (bytes.cached + bytes.waiting != 0) live_.by_stream.try_emplace(stream);
  }
  for (const auto& [stream, count] : live_.by_stream) {
    const FreeMemory::OfStream& bytes = free_.by_stream[stream];
    pool.streams.push_back({name_of(stream), holding_of(count), bytes.cached, bytes.waiting});
  }
}

void Tables::write(PoolSnapshot& pool, LabelList& labels) {
  for (const auto& [size, count] : live_.by_size) pool.sizes.push_back({size, holding_of(count)});
  write_streams(pool);
  for (const auto& [label, count] : largest_first(live_.by_label)) {
    pool.holders.push_back({labels.index_of(label), holding_of(count)});
  }
  for (const auto& [extent, label] : live_.blocks) {
    pool.blocks.push_back({number(extent.begin), extent.size, labels.index_of(label)});
  }
  // A block may lie across the pages of several growths.
  const bool merges = pool.backing == "mapped";
  for (const Extent range : reserved_) {
    RangeRow* last = pool.reserved.empty() ? nullptr : &pool.reserved.back();
    if (merges && last != nullptr && last->address + last->bytes == number(range.begin)) {
      last->bytes += range.size;
    } else {
      pool.reserved.push_back({number(range.begin), range.size});
    }
  }
}

}  // namespace warmpool::inspect
