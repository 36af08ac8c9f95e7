// What the rest of CUDA makes of pooled blocks, and of the pool's calls.
#include "gpu/driver_call.hpp"
#include "gpu/fixture.hpp"

namespace warmpool::gpu {
namespace {

constexpr cudaChannelFormatDesc kWordTexel{32, 32, 0, 0, cudaChannelFormatKindUnsigned};

class Interop : public BackingTest {
 protected:
  // A `width` of zero makes the texture linear.
  std::uint64_t wrong_texels(std::size_t bytes, std::size_t width) {
    Pool pool(settings());
    // So that the texture has only the alignment that every block is promised.
    [[maybe_unused]] const Block neighbour = take(pool, bytes + 512, stream());
    const Block texels = take(pool, bytes, stream());
    const Block result = take(pool, bytes, stream());

    cudaResourceDesc resource{};
    if (width == 0) {
      resource.resType = cudaResourceTypeLinear;
      resource.res.linear = {texels.data, kWordTexel, bytes};
    } else {
      resource.resType = cudaResourceTypePitch2D;
      resource.res.pitch2D = {texels.data, kWordTexel, width, bytes / (8 * width), 8 * width};
    }
    cudaTextureDesc sampling{};
    for (cudaTextureAddressMode& mode : sampling.addressMode) mode = cudaAddressModeClamp;
    cudaTextureObject_t texture = 0;
    CUDA_OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    fill(texels, bytes + width, stream());
    read_texture(texture, width, result, stream());
    verify(result, bytes + width, stream());
    const std::uint64_t wrong = take_wrong_words();
    CUDA_OK(cudaDestroyTextureObject(texture));
    return wrong;
  }
};

TEST_P(Interop, BlockBacksALinearTexture) {
  EXPECT_EQ(wrong_texels(4 * kKiB, 0), 0U);
  EXPECT_EQ(wrong_texels(20 * kMiB, 0), 0U);
}

TEST_P(Interop, BlockBacksAPitchedTexture) {
  EXPECT_EQ(wrong_texels(4 * kKiB, 64), 0U);
  EXPECT_EQ(wrong_texels(20 * kMiB, 2048), 0U);
}

TEST_P(Interop, HandledOutOfMemoryLeavesNoLastError) {
  Pool pool(settings());
  const std::size_t too_much = device_memory().total;
  EXPECT_THROW((void)pool.allocate(too_much, stream()), OutOfMemory);
  EXPECT_EQ(pool.allocate(too_much, std::nothrow), nullptr);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);

  const Block block = take(pool, kMiB, stream());
  fill(block, 1, stream());
  verify(block, 1, stream());
}

TEST_P(Interop, UnfinishedFenceLeavesNoLastError) {
  Pool pool(settings());
  const OwnedStream other = make_stream();
  Gate gate;
  void* block = pool.allocate(64 * kMiB, stream());
  gate.hold(stream());
  pool.deallocate(block, pool.attach(stream()));
  EXPECT_GT(pool.stats().fences, 0U);
  EXPECT_EQ(pool.try_allocate(64 * kMiB, other.get()), nullptr);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_TRUE(gate.open());
}

TEST_P(Interop, CallersOwnLastErrorIsKept) {
  Pool pool(settings());
  ASSERT_EQ(cudaSetDevice(1 << 20), cudaErrorInvalidDevice);
  pool.deallocate(pool.allocate(10 * kMiB));
  pool.trim();
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
}

ON_BOTH_BACKINGS(Interop);

// Looked up, since linking the driver would stop this program from loading where there is none.
using Rdma = GpuTest;

TEST_F(Rdma, MappedBlocksAreCapableWhereTheDeviceIs) {
  const auto ask_device = driver_call<decltype(&cuDeviceGetAttribute)>("cuDeviceGetAttribute");
  const auto ask_pointer = driver_call<decltype(&cuPointerGetAttribute)>("cuPointerGetAttribute");
  int supported = 0;
  ASSERT_EQ(ask_device(&supported, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 0),
            CUDA_SUCCESS);
  if (supported == 0) GTEST_SKIP() << "the device has no RDMA on mapped memory";

  Pool pool(Settings{});
  for (const std::size_t bytes : {4 * kKiB, 40 * kMiB}) {
    const auto first = reinterpret_cast<CUdeviceptr>(pool.allocate(bytes));
    for (const CUdeviceptr address : {first, first + bytes - 1}) {
      std::uint64_t capable = 0;
      ASSERT_EQ(ask_pointer(&capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, address),
                CUDA_SUCCESS);
      EXPECT_NE(capable, 0U) << bytes;
    }
  }
}

}  // namespace
}  // namespace warmpool::gpu
