// Advice and prefetches for managed memory. They are remembered by host page, and move no bytes.
#include "sim/calls/advice.hpp"

#include <unistd.h>

#include <boost/icl/interval_set.hpp>
#include <map>
#include <span>

#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/calls/devices.hpp"
#include "sim/calls/streams.hpp"
#include "sim/machine/host_ranges.hpp"

namespace warmpool::sim {
namespace {

using PageRange = boost::icl::right_open_interval<CUdeviceptr>;
using PageSet = boost::icl::interval_set<CUdeviceptr, std::less, PageRange>;
using PagesByValue = std::map<int, PageSet>;

// For each attribute, the pages that have each value. Never destroyed, like `state()`.
std::map<CUmem_range_attribute, PagesByValue>& advised_pages() {
  static auto* const instance = new std::map<CUmem_range_attribute, PagesByValue>;
  return *instance;
}

PageRange pages_around(CUdeviceptr address, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  return {address - address % page, round_up(address + bytes, page)};
}

// Ends the call unless the bytes are all in one managed block.
PageRange managed_pages(CUdeviceptr address, std::size_t bytes) {
  const auto& [begin, block] = required(managed_at(address));
  require(bytes > 0 && bytes <= begin + block.bytes - address);
  return pages_around(address, bytes);
}

void clear_values(PagesByValue& values, const PageRange& pages) {
  for (auto& [value, having] : values) having.subtract(pages);
}

void set_only_value(PagesByValue& values, const PageRange& pages, int value) {
  clear_values(values, pages);
  values[value].add(pages);
}

CUdevice checked_location(CUdevice device) {
  if (device == CU_DEVICE_CPU) return device;
  find_device(device);
  require(state().machine.concurrent_managed_access, CUDA_ERROR_INVALID_DEVICE);
  return device;
}

void apply_advice(const PageRange& pages, CUmem_advise advice, CUdevice device) {
  PagesByValue& read_mostly = advised_pages()[CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY];
  PagesByValue& preferred = advised_pages()[CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION];
  PagesByValue& accessed_by = advised_pages()[CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY];
  switch (advice) {
    case CU_MEM_ADVISE_SET_READ_MOSTLY:
      return set_only_value(read_mostly, pages, 1);
    case CU_MEM_ADVISE_UNSET_READ_MOSTLY:
      return clear_values(read_mostly, pages);
    case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
      return set_only_value(preferred, pages, checked_location(device));
    case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION:
      return clear_values(preferred, pages);
    case CU_MEM_ADVISE_SET_ACCESSED_BY:
      accessed_by[checked_location(device)].add(pages);
      return;
    case CU_MEM_ADVISE_UNSET_ACCESSED_BY:
      accessed_by[checked_location(device)].subtract(pages);
      return;
    default:
      throw Failure{CUDA_ERROR_INVALID_VALUE};
  }
}

// Gives the values that every one of the pages has.
void answer_for_pages(const PageRange& pages, CUmem_range_attribute attribute, void* data,
                      std::size_t data_bytes) {
  require(attribute >= CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY &&
          attribute <= CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION);
  require(data != nullptr && data_bytes > 0 && data_bytes % sizeof(int) == 0);
  require(data_bytes == sizeof(int) || attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY);
  const std::span answers(static_cast<int*>(data), data_bytes / sizeof(int));
  std::fill(answers.begin(), answers.end(),
            attribute == CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY ? 0 : CU_DEVICE_INVALID);
  auto next = answers.begin();
  for (const auto& [value, having] : advised_pages()[attribute]) {
    if (next != answers.end() && boost::icl::contains(having, pages)) *next++ = value;
  }
}

}  // namespace

void forget_advice(CUdeviceptr address, std::size_t bytes) {
  for (auto& [attribute, values] : advised_pages()) {
    clear_values(values, pages_around(address, bytes));
  }
}

WARMPOOL_SIM_API CUresult cuMemAdvise(CUdeviceptr address, std::size_t bytes, CUmem_advise advice,
                                      CUdevice device) {
  return locked_call("cuMemAdvise", [&] {
    usable_context();
    forbid_unsafe_call();
    apply_advice(managed_pages(address, bytes), advice, device);
  });
}

WARMPOOL_SIM_API CUresult cuMemPrefetchAsync(CUdeviceptr address, std::size_t bytes,
                                             CUdevice device, CUstream handle) {
  return locked_call("cuMemPrefetchAsync", [&] {
    Stream& stream = stream_for_work(handle);
    forbid_capture_on(stream);
    const PageRange pages = managed_pages(address, bytes);
    // The stream's device needs concurrent access even for a prefetch to the host.
    require(state().machine.concurrent_managed_access, CUDA_ERROR_INVALID_DEVICE);
    set_only_value(advised_pages()[CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION], pages,
                   checked_location(device));
    queue_tick(stream);
  });
}

WARMPOOL_SIM_API CUresult cuMemRangeGetAttribute(void* data, std::size_t data_bytes,
                                                 CUmem_range_attribute attribute,
                                                 CUdeviceptr address, std::size_t bytes) {
  return locked_call("cuMemRangeGetAttribute", [&] {
    usable_context();
    answer_for_pages(managed_pages(address, bytes), attribute, data, data_bytes);
  });
}

WARMPOOL_SIM_API CUresult cuMemRangeGetAttributes(void** data, std::size_t* data_bytes,
                                                  CUmem_range_attribute* attributes,
                                                  std::size_t count, CUdeviceptr address,
                                                  std::size_t bytes) {
  return locked_call("cuMemRangeGetAttributes", [&] {
    usable_context();
    require(count > 0 && data != nullptr && data_bytes != nullptr && attributes != nullptr);
    const PageRange pages = managed_pages(address, bytes);
    for (std::size_t index = 0; index < count; ++index) {
      answer_for_pages(pages, attributes[index], data[index], data_bytes[index]);
    }
  });
}

}  // namespace warmpool::sim
