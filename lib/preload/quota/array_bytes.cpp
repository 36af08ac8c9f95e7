#include "preload/quota/array_bytes.hpp"

#include <algorithm>

namespace warmpool::preload::quota {
namespace {

double element_bytes(CUarray_format format, unsigned channels) {
  const auto is_in = [&](CUarray_format first, CUarray_format last) {
    return format >= first && format <= last;
  };
  if (is_in(CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB) ||
      is_in(CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM))
    return 0.5;
  if (is_in(CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB)) return 1;
  if (format == CU_AD_FORMAT_NV12) return 1.5;
  if (format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8 ||
      is_in(CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4) ||
      is_in(CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4))
    return channels;
  if (format == CU_AD_FORMAT_UNSIGNED_INT32 || format == CU_AD_FORMAT_SIGNED_INT32 ||
      format == CU_AD_FORMAT_FLOAT)
    return 4.0 * channels;
  // The other formats, those for video among them, have at most 16 bits a channel.
  return 2.0 * channels;
}

}  // namespace

// The sum is a double, so that no shape overflows it.
Bytes array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) noexcept {
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0 ||
      shape.Width == 0)
    return 0;
  const bool has_layers = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const auto side = [](Bytes full, unsigned level) {
    return static_cast<double>(std::max<Bytes>(full >> level, 1));
  };
  constexpr unsigned kMostLevels = 32;
  double elements = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, kMostLevels); ++level) {
    elements += side(shape.Width, level) * side(shape.Height, level) *
                side(shape.Depth, has_layers ? 0 : level);
  }
  constexpr double kMostBytes = 0x1p62;
  return static_cast<Bytes>(
      std::min(elements * element_bytes(shape.Format, shape.NumChannels), kMostBytes));
}

}  // namespace warmpool::preload::quota
