// Which backing a pool chooses beside code that takes a block for one driver allocation.
#include <dlfcn.h>

#include <cstdlib>

#include "pool/fixture.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

using testing::AllOf;
using testing::StartsWith;

class Choice : public PoolTest {
 protected:
  ~Choice() override { forget(); }

  void load(const std::string& name) {
    const std::filesystem::path path = folder_.path() / name;
    std::filesystem::copy_file(WARMPOOL_STAND_IN, path);
    libraries_.push_back(dlopen(path.c_str(), RTLD_NOW));
    ASSERT_NE(libraries_.back(), nullptr);
  }

  void set(const char* name, const char* value) {
    setenv(name, value, 1);
    variables_.push_back(name);
  }

  void forget() {
    for (void* library : std::exchange(libraries_, {})) dlclose(library);
    for (const char* name : std::exchange(variables_, {})) unsetenv(name);
  }

  // What a new pool chooses, and why.
  std::string choice() {
    destroy_pool();
    const Arena& arena = detail::LocalPool::of(pool()).device_memory().arenas().open();
    return arena.backing().traits.name + std::string(": ") + arena.backing_reason();
  }

  template <typename Work>
  static std::string log_of(Work work) {
    testing::internal::CaptureStderr();
    work();
    return testing::internal::GetCapturedStderr();
  }

 private:
  ScratchFolder folder_;
  std::vector<void*> libraries_;
  std::vector<const char*> variables_;
};

TEST_F(Choice, LibrariesWithSimilarNamesLeaveThePagesAlone) {
  for (const char* name : {"libmpir.so.23", "libucpp.so", "my-libmpi.so"}) load(name);
  EXPECT_THAT(choice(), StartsWith("mapped"));
}

TEST_F(Choice, BesideMpiOrUcxABlockIsOneAllocation) {
  for (const std::string name : {"libucp.so.0", "libucp-1a2b.so.0", "libuct.so.0", "libmpi.so.40",
                                 "libmpi_cray.so.12", "libmpich.so.12"}) {
    load(name);
    EXPECT_EQ(choice(), "whole: " + name + " is loaded");
    const auto block = reinterpret_cast<CUdeviceptr>(pool().allocate(40 * kMiB));
    CUdeviceptr base = 0;
    Bytes bytes = 0;
    EXPECT_OK(cuMemGetAddressRange(&base, &bytes, block));
    EXPECT_GE(base + bytes, block + 40 * kMiB);
    forget();
  }
}

TEST_F(Choice, ARankGetsWholeBlocksBeforeItLoadsMpi) {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"}) {
    set(name, "1");
    EXPECT_THAT(choice(), StartsWith("mapped"));
    set(name, "2");
    EXPECT_THAT(choice(), StartsWith(std::string("whole: ") + name));
    forget();
  }
}

TEST_F(Choice, SlurmsTasksAreRanksOnlyWithPmix) {
  set("SLURM_STEP_NUM_TASKS", "8");
  EXPECT_THAT(choice(), StartsWith("mapped"));
  set("PMIX_RANK", "0");
  EXPECT_THAT(choice(), StartsWith("whole"));
}

TEST_F(Choice, NcclGetsWholeBlocksUnlessItLeavesCapturedBuffersUnregistered) {
  load("libnccl.so.2");
  EXPECT_THAT(choice(), StartsWith("whole: NCCL"));
  for (const char* value : {"", "1"}) {
    set("NCCL_GRAPH_REGISTER", value);
    EXPECT_THAT(choice(), StartsWith("whole: NCCL"));
  }
  set("NCCL_GRAPH_REGISTER", "0");
  EXPECT_THAT(choice(), StartsWith("mapped"));
}

TEST_F(Choice, AnOldNcclGetsWholeBlocksUnlessItRegistersNothing) {
  load("libnccl.so.2");
  set("STAND_IN_IS_OLD", "1");
  set("NCCL_GRAPH_REGISTER", "0");
  EXPECT_THAT(choice(), StartsWith("whole: an NCCL before 2.28"));
  set("NCCL_LOCAL_REGISTER", "0");
  EXPECT_THAT(choice(), StartsWith("mapped"));
}

TEST_F(Choice, ANamedBackingIsObeyedWithoutAWarning) {
  load("libucp.so.0");
  settings.backing = Backing::mapped;
  settings.log_level = LogLevel::warn;
  EXPECT_EQ(choice(), "mapped: the settings name it");
  EXPECT_EQ(log_of([&] { busy_block(16 * kMiB, stream); }), "");
}

TEST_F(Choice, TheLogSaysWhatWasChosenAndWhy) {
  load("libucp.so.0");
  settings.log_level = LogLevel::info;
  EXPECT_THAT(log_of([&] { choice(); }),
              HasSubstr("using the whole backing, because libucp.so.0 is loaded"));
}

TEST_F(Choice, ATransportThatComesTooLateIsWarnedOfOnce) {
  settings.log_level = LogLevel::warn;
  const auto grow = [&] { busy_block(16 * kMiB, stream); };
  grow();
  load("libucp.so.0");
  EXPECT_THAT(log_of(grow), AllOf(HasSubstr("libucp.so.0"), HasSubstr("WARMPOOL_BACKING=whole")));
  load("libmpi.so.40");
  EXPECT_EQ(log_of(grow), "");
}

TEST_F(Choice, TheReasonSaysWhatTheTrialPageFound) {
  boot({.devices = 1});
  sim::fail("cuMemSetAccess", CUDA_ERROR_UNKNOWN, 0, 2);
  EXPECT_THAT(choice(), AllOf(StartsWith("mapped"), HasSubstr("a trial page for RDMA fails")));
  sim::fail("cuMemSetAccess", CUDA_ERROR_UNKNOWN, 0, 1000);
  EXPECT_THAT(choice(), StartsWith("whole: a trial page fails with CUDA_ERROR_UNKNOWN"));
  boot({.virtual_memory = false});
  EXPECT_EQ(choice(), "whole: the device has no virtual memory");
}

}  // namespace
}  // namespace warmpool
