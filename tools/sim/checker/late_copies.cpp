#include "sim/checker/late_copies.hpp"

#include <cstring>
#include <string>

#include "base/text.hpp"
#include "sim/checker/violations.hpp"
#include "sim/machine/host_ranges.hpp"

namespace warmpool::sim {
namespace {

LateCopy& add(const void* host, std::size_t bytes, const Tick& tick, const Context& context) {
  // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would fill them first.
  auto data = std::make_unique_for_overwrite<std::byte[]>(bytes);
  return state().memory.late_copies.emplace_back(LateCopy{.address = address_of(host),
                                                          .bytes = bytes,
                                                          .data = std::move(data),
                                                          .tick = tick,
                                                          .context = &context});
}

bool overlaps(const LateCopy& copy, CUdeviceptr address, std::size_t bytes) {
  return copy.address < address + bytes && address < copy.address + copy.bytes;
}

template <class Condition>
void complete_if(Condition due) {
  std::erase_if(state().memory.late_copies, [&](const LateCopy& copy) {
    if (!due(copy)) return false;
    void* host = to_handle<void*>(copy.address);
    if (copy.to_host) {
      std::memcpy(host, copy.data.get(), copy.bytes);
    } else if (std::memcmp(host, copy.data.get(), copy.bytes) != 0) {
      report(
          formatted("{} bytes at {:#x}: the host changed them before their copy was known to be "
                    "finished",
                    copy.bytes, copy.address));
    }
    return true;
  });
}

}  // namespace

void watch_source(const void* source, std::size_t bytes, const Tick& tick, const Context& context) {
  std::memcpy(add(source, bytes, tick, context).data.get(), source, bytes);
}

std::byte* defer_target(void* target, std::size_t bytes, const Tick& tick, const Context& context) {
  LateCopy& copy = add(target, bytes, tick, context);
  copy.to_host = true;
  return copy.data.get();
}

void complete_known_copies() {
  complete_if([](const LateCopy& copy) { return copy.tick.known(); });
}

void complete_late_copies(CUdeviceptr address, std::size_t bytes) {
  complete_if([&](const LateCopy& copy) { return overlaps(copy, address, bytes); });
}

void drop_late_copies(CUdeviceptr address, std::size_t bytes) {
  std::erase_if(state().memory.late_copies,
                [&](const LateCopy& copy) { return overlaps(copy, address, bytes); });
}

void drop_late_copies(const Context& context) {
  std::erase_if(state().memory.late_copies,
                [&](const LateCopy& copy) { return copy.context == &context; });
}

}  // namespace warmpool::sim
