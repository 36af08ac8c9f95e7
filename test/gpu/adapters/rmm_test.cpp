#include <rmm/device_buffer.hpp>
#include <rmm/version_config.hpp>

#include "gpu/fixture.hpp"
#include "warmpool/rmm.hpp"

namespace warmpool::gpu {
namespace {

using Adapters = GpuTest;

TEST_F(Adapters, RmmsBuffersComeFromThePool) {
  static RmmResource resource;
#if RMM_VERSION_MAJOR >= 26
  rmm::mr::set_current_device_resource(resource);
#else
  rmm::mr::set_current_device_resource_ref(resource);
#endif
  {
    const cuda::stream_ref on(stream());
    rmm::device_buffer buffer(kMiB, on);
    fill({buffer.data(), kMiB}, 1, stream());
    buffer.resize(8 * kMiB, on);
    verify({buffer.data(), kMiB}, 1, stream());
    EXPECT_TRUE(default_pool().owns(buffer.data()));
    EXPECT_THROW(rmm::device_buffer(std::size_t{1} << 39, on), rmm::out_of_memory);
  }
  EXPECT_TRUE(gives_everything_back(default_pool()));
}

}  // namespace
}  // namespace warmpool::gpu
