#include "transfer/route.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "driver/driver.hpp"

namespace warmpool::transfer {
namespace {

// Above any address space, and far enough below SIZE_MAX that sums and rounding do not wrap.
constexpr Bytes kLargestCopy = Bytes{1} << 57;

struct Allocation {
  unsigned type = 0;  // Zero for memory that the driver does not know.
  unsigned managed = 0;
  Extent extent;  // Empty if the driver does not say.
};

Allocation allocation_at(Address address) {
  Allocation found;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, attributes.size()> answers{&found.type, &found.managed, &found.extent.begin,
                                               &found.extent.size};
  driver::check(driver::api().pointer_get_attributes(attributes.size(), attributes.data(),
                                                     answers.data(), number(address)),
                "find out what kind of memory is to be copied");
  // Where pinned memory has another address on the device, the range may be given there.
  if (found.type == 0 || !found.extent.contains(address)) found.extent = {};
  return found;
}

// Neighbouring pieces tend to be in one allocation, so the last answer is kept.
class Allocations {
 public:
  const Allocation& at(Address address) {
    if (!last_.extent.contains(address)) last_ = allocation_at(address);
    return last_;
  }

 private:
  Allocation last_;
};

[[noreturn]] void refuse(Direction direction, std::size_t index, std::size_t count,
                         const std::string& reason) {
  const std::string piece = count > 1 ? formatted("in piece {}, ", index) : "";
  fail(Code::invalid_value, formatted("cannot {}: {}{}", action_of(direction), piece, reason));
}

class Router {
 public:
  // False if the host side is device memory.
  [[nodiscard]] bool add(Address host, Address device, Bytes bytes) {
    // The driver refuses a copy that leaves a pinned range, so a piece is cut at each range's end.
    while (bytes != 0) {
      const Allocation& found = on_host_.at(host);
      if (found.type == CU_MEMORYTYPE_DEVICE && found.managed == 0) return false;
      const Bytes part = found.extent ? std::min(bytes, found.extent.end() - host) : bytes;
      const Run run{static_cast<std::byte*>(pointer_to(host)), number(device), part};
      if (found.type == 0) {
        append(route_.pageable, run, true);
      } else {
        append(route_.pinned, run, found.extent && found.extent.begin != host);
      }
      host = host + part;
      device = device + part;
      bytes -= part;
    }
    return true;
  }

  Route finish() { return std::move(route_); }

 private:
  void append(std::vector<Run>& runs, Run run, bool may_merge) {
    if (!runs.empty()) {
      Run& last = runs.back();
      run.offset = last.offset + last.bytes;
      run.continues = last.device + last.bytes == run.device && is_inside(Address{run.device});
      if (may_merge && run.continues && last.host + last.bytes == run.host) {
        last.bytes += run.bytes;
        return;
      }
    }
    runs.push_back(run);
  }

  // Two allocations may lie side by side, but one copy may not span them.
  bool is_inside(Address device) {
    const Extent extent = on_device_.at(device).extent;
    return extent && extent.begin != device;
  }

  Route route_;
  Allocations on_host_;
  Allocations on_device_;
};

}  // namespace

bool check_pieces(Direction direction, std::span<const Copy> pieces) {
  const std::size_t count = pieces.size();
  Bytes total = 0;
  for (std::size_t index = 0; index < count; ++index) {
    const auto& [to, from, bytes] = pieces[index];
    if (bytes == 0) continue;
    if (to == nullptr) refuse(direction, index, count, "the destination is null");
    if (from == nullptr) refuse(direction, index, count, "the source is null");
    const Address higher = std::max(address_of(to), address_of(from));
    if (bytes > kLargestCopy - total || bytes > SIZE_MAX - number(higher)) {
      refuse(direction, index, count,
             formatted("{} bytes run past the end of the address space", bytes));
    }
    total += bytes;
  }
  return total != 0;
}

Route find_route(Direction direction, std::span<const Copy> pieces) {
  const bool to_device = direction == Direction::to_device;
  Router router;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const auto& [to, from, bytes] = pieces[index];
    const Address host = address_of(to_device ? from : to);
    if (router.add(host, address_of(to_device ? to : from), bytes)) continue;
    refuse(direction, index, pieces.size(),
           (to_device ? "the source " : "the destination ") + to_text(host) +
               " is device memory\n  the destination comes first, then the source");
  }
  return router.finish();
}

}  // namespace warmpool::transfer
