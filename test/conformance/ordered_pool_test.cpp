// The driver's stream-ordered pools, graphs' allocations, and what else the preload's quota
// follows.
#include "fixture.hpp"

namespace warmpool::conformance {
namespace {

class OrderedPool : public Conformance {
 protected:
  static constexpr std::size_t kBlockBytes = std::size_t{10} << 20;

  // The pool outlasts the test's context.
  void TearDown() override {
    if (pool != nullptr) {
      set_threshold(0);
      EXPECT_OK(cu.pool_trim(pool, 0));
    }
    Conformance::TearDown();
  }

  void open_pool(cuuint64_t threshold) {
    EXPECT_OK(cu.default_pool(&pool, 0));
    stream = new_stream();
    set_threshold(threshold);
  }

  void set_threshold(cuuint64_t bytes) {
    EXPECT_OK(cu.pool_set(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
  }

  cuuint64_t read(CUmemPool_attribute attribute) {
    cuuint64_t value = 1;
    EXPECT_OK(cu.pool_get(pool, attribute, &value));
    return value;
  }
  cuuint64_t reserved() { return read(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT); }
  cuuint64_t used() { return read(CU_MEMPOOL_ATTR_USED_MEM_CURRENT); }

  cuuint64_t reserved_for_graphs() {
    cuuint64_t value = 1;
    EXPECT_OK(cu.graph_memory(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &value));
    return value;
  }

  CUdeviceptr allocate() {
    CUdeviceptr block = 0;
    EXPECT_OK(cu.allocate_async(&block, kBlockBytes, stream));
    return block;
  }

  void frame() {
    EXPECT_OK(cu.free_async(allocate(), stream));
    EXPECT_OK(cu.stream_synchronize(stream));
  }

  CUmemoryPool pool = nullptr;
  CUstream stream = nullptr;
};

TEST_F(OrderedPool, TheDefaultPoolIsCurrentAndGivesAllBackAtAWait) {
  EXPECT_OK(cu.default_pool(&pool, 0));
  CUmemoryPool current = nullptr;
  EXPECT_OK(cu.current_pool(&current, 0));
  EXPECT_EQ(current, pool);
  EXPECT_EQ(read(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD), 0U);
  stream = new_stream();
  frame();
  EXPECT_EQ(reserved(), 0U);
}

TEST_F(OrderedPool, ItsFiguresFollowEachCallAtOnce) {
  open_pool(0);
  const CUdeviceptr block = allocate();
  EXPECT_EQ(used(), kBlockBytes);
  EXPECT_GE(reserved(), kBlockBytes);
  EXPECT_OK(cu.free_async(block, stream));
  EXPECT_EQ(used(), 0U);
  EXPECT_OK(cu.stream_synchronize(stream));
}

TEST_F(OrderedPool, ARaisedThresholdKeepsMemoryUntilATrimThatNeedsNoContext) {
  open_pool(cuuint64_t{256} << 20);
  frame();
  EXPECT_GE(reserved(), kBlockBytes);
  std::async(std::launch::async, [&] {
    EXPECT_OK(cu.pool_trim(pool, 0));
    EXPECT_EQ(reserved(), 0U);
  }).get();
}

TEST_F(OrderedPool, ATrimDoesNotWaitForTheDevice) {
  open_pool(cuuint64_t{256} << 20);
  frame();
  rig->hold(new_stream());
  EXPECT_TRUE(returns_while_held([&] { EXPECT_OK(cu.pool_trim(pool, 0)); }));
  rig->release();
}

TEST_F(OrderedPool, ARelaxedThreadTendsItBesideACapture) {
  open_pool(cuuint64_t{256} << 20);
  frame();
  CUstream capturing = new_stream();
  EXPECT_OK(cu.begin_capture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
  on_relaxed_thread([&] {
    set_threshold(cuuint64_t{512} << 20);
    EXPECT_OK(cu.pool_trim(pool, 0));
    EXPECT_EQ(reserved(), 0U);
    EXPECT_OK(cu.graph_trim(0));
    EXPECT_EQ(reserved_for_graphs(), 0U);
  });
  EXPECT_OK(end_capture(capturing));
}

TEST_F(OrderedPool, ABlockOutlastsItsPool) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemoryPool made = nullptr;
  CUdeviceptr block = 0;
  stream = new_stream();
  ASSERT_EQ(cu.pool_create(&made, &properties), CUDA_SUCCESS);
  EXPECT_OK(cu.allocate_from_pool(&block, kBlockBytes, made, stream));
  EXPECT_OK(cu.pool_destroy(made));
  EXPECT_OK(cu.fill(block, 7, 1, stream));
  EXPECT_OK(cu.free_async(block, stream));
  EXPECT_OK(cu.stream_synchronize(stream));
}

TEST_F(OrderedPool, AGraphTakesItsMemoryAtAnUploadAndKeepsItUntilATrim) {
  open_pool(0);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  EXPECT_OK(cu.begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  const CUdeviceptr block = allocate();
  EXPECT_OK(cu.fill(block, 7, 1, stream));
  EXPECT_OK(cu.free_async(block, stream));
  EXPECT_OK(cu.end_capture(stream, &graph));
  ASSERT_EQ(cu.instantiate(&executable, graph, 0), CUDA_SUCCESS);
  EXPECT_EQ(reserved_for_graphs(), 0U);

  EXPECT_OK(cu.upload(executable, stream));
  const cuuint64_t uploaded = reserved_for_graphs();
  EXPECT_GE(uploaded, kBlockBytes);
  EXPECT_OK(cu.launch(executable, stream));
  EXPECT_OK(cu.stream_synchronize(stream));
  EXPECT_EQ(reserved_for_graphs(), uploaded);
  EXPECT_EQ(reserved(), 0U);
  EXPECT_OK(cu.graph_trim(0));
  EXPECT_EQ(reserved_for_graphs(), 0U);
  EXPECT_OK(cu.executable_destroy(executable));
  EXPECT_OK(cu.graph_destroy(graph));
}

TEST_F(OrderedPool, AMappingGivesItsPagesHandleAgain) {
  const CUmemGenericAllocationHandle page = new_page();
  const CUdeviceptr address = reserve_pages(1);
  EXPECT_OK(cu.map(address, page_bytes(), 0, page, 0));
  CUmemGenericAllocationHandle again = 0;
  EXPECT_OK(cu.retain_page(&again, reinterpret_cast<void*>(address + 512)));
  EXPECT_EQ(again, page);
  EXPECT_OK(cu.release(page));
  EXPECT_OK(cu.unmap(address, page_bytes()));
  EXPECT_OK(cu.release(again));
  EXPECT_OK(cu.unreserve(address, page_bytes()));
}

}  // namespace
}  // namespace warmpool::conformance
