#include "sim/checker/work.hpp"

#include <bit>
#include <cstring>
#include <string>

#include "base/text.hpp"
#include "sim/calls/captures.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/late_copies.hpp"
#include "sim/checker/violations.hpp"
#include "sim/machine/host_ranges.hpp"
#include "sim/machine/regions.hpp"

namespace warmpool::sim {
namespace {

bool is_copy(const Work& work) { return work.source || work.host_source != nullptr; }

std::string describe(CUdeviceptr address, std::size_t bytes) {
  return formatted("{}: {} bytes at {:#x}", running_call(), bytes, address);
}

void report_use(CUdeviceptr address, const Work& work, const Stream& stream,
                const std::string& problem) {
  report(formatted("{} on stream {}: {}", describe(address, work.bytes), stream.id.get(), problem));
}

// A bit for each device that holds an end of a copy between device addresses.
std::uint64_t devices_at_the_ends(const Work& work) {
  if (!work.source || !work.target) return 0;
  std::uint64_t devices = 0;
  for (const CUdeviceptr address : {*work.source, *work.target}) {
    const RegionEntry* entry = region_at(address);
    if (entry != nullptr) devices |= std::uint64_t{1} << entry->second.physical->device;
  }
  return devices;
}

bool may_access(const Region& region, const Context& context, const Work& work) {
  // The driver stages a copy between devices through the host only for cuMemAlloc's memory.
  const std::uint64_t ends = devices_at_the_ends(work);
  if (region.owner == nullptr && !std::has_single_bit(ends) && (ends & ~region.access) != 0)
    return false;
  // The driver routes a copy through whichever device can reach the memory.
  if (is_copy(work)) return region.owner != nullptr || region.access != 0;
  if (region.owner == nullptr) return (region.access >> context.device.get() & 1U) != 0;
  return region.physical->device == context.device.get() ||
         context.peers.contains(region.owner->id.get());
}

bool check_reachable(CUdeviceptr address, const Work& work, const Stream& stream) {
  const Context& context = *stream.context.get();
  bool allowed = true;
  const bool mapped =
      host_range_at(address) != nullptr
          ? for_each_host_range(address, work.bytes, [](auto&&...) {})
          : for_each_region(address, work.bytes, [&](const Region& region, auto...) {
              allowed = allowed && may_access(region, context, work);
            });
  if (!mapped) {
    report_use(address, work, stream, "some of them are not mapped");
  } else if (!allowed) {
    report_use(address, work, stream,
               formatted("device {} has no access to them", context.device.get()));
  }
  return mapped && allowed;
}

// Copies are exempt: the driver makes them from the host if the stream may not reach the block.
void check_attachment(CUdeviceptr address, const Work& work, const Stream& stream) {
  if (state().machine.concurrent_managed_access || is_copy(work)) return;
  bool allowed = true;
  for_each_host_range(address, work.bytes, [&](const HostRange& range, auto...) {
    const unsigned flag = range.attach_flag();
    if (flag == CU_MEM_ATTACH_HOST ||
        (flag == CU_MEM_ATTACH_SINGLE && range.attachment.stream_id != stream.id.get())) {
      allowed = false;
    }
  });
  if (!allowed) report_use(address, work, stream, "they are not attached to this stream");
}

void check_order(CUdeviceptr address, const Work& work, const Stream& stream, const Tick& tick,
                 const Clock& before) {
  const Use use{tick, stream.id.get()};
  std::optional<Use> unordered;
  const auto note = [&](Clock& uses, LastUses& last_uses, std::size_t offset, std::size_t count) {
    uses.add(tick);
    auto earlier = last_uses.replace(offset, offset + count, use, before);
    if (earlier) unordered = std::move(earlier);
  };
  if (host_range_at(address) != nullptr) {
    complete_late_copies(address, work.bytes);
    for_each_host_range(address, work.bytes, [&](HostRange& range, auto offset, auto count) {
      note(range.uses, range.last_uses, offset, count);
    });
  }
  for_each_region(address, work.bytes, [&](Region& region, auto offset, auto count, auto /*done*/) {
    note(region.uses, region.physical->last_uses, offset, count);
  });
  if (unordered) {
    report_use(address, work, stream,
               formatted("not ordered after their use on stream {}", unordered->stream_id));
  }
}

void read(CUdeviceptr address, std::size_t bytes, std::byte* target) {
  if (host_range_at(address) != nullptr) std::memcpy(target, to_handle<void*>(address), bytes);
  for_each_region(address, bytes, [&](const Region& region, auto offset, auto count, auto done) {
    region.physical->contents.read(offset, count, target + done);
  });
}

void write(CUdeviceptr address, std::size_t bytes, const std::byte* source) {
  if (host_range_at(address) != nullptr) std::memcpy(to_handle<void*>(address), source, bytes);
  for_each_region(address, bytes, [&](const Region& region, auto offset, auto count, auto done) {
    region.physical->contents.write(offset, count, source + done);
  });
}

void fill(CUdeviceptr address, std::size_t bytes, Pattern pattern) {
  if (host_range_at(address) != nullptr) {
    auto* host = to_handle<std::byte*>(address);
    for (std::size_t i = 0; i < bytes; ++i) host[i] = pattern[i % pattern.size()];
  }
  for_each_region(address, bytes, [&](const Region& region, auto offset, auto count, auto) {
    region.physical->contents.fill(offset, count, pattern);
  });
}

void copy(CUdeviceptr target, CUdeviceptr source, std::size_t bytes) {
  std::vector<std::byte> staging(std::min(bytes, kGranularity));
  for (std::size_t done = 0; done < bytes; done += staging.size()) {
    const std::size_t count = std::min(staging.size(), bytes - done);
    read(source + done, count, staging.data());
    write(target + done, count, staging.data());
  }
}

const void* host_side(const Work& work) {
  return work.host_source != nullptr ? work.host_source : work.host_target;
}

// Whether these bytes run from a cuMemAlloc block into the next.
bool spans_blocks(CUdeviceptr address, std::size_t bytes) {
  const RegionEntry* entry = region_at(address);
  if (entry == nullptr || entry->second.owner == nullptr) return false;
  const CUdeviceptr end = entry->first + entry->second.physical->bytes;
  return bytes > end - address && region_at(end) != nullptr;
}

void move_host_range_bytes(const Work& work, const Tick& tick, const Context& context) {
  if (work.host_source != nullptr) {
    write(*work.target, work.bytes, static_cast<const std::byte*>(work.host_source));
    watch_source(work.host_source, work.bytes, tick, context);
  } else {
    read(*work.source, work.bytes, defer_target(work.host_target, work.bytes, tick, context));
  }
}

void move_bytes(const Work& work) {
  if (work.pattern) {
    fill(*work.target, work.bytes, *work.pattern);
  } else if (work.host_source != nullptr) {
    write(*work.target, work.bytes, static_cast<const std::byte*>(work.host_source));
  } else if (work.host_target != nullptr) {
    read(*work.source, work.bytes, static_cast<std::byte*>(work.host_target));
  } else if (work.source) {
    copy(*work.target, *work.source, work.bytes);
  }
}

}  // namespace

void submit(Stream& stream, const Work& work) {
  if (const void* host = host_side(work)) {
    require(!is_partly_in_host_range(host, work.bytes) && region_at(address_of(host)) == nullptr);
    require(!spans_blocks(work.target ? *work.target : work.source.value_or(0), work.bytes));
  }
  if (stream.capture != nullptr) {
    add_node(stream, work);
    return;
  }
  const Tick tick = queue_tick(stream);
  require(perform(work, stream, tick, stream.clock));
}

bool perform(const Work& work, const Stream& stream, const Tick& tick, const Clock& before) {
  for (const auto& address : {work.source, work.target}) {
    if (!address) continue;
    if (!check_reachable(*address, work, stream)) return false;
    check_attachment(*address, work, stream);
    check_order(*address, work, stream, tick, before);
  }
  if (const CUdeviceptr host = address_of(host_side(work)); host_range_at(host) != nullptr) {
    check_order(host, work, stream, tick, before);
    move_host_range_bytes(work, tick, *stream.context.get());
  } else {
    move_bytes(work);
  }
  return true;
}

void check_host_use(CUdeviceptr address, std::size_t bytes) {
  std::optional<Use> unfinished;
  for_each_host_range(address, bytes, [&](const HostRange& range, auto offset, auto count) {
    if (!unfinished && count > 0) unfinished = range.last_uses.unfinished(offset, offset + count);
  });
  if (!unfinished) return;
  report(formatted("{}: their use on stream {} is not known to be finished",
                   describe(address, bytes), unfinished->stream_id));
}

void check_idle(CUdeviceptr address, const HostRange& range) {
  if (range.uses.known()) return;
  report(describe(address, range.bytes) + ": a use is not known to be finished");
}

void check_idle(CUdeviceptr address, const Region& region) {
  if (region.uses.known()) return;
  report(describe(address, region.physical->bytes) + ": a use is not known to be finished");
}

}  // namespace warmpool::sim
