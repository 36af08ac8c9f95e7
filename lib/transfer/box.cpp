#include "transfer/box.hpp"

#include <array>
#include <utility>

#include "driver/driver.hpp"

namespace warmpool::transfer {
namespace {

// With narrower rows the device's cost for each row decides, and staging does not lower that.
constexpr Bytes kNarrowestStagedRow = 512;
// Each layer that does not continue the one before it takes a driver call of its own.
constexpr Bytes kSmallestStagedLayer = 256 * kKiB;

struct Attributes {
  unsigned type = 0;  // Zero for memory that the driver does not know.
  unsigned managed = 0;
  int device = CU_DEVICE_INVALID;
  CUcontext context = nullptr;  // Null for mappings and for the driver's pools.
  CUdeviceptr begin = 0;
  Bytes size = 0;
};

Attributes attributes_of(CUdeviceptr address) {
  Attributes found;
  std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_CONTEXT,
                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, asked.size()> answers{&found.type,    &found.managed, &found.device,
                                          &found.context, &found.begin,   &found.size};
  driver::check(
      driver::api().pointer_get_attributes(asked.size(), asked.data(), answers.data(), address),
      "find out what kind of memory is to be copied");
  return found;
}

// A mapping's range is its whole reservation, which may have holes.
bool has_no_hole(CUdeviceptr from, CUdeviceptr end) {
  while (from < end) {
    CUdeviceptr begin = 0;
    Bytes size = 0;
    if (driver::api().mem_get_address_range(&begin, &size, from) != CUDA_SUCCESS ||
        begin + size <= from) {
      return false;
    }
    from = begin + size;
  }
  return true;
}

}  // namespace

std::vector<Run> runs_of(Box box) {
  if (box.host.layer_pitch == box.rows * box.host.pitch &&
      box.device.layer_pitch == box.rows * box.device.pitch) {
    box.rows *= std::exchange(box.layers, 1);
  }
  const bool has_gaps =
      box.rows > 1 && (box.host.pitch != box.width || box.device.pitch != box.width);
  const Bytes layer_bytes = box.width * box.rows;
  if ((has_gaps && box.width < kNarrowestStagedRow) || layer_bytes < kSmallestStagedLayer)
    return {};

  std::vector<Run> runs;
  runs.reserve(box.layers);
  for (std::size_t layer = 0; layer < box.layers; ++layer) {
    const Address host{box.host.begin + layer * box.host.layer_pitch};
    runs.push_back({.host = static_cast<std::byte*>(pointer_to(host)),
                    .device = box.device.begin + layer * box.device.layer_pitch,
                    .bytes = layer_bytes,
                    .offset = layer * layer_bytes,
                    .rows = has_gaps ? Rows{box.width, box.host.pitch, box.device.pitch} : Rows{}});
  }
  return runs;
}

bool is_plain(const Box& box, CUcontext current, int device) {
  const CUdeviceptr last_on_host = box.host.begin + box.span_of(box.host) - 1;
  if (box.host.begin == 0 || attributes_of(box.host.begin).type != 0 ||
      attributes_of(last_on_host).type != 0) {
    return false;
  }
  const Attributes found = attributes_of(box.device.begin);
  const CUdeviceptr end = box.device.begin + box.span_of(box.device);
  const bool is_own =
      found.device == device && (found.context == current || found.context == nullptr);
  return found.type == CU_MEMORYTYPE_DEVICE && found.managed == 0 && is_own &&
         end <= found.begin + found.size && has_no_hole(box.device.begin, end);
}

}  // namespace warmpool::transfer
