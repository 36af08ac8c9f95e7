// Calls that the simulated driver lacks, as a newer one would hand them out.
#include "preload/captures.hpp"
#include "preload/fake_service.hpp"
#include "preload/fixture.hpp"
#include "preload/handlers/handlers.hpp"
#include "preload/hook/hooks.hpp"
#include "preload/hook/real_driver.hpp"

namespace warmpool::preload {
namespace {

class NewerCalls : public PreloadFixture {
 protected:
  // What a program gets from a driver whose answer to that look-up is `own`. It has nothing older.
  template <typename Function>
  static Function look_up(const char* name, int version, Function own) {
    static std::pair<int, void*> offer;
    // Code of this program counts as the preload's own, so the driver offers a decoy.
    offer = {version, real_driver().symbol("cuInit")};
    const Real<PFN_cuGetProcAddress_v11030> driver{
        [](const char* /*name*/, void** function, int asked, cuuint64_t /*flags*/) {
          *function = asked >= offer.first ? offer.second : nullptr;
          return CUDA_SUCCESS;
        },
        false};
    void* found = nullptr;
    EXPECT_OK(get_proc_address(driver, name, &found, version, 0));
    for (const Hook& hook : hooks()) {
      if (hook.of_proc_address.function == found)
        return reinterpret_cast<Function>(
            hook.of_proc_address.replace(reinterpret_cast<void*>(own)));
    }
    EXPECT_EQ(found, offer.second);
    return own;
  }

  static CUresult unknown() { return CUDA_SUCCESS; }
};

TEST_F(NewerCalls, ARecaptureIsFollowed) {
  const auto recapture = look_up<PFN_cuStreamBeginRecaptureToGraph_v13030>(
      "cuStreamBeginRecaptureToGraph", 13030,
      [](CUstream on, CUstreamCaptureMode mode, CUgraph /*graph*/, void* /*callback*/,
         void* /*data*/) {
        return reinterpret_cast<PFN_cuStreamBeginCapture_v10010>(
            real_driver().symbol("cuStreamBeginCapture_v2"))(on, mode);
      });
  EXPECT_OK(recapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, nullptr, nullptr, nullptr));
  EXPECT_TRUE(captures::forbid_unsafe_calls());
  EXPECT_EQ(captures::wait_unless_any(), std::nullopt);
  EXPECT_OK(end_capture());
  EXPECT_EQ(captures::wait_unless_any(), CUDA_SUCCESS);
}

TEST_F(NewerCalls, ACaptureForAGraphicsApiIsFollowedAsARelaxedOne) {
  const auto begin = look_up<PFN_cuStreamBeginCaptureToCig_v13010>(
      "cuStreamBeginCaptureToCig", 13010,
      [](CUstream /*on*/, void* /*parameters*/) { return CUDA_SUCCESS; });
  const auto end = look_up<PFN_cuStreamEndCaptureToCig_v13010>(
      "cuStreamEndCaptureToCig", 13010, [](CUstream /*on*/) { return CUDA_SUCCESS; });
  EXPECT_OK(begin(stream, nullptr));
  EXPECT_TRUE(captures::any());
  EXPECT_FALSE(captures::forbid_unsafe_calls());
  EXPECT_OK(end(stream));
  EXPECT_FALSE(captures::any());
}

TEST_F(NewerCalls, ABlockWithADmaBufIsNeverReused) {
  const auto export_range = look_up<PFN_cuMemGetHandleForAddressRange_v11070>(
      "cuMemGetHandleForAddressRange", 11070, [](auto... /*arguments*/) { return CUDA_SUCCESS; });
  EXPECT_OK(export_range(nullptr, kMiB, kMiB, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0));
  EXPECT_EQ(fake().never_reused, kMiB);
}

TEST_F(NewerCalls, AdviceThatNamesALocationIsSeen) {
  const auto advise_at = look_up<PFN_cuMemAdvise_v12020>(
      "cuMemAdvise", 12020, [](auto... /*arguments*/) { return CUDA_SUCCESS; });
  EXPECT_FALSE(managed_hints::were_given);
  EXPECT_OK(advise_at(kMiB, kMiB, CU_MEM_ADVISE_SET_READ_MOSTLY, {}));
  EXPECT_TRUE(managed_hints::were_given);
}

TEST_F(NewerCalls, AnUnknownWayToAdviseOrAttachIsTakenToBeUsed) {
  for (const char* name : {"cuMemAdvise", "cuStreamAttachMemAsync"}) {
    managed_hints::were_given = false;
    EXPECT_EQ(look_up(name, 14000, &unknown), &unknown);
    EXPECT_TRUE(managed_hints::were_given) << name;
  }
}

TEST_F(NewerCalls, AnUnknownWayToBeginACaptureEndsTheWaitsThatWouldBreakIt) {
  EXPECT_EQ(look_up("cuStreamSomethingElse", 14000, &unknown), &unknown);
  EXPECT_EQ(captures::wait_unless_any(), CUDA_SUCCESS);
  EXPECT_EQ(look_up("cuStreamBeginCapture", 14000, &unknown), &unknown);
  EXPECT_EQ(captures::wait_unless_any(), std::nullopt);
}

TEST_F(NewerCalls, AnUnseenCaptureFailsNoFreeAndIsTheLastToBreak) {
  const auto begin = reinterpret_cast<PFN_cuStreamBeginCapture_v10010>(
      real_driver().symbol("cuStreamBeginCapture_v2"));
  for (const CUresult end : {CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, CUDA_SUCCESS}) {
    EXPECT_OK(begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    EXPECT_EQ(captures::wait_unless_any(), std::nullopt);
    EXPECT_EQ(end_capture(), end);
  }
}

TEST_F(NewerCalls, AnUnknownFreeStopsThePoolingAndSaysSoOnce) {
  const CUdeviceptr block = allocate(kMiB);
  fake().block = {block, 1000};
  EXPECT_NE(look_up("cuMemFree", 3020, &unknown), &unknown);
  EXPECT_EQ(allocate(1000), block);
  testing::internal::CaptureStderr();
  EXPECT_EQ(look_up("cuMemFree", 14000, &unknown), &unknown);
  look_up("cuMemFreeHost", 14000, &unknown);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_THAT(said, testing::HasSubstr("cuMemFree that is newer"));
  EXPECT_THAT(said, testing::Not(testing::HasSubstr("cuMemFreeHost")));
  EXPECT_NE(allocate(1000), block);
  EXPECT_OK(cuMemFree(block));
  EXPECT_EQ(fake().frees, 1);
}

}  // namespace
}  // namespace warmpool::preload
