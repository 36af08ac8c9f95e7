// A program of its own, since naming cudaIpcGetMemHandle chooses the backing for the whole process.
#include "adapters/fixture.hpp"
// Last, as users must include it.
#include "warmpool/redirect.h"

namespace warmpool {
namespace {

using RedirectedIpc = AdapterTest;

TEST_F(RedirectedIpc, ABlockHasCudasOwnHandle) {
  void* block = nullptr;
  EXPECT_EQ(cudaMalloc(&block, kLarge), cudaSuccess);
  cudaIpcMemHandle_t handle{};
  EXPECT_EQ(cudaIpcGetMemHandle(&handle, block), cudaSuccess);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
}

}  // namespace
}  // namespace warmpool
