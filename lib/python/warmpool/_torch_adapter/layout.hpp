// The pool's memory as segments, which PyTorch's snapshots and its visualiser are made of.
//
// Each tensor must lie in a segment at every moment of a history, and the segments must add up to
// the reserved bytes. The pool has no segments, and moves its pages, so a layout stands in for
// them. It has the addresses where tensors are, those that tensors have left, and one spare range
// at a made-up address for the rest of the reserved bytes. It needs none of PyTorch's headers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <vector>

namespace warmpool::python {

struct Range {
  [[nodiscard]] std::uintptr_t end() const { return address + bytes; }

  std::uintptr_t address = 0;
  std::size_t bytes = 0;
};

class Layout {
 public:
  // No real address is this high, and JavaScript's numbers still hold it exactly.
  static constexpr std::uintptr_t kSpareAddress = std::uintptr_t{1} << 48;

  struct Change {
    bool is_added = false;
    Range range;
  };
  using Changes = std::vector<Change>;

  // A tensor takes the range. The addresses that are new to the layout come out of the spare range.
  Changes occupy(Range tensor) {
    Changes added;
    std::size_t new_bytes = tensor.bytes;
    std::uintptr_t next = tensor.address;
    for (const Range& known : cut_from_vacant(tensor)) {
      if (known.address > next) added.push_back({true, {next, known.address - next}});
      next = known.end();
      new_bytes -= known.bytes;
    }
    if (next < tensor.end()) added.push_back({true, {next, tensor.end() - next}});
    occupied_bytes_ += tensor.bytes;

    Changes changes;
    resize_spare(spare_bytes_ - std::min(spare_bytes_, new_bytes), changes);
    changes.insert(changes.end(), added.begin(), added.end());
    return changes;
  }

  void vacate(Range tensor) {
    occupied_bytes_ -= tensor.bytes;
    vacant_bytes_ += tensor.bytes;
    if (const auto next = vacant_.extract(tensor.end())) tensor.bytes += next.mapped();
    const auto later = vacant_.lower_bound(tensor.address);
    if (later != vacant_.begin() && range_at(std::prev(later)).end() == tensor.address) {
      std::prev(later)->second += tensor.bytes;
    } else {
      vacant_.emplace(tensor.address, tensor.bytes);
    }
  }

  // The range becomes a segment of a private pool, which PyTorch lists itself.
  Changes exclude(Range segment) {
    Changes changes;
    for (const Range& known : cut_from_vacant(segment)) changes.push_back({false, known});
    return changes;
  }

  // Makes the layout this large, or as small as its tensors allow.
  Changes resize(std::size_t bytes) {
    Changes changes;
    const std::size_t unused = bytes - std::min(bytes, occupied_bytes_);
    while (vacant_bytes_ > unused) {
      const Range last = range_at(std::prev(vacant_.end()));
      const std::size_t excess = std::min(last.bytes, vacant_bytes_ - unused);
      changes.push_back({false, cut_from_vacant({last.end() - excess, excess}).front()});
    }
    resize_spare(unused - vacant_bytes_, changes);
    return changes;
  }

  // The ranges that no tensor has, by address.
  [[nodiscard]] std::vector<Range> unused() const {
    std::vector<Range> all;
    for (auto each = vacant_.begin(); each != vacant_.end(); ++each) all.push_back(range_at(each));
    if (spare_bytes_ != 0) all.push_back({kSpareAddress, spare_bytes_});
    return all;
  }

 private:
  using Ranges = std::map<std::uintptr_t, std::size_t>;

  static Range range_at(Ranges::const_iterator entry) { return {entry->first, entry->second}; }

  // Removes the vacant parts of a range, and gives them by address.
  std::vector<Range> cut_from_vacant(Range range) {
    std::vector<Range> parts;
    auto each = vacant_.upper_bound(range.address);
    if (each != vacant_.begin() && range_at(std::prev(each)).end() > range.address) --each;
    while (each != vacant_.end() && each->first < range.end()) {
      const Range whole = range_at(each);
      each = vacant_.erase(each);
      const std::uintptr_t first = std::max(whole.address, range.address);
      const std::uintptr_t last = std::min(whole.end(), range.end());
      if (whole.address < first) vacant_.emplace(whole.address, first - whole.address);
      if (last < whole.end()) vacant_.emplace(last, whole.end() - last);
      parts.push_back({first, last - first});
      vacant_bytes_ -= last - first;
    }
    return parts;
  }

  void resize_spare(std::size_t bytes, Changes& changes) {
    const std::size_t kept = std::min(bytes, spare_bytes_);
    const std::size_t changed = std::max(bytes, spare_bytes_) - kept;
    if (changed != 0) changes.push_back({bytes > kept, {kSpareAddress + kept, changed}});
    spare_bytes_ = bytes;
  }

  Ranges vacant_;  // No two touch.
  std::size_t vacant_bytes_ = 0;
  std::size_t occupied_bytes_ = 0;
  std::size_t spare_bytes_ = 0;
};

}  // namespace warmpool::python
