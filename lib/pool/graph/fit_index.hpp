#pragma once

#include <map>
#include <set>
#include <tuple>

#include "heap/span_heap.hpp"

namespace warmpool {

// Extents in numbered lists, each in the order of best fit. There is an order for each alignment
// that has been asked for, so a search never steps over extents that the alignment rules out.
class FitIndex {
 public:
  explicit FitIndex(Fit fit) : fit_(fit) { orders_[kUnit]; }

  void insert(std::size_t list, Extent extent) {
    for (auto& [alignment, order] : orders_) order.insert(entry_for(list, extent, alignment));
  }

  void erase(std::size_t list, Extent extent) {
    for (auto& [alignment, order] : orders_) order.erase(entry_for(list, extent, alignment));
  }

  // The list's best fit for the request, or the next best after `previous`.
  Extent next(std::size_t list, const Request& request, Extent previous = {}) {
    const Order& order = order_for(request.alignment);
    const auto found = previous ? order.upper_bound(entry_for(list, previous, request.alignment))
                                : order.lower_bound({list, request.size, Address::null, 0});
    if (found == order.end() || found->list != list) return {};
    return fits(fit_, found->extent(), request) ? found->extent() : Extent{};
  }

 private:
  struct Entry {
    std::size_t list = 0;
    Bytes room = 0;  // The largest aligned block that the extent can hold.
    Address begin = Address::null;
    Bytes size = 0;

    [[nodiscard]] Extent extent() const { return {begin, size}; }
    bool operator<(const Entry& other) const {
      return std::tie(list, room, begin) < std::tie(other.list, other.room, other.begin);
    }
  };
  using Order = std::set<Entry>;

  [[nodiscard]] Entry entry_for(std::size_t list, Extent extent, Bytes alignment) const {
    const Bytes padding = round_up(extent.begin, alignment) - extent.begin;
    const Bytes room = fit_ == Fit::whole && padding != 0 ? 0 : left_of(extent.size, padding);
    return {list, room, extent.begin, extent.size};
  }

  const Order& order_for(Bytes alignment) {
    if (const auto known = orders_.find(alignment); known != orders_.end()) return known->second;
    Order order;
    for (const Entry& entry : orders_.at(kUnit))
      order.insert(entry_for(entry.list, entry.extent(), alignment));
    return orders_[alignment] = std::move(order);
  }

  Fit fit_;
  std::map<Bytes, Order> orders_;
};

}  // namespace warmpool
