#include "transfer/rows.hpp"

#include "transfer/direct.hpp"

namespace warmpool::transfer {
namespace {

CUresult queue_whole_rows(Direction direction, const Rows& rows, std::size_t count,
                          std::byte* staged, CUdeviceptr device, CUstream stream) {
  CUDA_MEMCPY2D copy{};
  copy.WidthInBytes = rows.width;
  copy.Height = count;
  if (direction == Direction::to_device) {
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = staged;
    copy.srcPitch = rows.width;
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = device;
    copy.dstPitch = rows.device_pitch;
  } else {
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcDevice = device;
    copy.srcPitch = rows.device_pitch;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = staged;
    copy.dstPitch = rows.width;
  }
  return driver::api().memcpy_2d_async(&copy, stream);
}

}  // namespace

void queue_rows(Direction direction, const Run& run, Bytes offset, Bytes bytes, std::byte* staged,
                CUstream stream) {
  const Rows& rows = run.rows;
  while (bytes != 0) {
    const Bytes column = offset % rows.width;
    const CUdeviceptr device = run.device + offset / rows.width * rows.device_pitch + column;
    const std::size_t whole = column == 0 ? bytes / rows.width : 0;
    Bytes part = std::min(bytes, rows.width - column);
    if (rows.device_pitch == rows.width) {
      part = bytes;
    } else if (whole > 1) {
      part = whole * rows.width;
    }
    driver::check(rows.device_pitch != rows.width && whole > 1
                      ? queue_whole_rows(direction, rows, whole, staged, device, stream)
                      : queue_copy(direction, staged, device, part, stream),
                  action_of(direction));
    staged += part;
    offset += part;
    bytes -= part;
  }
}

}  // namespace warmpool::transfer
