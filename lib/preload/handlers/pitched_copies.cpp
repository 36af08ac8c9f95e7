#include "preload/handlers/pitched_copies.hpp"

#include <algorithm>
#include <climits>

#include "preload/hook/real.hpp"

namespace warmpool::preload {
namespace {

// The driver refuses a larger pitch. With the second bound, no product or sum of the numbers wraps.
constexpr std::size_t kLargestPitch = INT_MAX;
constexpr std::size_t kMostRows = INT_MAX;
constexpr std::size_t kLargestSpan = std::size_t{1} << 56;

// One end of a copy, as the program describes it.
struct CopyEnd {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  std::size_t x;
  std::size_t y;
  std::size_t pitch;
  std::size_t z = 0;
  std::size_t height = 0;  // The rows from one layer to the next.

  [[nodiscard]] CUdeviceptr base() const {
    return type == CU_MEMORYTYPE_HOST ? number_of(host) : device;
  }
  [[nodiscard]] CUdeviceptr begin() const { return base() + (z * height + y) * pitch + x; }

  [[nodiscard]] bool holds(const service::Copy::Shape& shape) const {
    const bool linear =
        type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED;
    if (!linear || base() == 0 || base() > kLargestSpan || pitch > kLargestPitch ||
        std::max({x, y, z, height, shape.width, shape.rows, shape.layers}) > kMostRows ||
        x + shape.width > pitch) {
      return false;
    }
    const bool needs_no_height = height == 0 && z == 0 && shape.layers == 1;
    return (needs_no_height || y + shape.rows <= height) &&
           (z + shape.layers) * height + y + shape.rows <= kLargestSpan / pitch;
  }
};

std::optional<service::Copy> request_between(const CopyEnd& source, const CopyEnd& target,
                                             service::Copy::Shape shape, CUstream stream,
                                             bool async) {
  if (shape.width == 0 || shape.rows == 0 || shape.layers == 0 || !source.holds(shape) ||
      !target.holds(shape)) {
    return std::nullopt;
  }
  const bool to_device = source.type == CU_MEMORYTYPE_HOST || target.type == CU_MEMORYTYPE_DEVICE;
  const bool to_host = source.type == CU_MEMORYTYPE_DEVICE || target.type == CU_MEMORYTYPE_HOST;
  if (to_device && to_host) return std::nullopt;  // Both ends are on one side.
  using Way = service::Copy::Direction;
  shape.source = {source.pitch, source.pitch * source.height};
  shape.target = {target.pitch, target.pitch * target.height};
  return service::Copy{.direction = to_device ? Way::to_device
                                    : to_host ? Way::to_host
                                              : Way::unknown,
                       .target = target.begin(),
                       .source = source.begin(),
                       .bytes = shape.width * shape.rows * shape.layers,
                       .stream = stream,
                       .async = async,
                       .shape = shape};
}

}  // namespace

std::optional<service::Copy> request_of(const CUDA_MEMCPY2D* copy, CUstream stream, bool async) {
  if (copy == nullptr) return std::nullopt;
  return request_between({copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcXInBytes,
                          copy->srcY, copy->srcPitch},
                         {copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstXInBytes,
                          copy->dstY, copy->dstPitch},
                         {.width = copy->WidthInBytes, .rows = copy->Height}, stream, async);
}

std::optional<service::Copy> request_of(const CUDA_MEMCPY3D* copy, CUstream stream, bool async) {
  if (copy == nullptr || copy->srcLOD != 0 || copy->dstLOD != 0 || copy->reserved0 != nullptr ||
      copy->reserved1 != nullptr) {
    return std::nullopt;
  }
  return request_between({copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcXInBytes,
                          copy->srcY, copy->srcPitch, copy->srcZ, copy->srcHeight},
                         {copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstXInBytes,
                          copy->dstY, copy->dstPitch, copy->dstZ, copy->dstHeight},
                         {.width = copy->WidthInBytes, .rows = copy->Height, .layers = copy->Depth},
                         stream, async);
}

}  // namespace warmpool::preload
