// The first call, forks and the exit. Each test has a process of its own.
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "pool/threads.hpp"
#include "sim/fixture.hpp"
#include "warmpool/warmpool.h"
#include "warmpool/warmpool.hpp"

// The simulated driver prints a call after its shutdown, or in a forked child, as a violation.
#define EXPECT_CLEAN_EXIT(body, text)                 \
  EXPECT_EXIT(                                        \
      run_and_exit(body), testing::ExitedWithCode(0), \
      testing::Matcher<const std::string&>(AllOf(HasSubstr(text), Not(HasSubstr("violation")))))
#define REQUIRE(condition) require(condition, #condition)

namespace warmpool {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr int kInitializationError = 3;
constexpr int kUnloading = 4;
constexpr int kInsufficientDriver = 35;

void require(bool holds, const char* text) {
  if (holds) return;
  std::fprintf(stderr, "not true: %s\n", text);
  std::_Exit(1);
}

[[noreturn]] void run_and_exit(void (*body)()) {
  setenv("WARMPOOL_DRIVER", "sim", 1);
  body();
  std::exit(0);
}

int try_to_allocate() {
  void* block = nullptr;
  const int code = warmpool_malloc(&block, kMiB);
  return code != 0 ? code : warmpool_free(block);
}

class ProcessDeathTest : public testing::Test {
 protected:
  // This style starts a new process, in which the library has not been used.
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

void hide_a_device_late() {
  REQUIRE(sim::calls("*") == 0);
  Pool pool;
  REQUIRE(sim::calls("cuInit") == 0);
  setenv("CUDA_VISIBLE_DEVICES", "1", 1);
  pool.deallocate(pool.allocate(kMiB));
  int devices = 0;
  REQUIRE(cuDeviceGetCount(&devices) == CUDA_SUCCESS && devices == 1);
}

// The thread ends as by pthread_exit, whose unwinding GoogleTest would catch.
void end_main_before_another_thread() {
  // LeakSanitizer cannot read an ended thread's stack, and would report all that it points to.
  on_exit([](int status, void*) { _exit(status); }, nullptr);
  Settings settings;
  settings.idle_release = std::chrono::seconds(1);
  auto* const pool = new Pool(settings);
  pool->deallocate(pool->allocate(kMiB));
  std::thread([] {
    std::this_thread::sleep_for(std::chrono::milliseconds(1200));
    std::fputs("the last thread has ended\n", stderr);
  }).detach();
  alarm(30);
  syscall(SYS_exit, 0);
}

TEST_F(ProcessDeathTest, TheProcessEndsWithTheProgramsLastThreadAndNoSooner) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer's own thread keeps any such process alive";
#endif
  EXPECT_CLEAN_EXIT(end_main_before_another_thread, "the last thread has ended");
}

void free_on_a_driver_whose_frees_do_not_wait() {
  sim::restart({.frees_wait = false});
  Pool pool;
  void* block = pool.allocate(kMiB);
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  for (int i = 0; i < 2; ++i) {
    sim::use(stream, block, kMiB);
    pool.deallocate(block);
    REQUIRE(cuStreamQuery(stream) == CUDA_SUCCESS);
    block = pool.allocate(kMiB);
  }
}

TEST_F(ProcessDeathTest, APlainFreeWaitsEvenOnADriverWhoseOwnDoesNot) {
  EXPECT_CLEAN_EXIT(free_on_a_driver_whose_frees_do_not_wait, "cuMemFree does not wait");
}

// The byte as a forked child reads it once `meanwhile` has run in the parent, or -1 if it cannot.
template <typename Meanwhile>
int read_in_child(const char* byte, Meanwhile meanwhile) {
  std::array<int, 2> go{};
  std::array<int, 2> copy{};
  REQUIRE(pipe(go.data()) == 0 && pipe(copy.data()) == 0);
  const pid_t child = fork();
  char value = 0;
  // A system call reports what would otherwise be a crash.
  if (child == 0) _exit(read(go[0], &value, 1) == 1 && write(copy[1], byte, 1) == 1 ? 0 : 1);
  meanwhile();
  int status = 0;
  REQUIRE(write(go[1], "!", 1) == 1 && waitpid(child, &status, 0) == child);
  return status == 0 && read(copy[0], &value, 1) == 1 ? value : -1;
}

void fork_with_shared_pinned_memory() {
  warmpool_host_share_with_children();
  Pool pool;
  pool.warm_up({0, 16 * kMiB});
  const auto pinned = [&](char value) {
    auto* const block = static_cast<char*>(pool.allocate_pinned(4 * kMiB));
    *block = value;
    return block;
  };
  char* const early = pinned(1);
  char* const late = pinned(0);
  pool.deallocate_pinned(late);
  REQUIRE(read_in_child(late, [&] { REQUIRE(pinned(2) == late); }) == -1);
  REQUIRE(read_in_child(early, [&] {
            pool.deallocate_pinned(early);
            pool.deallocate_pinned(pinned(3));
          }) == 1);
  pool.deallocate_pinned(late);
  pool.trim_pinned();
  REQUIRE(pool.pinned_stats().reserved_bytes == 0);
}

TEST_F(ProcessDeathTest, AForkedChildHasThePinnedBlocksThatWereLiveAndNoOthers) {
  EXPECT_CLEAN_EXIT(fork_with_shared_pinned_memory, "");
}

TEST_F(ProcessDeathTest, CudaStartsAtTheFirstCallSoVisibleDevicesSetBeforeItCount) {
  EXPECT_CLEAN_EXIT(hide_a_device_late, "simulated driver");
}

void use_only_the_second_device() {
  CUcontext context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 1);
  cuCtxSetCurrent(context);
  REQUIRE(try_to_allocate() == 0);
  REQUIRE(&default_pool() == &default_pool(1));
  REQUIRE(!sim::resources(0).context_active);
}

TEST_F(ProcessDeathTest, UsingTheSecondDeviceCreatesNoContextOnTheFirst) {
  EXPECT_CLEAN_EXIT(use_only_the_second_device, "");
}

void start_without_a_driver() {
  setenv("WARMPOOL_DRIVER", "/dev/null/libcuda.so.1", 1);
  Pool pool;
  REQUIRE(pool.allocate(kMiB, std::nothrow) == nullptr);
  REQUIRE(try_to_allocate() == kInsufficientDriver);
  REQUIRE(pool.trim() == 0 && pool.stats().reserved_bytes == 0 && !pool.owns(&pool));
}

TEST_F(ProcessDeathTest, AMissingDriverIsAnErrorThatSaysWhatToInstall) {
  EXPECT_CLEAN_EXIT(start_without_a_driver, "install NVIDIA's driver");
}

void start_with_an_old_driver() {
  sim::restart({.driver_version = 11080});
  REQUIRE(try_to_allocate() == kInsufficientDriver);
  sim::restart({.driver_version = 12000});
  REQUIRE(try_to_allocate() == 0);
}

TEST_F(ProcessDeathTest, ADriverThatIsTooOldIsNamedAndTheOldestSupportedOneWorks) {
  EXPECT_CLEAN_EXIT(start_with_an_old_driver, "serves CUDA 11.8, and 12.0 is needed");
}

void start_with_a_failing_driver() {
  sim::fail("cuInit", CUDA_ERROR_NO_DEVICE);
  REQUIRE(try_to_allocate() == CUDA_ERROR_NO_DEVICE);
  REQUIRE(try_to_allocate() == 0);
}

TEST_F(ProcessDeathTest, AFailedStartIsTriedAgainByTheNextCall) {
  EXPECT_CLEAN_EXIT(start_with_a_failing_driver, "cannot start CUDA");
}

void start_with_a_bad_variable() {
  setenv("WARMPOOL_LIMIT", "lots", 1);
  REQUIRE(try_to_allocate() == 1);
  unsetenv("WARMPOOL_LIMIT");
  REQUIRE(try_to_allocate() == 0);
}

TEST_F(ProcessDeathTest, ABadVariableFailsCallsUntilItIsCorrected) {
  EXPECT_CLEAN_EXIT(start_with_a_bad_variable, "for WARMPOOL_LIMIT");
}

void start_with_a_misspelt_variable() {
  setenv("WARMPOOL_LIMT", "1GiB", 1);
  REQUIRE(try_to_allocate() == 0);
}

TEST_F(ProcessDeathTest, AMisspeltVariableIsWarnedOf) {
  EXPECT_CLEAN_EXIT(start_with_a_misspelt_variable, "WARMPOOL_LIMT");
}

// What a program may still hold when it exits or forks.
struct Belongings {
  void acquire() {
    pool.emplace();
    attachment = pool->attach(nullptr);
    own = Buffer<char>(kMiB, *attachment);
    shared = Buffer<char>(kMiB, nullptr);
    REQUIRE(warmpool_malloc(&plain, kMiB) == 0);
    REQUIRE(warmpool_malloc_async(&ordered, kMiB, nullptr) == 0);
  }
  ~Belongings() {
    REQUIRE(warmpool_free(plain) == 0 && warmpool_free_async(ordered, nullptr) == 0);
  }

  std::optional<Pool> pool;
  std::optional<Attachment> attachment;
  Buffer<char> own;
  Buffer<char> shared;
  void* plain = nullptr;
  void* ordered = nullptr;
};

// Exit handlers and static destructors run in the reverse order of their registration.
void free_after_the_drivers_shutdown() {
  std::atexit([] { REQUIRE(try_to_allocate() == kUnloading); });
  static Belongings belongings;
  std::atexit(sim::shut_down);
  belongings.acquire();
}

TEST_F(ProcessDeathTest, StaticDestructorsMayFreeAfterTheDriverHasShutDown) {
  EXPECT_CLEAN_EXIT(free_after_the_drivers_shutdown, "the process is exiting");
}

void free_after_a_static_pools_destruction() {
  REQUIRE(try_to_allocate() == 0);
  static Buffer<char> buffer;
  static Pool pool;
  buffer = Buffer<char>(kMiB, nullptr, pool);
}

TEST_F(ProcessDeathTest, AStaticBufferMayOutliveAStaticPool) {
  EXPECT_CLEAN_EXIT(free_after_a_static_pools_destruction, "");
}

void free_from_thread_local_destructors() {
  const auto keep = [] {
    thread_local Belongings belongings;
    belongings.acquire();
  };
  std::thread(keep).join();
  REQUIRE(default_pool().stats().live_blocks == 0);
  keep();
}

TEST_F(ProcessDeathTest, ThreadLocalDestructorsMayFree) {
  EXPECT_CLEAN_EXIT(free_from_thread_local_destructors, "");
}

void exit_while_releasing_in_the_background() {
  setenv("WARMPOOL_IDLE_RELEASE", "1ms", 1);
  // Slow, so that a background thread that was still running would be caught.
  std::atexit([] {
    sim::shut_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  });
  REQUIRE(try_to_allocate() == 0);
}

TEST_F(ProcessDeathTest, TheBackgroundThreadStopsBeforeTheDriverShutsDown) {
  EXPECT_CLEAN_EXIT(exit_while_releasing_in_the_background, "");
}

void leak_one_block_and_free_others_late() {
  setenv("WARMPOOL_CHECK", "on", 1);
  static Belongings belongings;
  belongings.acquire();
  REQUIRE(default_pool().allocate(1234) != nullptr);
}

TEST_F(ProcessDeathTest, CheckListsLeaksAfterStaticDestructorsHaveFreed) {
  EXPECT_CLEAN_EXIT(leak_one_block_and_free_others_late, "1 block leaked at exit");
}

template <typename Body>
void in_a_child(Body body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    body();
    std::_Exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void free_in_a_child() {
  std::optional<Belongings> belongings(std::in_place);
  belongings->acquire();
  in_a_child([&] {
    REQUIRE(try_to_allocate() == kInitializationError);
    std::fputs(warmpool_last_error(), stderr);
    belongings.reset();
    REQUIRE(warmpool_trim() == 0);
    std::exit(0);
  });
  REQUIRE(warmpool_owns(belongings->plain) == 1 && try_to_allocate() == 0);
}

TEST_F(ProcessDeathTest, AForkedChildMayFreeWhatItInheritedButNotAllocate) {
  EXPECT_CLEAN_EXIT(free_in_a_child, "fork before the first CUDA call");
}

void fork_while_another_thread_holds_locks() {
  Belongings belongings;
  belongings.acquire();
  // Growth holds the growth mutex, and a fence holds its stream's lock.
  for (const char* call : {"cuMemCreate", "cuEventRecord"}) {
    std::atomic<bool> inside = false;
    std::atomic<bool> forked = false;
    sim::on_call(call, [&] {
      inside = true;
      REQUIRE(eventually([&] { return forked.load(); }));
    });
    std::thread busy([] { const Buffer<char> buffer(64 * kMiB, nullptr); });
    REQUIRE(eventually([&] { return inside.load(); }));
    in_a_child([&] {
      void* block = nullptr;
      REQUIRE(warmpool_malloc_async(&block, 128 * kMiB, nullptr) == kInitializationError);
      REQUIRE(warmpool_free_async(belongings.ordered, nullptr) == 0);
      REQUIRE(warmpool_free(belongings.plain) == 0 && warmpool_trim() == 0);
    });
    forked = true;
    busy.join();
    sim::on_call(call, {});
  }
  REQUIRE(try_to_allocate() == 0);
}

TEST_F(ProcessDeathTest, AForkWhileAnotherThreadIsInThePoolHangsNeitherProcess) {
  EXPECT_CLEAN_EXIT(fork_while_another_thread_holds_locks, "");
}

void fork_before_the_first_call() {
  Pool pool;
  in_a_child([&] { pool.deallocate(pool.allocate(kMiB)); });
  pool.deallocate(pool.allocate(kMiB));
}

TEST_F(ProcessDeathTest, AChildForkedBeforeTheFirstCallCanUseThePool) {
  EXPECT_CLEAN_EXIT(fork_before_the_first_call, "");
}

}  // namespace
}  // namespace warmpool
