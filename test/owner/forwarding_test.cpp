// The C++ calls of a copy that is not the owner.
#include <memory>

#include "owner/fixture.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;

struct UsersOwn {};

class Forwarding : public WithPlugIns {
 protected:
  void SetUp() override {
    WithPlugIns::SetUp();
    first->owns(nullptr);
    stream = new_stream();
  }

  static Pool& pool() { return default_pool(); }

  CUstream stream = nullptr;
};

TEST_F(Forwarding, EveryKindOfBlockComesFromTheOwner) {
  EXPECT_EQ(pool().try_allocate(kMiB, stream), nullptr);
  void* aligned = pool().allocate(100, Alignment(kMiB), stream);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(aligned) % kMiB, 0);
  const Pitched rows = pool().allocate_pitched(1000, 4);
  EXPECT_EQ(rows.pitch, 1024);
  for (void* block : {aligned, rows.data, pool().allocate(kMiB, stream),
                      pool().allocate(100, Alignment(4096)), pool().allocate(1, std::nothrow)}) {
    EXPECT_EQ(first->owns(block), 1);
    pool().deallocate(block, stream);
    EXPECT_FALSE(pool().owns(block));
  }
  EXPECT_EQ(pool().backing(), Backing::mapped);
  EXPECT_EQ(pool().stats().deallocations, 5);
  EXPECT_GT(pool().trim(), 0);
  EXPECT_EQ(first.stat("reserved_bytes"), 0);
}

TEST_F(Forwarding, ManagedMemoryComesFromTheOwnerToo) {
  const WarmUpReport report = pool().warm_up({.managed_blocks = {{kMiB, 3}}});
  EXPECT_THAT(report.steps, Contains(Field(&WarmUpStep::name, "managed memory")));
  void* block = pool().allocate_managed(kMiB, PrefetchOn(stream));
  const ManagedBuffer<char> plain(kMiB, stream);
  const ManagedBuffer<char> prefetched(kMiB, PrefetchOn(stream));
  EXPECT_EQ(sim::calls("cuMemPrefetchAsync"), 2);
  EXPECT_TRUE(pool().owns_managed(block) && pool().owns_managed(plain.data()));
  pool().deallocate_managed(block, stream);
  EXPECT_EQ(pool().managed_stats().driver_allocations_since_warm_up, 0);
  EXPECT_EQ(pool().trim_managed(), kMiB);
}

TEST_F(Forwarding, ATagAndASnapshotCoverTheOwnersPoolsAndThisCopysOwn) {
  Pool own(0);
  {
    const Tag tag("kv-cache");
    static_cast<void>(second.allocate(kMiB));
    static_cast<void>(own.allocate(kMiB));
  }
  first->set_limit(16 * kMiB);
  static_cast<void>(second.allocate(2 * kMiB));
  EXPECT_THAT([] { static_cast<void>(pool().allocate(32 * kMiB)); },
              ThrowsMessage<OutOfMemory>(HasSubstr(R"(tagged "kv-cache", 2.0 MiB untagged)")));
  const ScratchFolder folder;
  save_snapshot(folder.path() / "all.json");
  EXPECT_THAT(
      folder.read("all.json"),
      testing::ContainsRegex("kv-cache.*kv-cache.*live_bytes\": ?3145728.*live_bytes\": ?1048576"));
}

TEST_F(Forwarding, ARegionIsTheSameInEveryCopy) {
  {
    const Region region("weights");
    static_cast<void>(second.allocate(2 * kMiB));
    EXPECT_OK(second->push_region("cache"));
    static_cast<void>(pool().allocate(4 * kMiB));
    EXPECT_OK(second->pop_region());
    static_cast<void>(first.allocate(8 * kMiB));
  }
  static_cast<void>(pool().allocate(16 * kMiB));
  pause("cache", Contents::drop);
  EXPECT_EQ(pool().stats().paused_bytes, 4 * kMiB);
  pause("weights", Contents::keep);
  EXPECT_EQ(second.stat("paused_bytes"), 14 * kMiB);
  EXPECT_EQ(pool().pinned_stats().live_bytes, 10 * kMiB);
  EXPECT_THAT([] { pause("weights", Contents::keep); }, ThrowsMessage<Error>(HasSubstr("already")));
  EXPECT_THAT([] { resume("other"); }, ThrowsMessage<Error>(HasSubstr("there is no region")));
  EXPECT_OK(first->resume("cache"));
  EXPECT_OK(second->resume("weights"));
  EXPECT_EQ(pool().stats().live_bytes, 30 * kMiB);
}

TEST_F(Forwarding, ARegionChangesInTheOwnersPoolsAndThisCopysOwnOrInNeither) {
  Pool own(0);
  {
    const Region region("weights");
    static_cast<void>(own.allocate(2 * kMiB));
    static_cast<void>(pool().allocate(8 * kMiB));
  }
  pause("weights", Contents::keep);
  EXPECT_EQ(own.stats().paused_bytes + pool().stats().paused_bytes, 10 * kMiB);
  pool().set_limit(4 * kMiB);
  EXPECT_THROW(resume("weights"), OutOfMemory);
  EXPECT_EQ(own.stats().paused_bytes, 2 * kMiB);
  pool().set_limit(std::nullopt);
  // Another copy does not know of this one's own pool.
  EXPECT_OK(second->resume("weights"));
  resume("weights");
  EXPECT_EQ(own.stats().paused_bytes + pool().stats().paused_bytes, 0U);
}

TEST_F(Forwarding, PinnedBlocksHaveTheirOwnFiguresAndLimit) {
  EXPECT_EQ(pool().try_allocate_pinned(kMiB), nullptr);
  void* block = pool().allocate_pinned(kMiB, CU_MEMHOSTALLOC_WRITECOMBINED);
  EXPECT_TRUE(pool().owns_pinned(block));
  EXPECT_FALSE(pool().owns(block));
  EXPECT_EQ(pool().pinned_stats().live_bytes, kMiB);
  pool().deallocate_pinned(block, stream);
  EXPECT_GT(pool().trim_pinned(), 0);
  pool().set_pinned_limit(4 * kMiB);
  EXPECT_THROW((void)pool().allocate_pinned(8 * kMiB), OutOfMemory);
  pool().set_pinned_limit(std::nullopt);
  pool().deallocate_pinned(pool().allocate_pinned(8 * kMiB));
}

TEST_F(Forwarding, ErrorsHaveTheOwnersTypeCodeAndMessage) {
  void* block = pool().allocate(kMiB);
  pool().deallocate(block);
  EXPECT_EQ(first->deallocate(block), 1);
  EXPECT_THAT([&] { pool().deallocate(block); },
              ThrowsMessage<Error>(testing::StrEq(first->last_error())));
  EXPECT_THAT([] { (void)pool().allocate(1, Alignment(0)); },
              Throws<Error>(Property(&Error::code, 1)));
  EXPECT_THAT([] { (void)default_pool(7).allocate(1); },
              Throws<Error>(Property(&Error::code, 101)));
  pool().set_limit(Amount::share(0.25));
  EXPECT_THAT([] { (void)pool().allocate(100 * kMiB); },
              ThrowsMessage<OutOfMemory>(HasSubstr("the limit is 64")));
  EXPECT_EQ(pool().allocate(100 * kMiB, stream, std::nothrow), nullptr);
}

TEST_F(Forwarding, EachDeviceHasItsPoolAndACFreeFindsIt) {
  enter_device(1);
  EXPECT_EQ(pool().device(), 1);
  void* block = pool().allocate(kMiB);
  pool().enable_peer_access(0);
  enter_device(0);
  EXPECT_FALSE(pool().owns(block));
  EXPECT_OK(warmpool_free(block));
  EXPECT_EQ(default_pool(1).stats().deallocations, 1);
}

TEST_F(Forwarding, TheCallbackMakesRoomForAnotherCopyAndIsDestroyedWhenReplaced) {
  void* spare = pool().allocate(160 * kMiB);
  const auto seen = std::make_shared<Shortage>();
  pool().on_out_of_memory([=](const Shortage& shortage) {
    *seen = shortage;
    pool().deallocate(spare);
    return true;
  });
  EXPECT_NE(second.allocate(150 * kMiB), nullptr);
  EXPECT_EQ(seen->bytes, 150 * kMiB);
  EXPECT_OK(first->on_out_of_memory(nullptr, nullptr));
  EXPECT_EQ(seen.use_count(), 1);
}

TEST_F(Forwarding, ACallbacksExceptionKeepsItsTypeInItsOwnCopyAndItsMessageInOthers) {
  pool().on_out_of_memory(
      [](const Shortage& /*shortage*/) -> bool { throw std::range_error("no"); });
  EXPECT_THROW((void)pool().allocate(kGiB), std::range_error);
  void* block = nullptr;
  EXPECT_EQ(second->allocate(&block, kGiB), CUDA_ERROR_UNKNOWN);
  EXPECT_STREQ(second->last_error(), "no");
  pool().on_out_of_memory(nullptr);
  EXPECT_THROW((void)pool().allocate(kGiB), OutOfMemory);
}

TEST_F(Forwarding, AWarmUpRunsItsWholePlanAndReportsIt) {
  static int loads = 0;
  const WarmUpReport report = pool().warm_up({
      .device_bytes = 16 * kMiB,
      .pinned_blocks = {{kMiB, 2}},
      .streams = 1,
      .kernels = {{&loads, [](const void* function) { return function == &loads ? loads++ : 1; }}},
      .dummy_frame = [] { const Buffer<char> frame(64 * kMiB, pool().ready_stream(0)); },
  });
  EXPECT_EQ(loads, 1);
  EXPECT_THAT(report.steps, Contains(Field(&WarmUpStep::name, "dummy frame")));
  EXPECT_GT(report.total.count(), 0);
  EXPECT_GE(first.stat("reserved_bytes"), 64 * kMiB);
  EXPECT_GE(pool().pinned_stats().reserved_bytes, 2 * kMiB);
  pool().warm_up_thread();
  pool().warm_up_thread(stream);

  const ScratchFolder folder;
  pool().save_profile(folder.path() / "profile");
  EXPECT_TRUE(pool().warm_up({.profile = folder.path() / "profile"}).used_profile);
}

TEST_F(Forwarding, ABackgroundWarmUpGivesItsReportOrItsFramesException) {
  EXPECT_FALSE(pool().warm_up_in_background({32 * kMiB}).get().steps.empty());
  EXPECT_GE(first.stat("reserved_bytes"), 32 * kMiB);
  auto failing = pool().warm_up_in_background({.dummy_frame = [] { throw UsersOwn(); }});
  EXPECT_THROW(failing.get(), UsersOwn);
}

TEST_F(Forwarding, BuffersOnAnAttachmentAreFreedAndDoNotIdentifyTheStream) {
  Attachment attached = pool().attach(nullptr);
  attached = pool().attach(stream);
  { const Buffer<float> cold(1000, attached); }
  const auto before = sim::calls("cuStreamGetId");
  { const Buffer<float> hit(1000, attached); }
  EXPECT_EQ(sim::calls("cuStreamGetId"), before);
  {
    Buffer<float> buffer(1000, attached);
    const Buffer<float> moved = std::move(buffer);
    PinnedBuffer<int> pinned(10, attached);
    pinned[9] = 1;
    EXPECT_EQ(first->owns(moved.data()), 1);
    EXPECT_EQ(moved.size(), 1000);
    EXPECT_TRUE(Buffer<float>(0, stream).empty());
  }
  EXPECT_EQ(first.stat("live_blocks") + pool().pinned_stats().live_blocks, 0);
  EXPECT_OK(first->deallocate(Buffer<char>(1, stream).release()));
}

TEST_F(Forwarding, ABuffersDeclaredUseAndNewStreamDelayItsReuse) {
  CUstream other = new_stream();
  {
    Buffer<char> declared(kMiB, stream);
    declared.record_use(other);
    sim::use(other, declared.data(), kMiB);
    Buffer<char> handed_over(kMiB, stream);
    handed_over.set_stream(CU_STREAM_PER_THREAD);
    sim::use(CU_STREAM_PER_THREAD, handed_over.data(), kMiB);
    std::thread([&] { handed_over = {}; }).join();
  }
  EXPECT_EQ(first.stat("live_blocks"), 0);
  for (int i = 0; i < 2; ++i) sim::use(stream, pool().allocate(kMiB, stream), kMiB);
}

TEST_F(Forwarding, AResetEndsAttachmentsAndOldBuffersFreeNothing) {
  const Attachment attached = pool().attach(stream);
  Buffer<char> old(kMiB, attached);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  enter_device(0);
  void* fresh = pool().allocate(kMiB);
  old = {};
  EXPECT_TRUE(pool().owns(fresh));
  EXPECT_THAT([&] { (void)pool().allocate(1, attached); },
              Throws<Error>(Property(&Error::code, 709)));
}

TEST_F(Forwarding, CopiesAndExportsReachTheOwnersBlocks) {
  void* block = pool().allocate(kMiB);
  const std::string sent = "forwarded";
  std::string back(sent.size(), ' ');
  pool().copy_to_device(block, sent.data(), sent.size(), stream);
  pool().copy_to_host(back.data(), block, back.size(), stream);
  EXPECT_EQ(back, sent);
  EXPECT_NE(pool().export_block(block).bytes, ExportedBlock{}.bytes);
  EXPECT_THAT([&] { pool().share_graph_memory(stream, GraphGroup{1}); },
              ThrowsMessage<Error>(HasSubstr("not being captured")));
  pool().deallocate(block);
}

}  // namespace
}  // namespace warmpool
