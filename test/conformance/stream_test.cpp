#include "fixture.hpp"

namespace warmpool::conformance {
namespace {

using Streams = Conformance;

TEST_F(Streams, DefaultHandlesNameTheLegacyStreamAndOneStreamPerThread) {
  EXPECT_EQ(id_of(nullptr), id_of(CU_STREAM_LEGACY));
  const auto mine = id_of(CU_STREAM_PER_THREAD);
  EXPECT_NE(mine, id_of(nullptr));
  start([&] { EXPECT_NE(id_of(CU_STREAM_PER_THREAD), mine); }).get();

  const auto per_thread_id = find<decltype(&cuStreamGetId)>(
      "cuStreamGetId", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  unsigned long long id = 0;
  EXPECT_OK(per_thread_id(nullptr, &id));
  EXPECT_EQ(id, mine);
}

TEST_F(Streams, ADestroyedStreamKeepsRunningAndItsSuccessorHasANewId) {
  CUstream first = new_stream();
  const auto first_id = id_of(first);
  rig->hold(first);
  CUevent event = recorded_on(first);
  EXPECT_TRUE(returns_while_held([&] {
    EXPECT_OK(cu.stream_destroy(first));
    EXPECT_NE(id_of(new_stream()), first_id);
  }));
  EXPECT_EQ(cu.event_query(event), CUDA_ERROR_NOT_READY);
  rig->release();
  EXPECT_OK(cu.event_synchronize(event));
}

TEST_F(Streams, AnEventCoversOnlyTheWorkBeforeItAndOrdersAWaitingStream) {
  CUstream producer = new_stream();
  CUstream consumer = new_stream();
  CUevent before = recorded_on(producer);
  rig->hold(producer);
  EXPECT_OK(cu.stream_wait(consumer, recorded_on(producer), 0));
  CUevent consumed = recorded_on(consumer);
  EXPECT_TRUE(returns_while_held([&] { EXPECT_OK(cu.event_synchronize(before)); }));
  EXPECT_EQ(cu.event_query(consumed), CUDA_ERROR_NOT_READY);
  rig->release();
  EXPECT_OK(cu.event_synchronize(consumed));
  EXPECT_OK(cu.stream_synchronize(producer));
}

TEST_F(Streams, AFreeWaitsForAHostFunction) {
  CUstream stream = new_stream();
  const CUdeviceptr block = new_block();
  const auto linger = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(200)); };
  EXPECT_OK(cu.launch_host_function(stream, linger, nullptr));
  EXPECT_EQ(cu.stream_query(stream), CUDA_ERROR_NOT_READY);
  EXPECT_OK(cu.free(block));
  EXPECT_OK(cu.stream_query(stream));
}

TEST_F(Streams, TheLegacyStreamFollowsAndLeadsOnlyBlockingStreams) {
  CUstream earlier = new_stream(CU_STREAM_DEFAULT);
  CUstream later = new_stream(CU_STREAM_DEFAULT);
  CUstream apart = new_stream();
  const CUdeviceptr block = new_block();
  rig->hold(earlier);
  CUevent on_legacy = recorded_on(nullptr);
  EXPECT_OK(cu.fill(block, 1, 1, later));
  CUevent on_later = recorded_on(later);
  EXPECT_TRUE(returns_while_held([&] { EXPECT_OK(cu.event_synchronize(recorded_on(apart))); }));
  rig->let_threads_block(0);
  EXPECT_EQ(cu.event_query(on_legacy), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(cu.event_query(on_later), CUDA_ERROR_NOT_READY);
}

TEST_F(Streams, AContextEventCoversDestroyedStreamsWithoutBlocking) {
  if (cu.context_record == nullptr) GTEST_SKIP() << "the driver is older than CUDA 12.5";
  EXPECT_EQ(find_call("cuCtxRecordEvent", 12000), nullptr);
  CUstream stream = new_stream();
  CUevent event = new_event();
  rig->hold(stream);
  EXPECT_OK(cu.stream_destroy(stream));
  EXPECT_TRUE(returns_while_held([&] { EXPECT_OK(cu.context_record(context, event)); }));
  EXPECT_EQ(cu.event_query(event), CUDA_ERROR_NOT_READY);
  rig->release();
  EXPECT_OK(cu.event_synchronize(event));
}

}  // namespace
}  // namespace warmpool::conformance
