// What needs a process of its own: variables, forks and the exit.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "fixture.hpp"

namespace warmpool::sim {
namespace {

using testing::ExitedWithCode;

class ProcessDeathTest : public Simulated {
 protected:
  // This style starts a new process, in which the driver has not been used.
  void SetUp() override { testing::GTEST_FLAG(death_test_style) = "threadsafe"; }

  [[noreturn]] static void describe_machine(const char* visible) {
    setenv("WARMPOOL_SIM_DEVICES", "4", 1);
    setenv("WARMPOOL_SIM_DEVICE_BYTES", "4M", 1);
    setenv("WARMPOOL_SIM_DRIVER_VERSION", "12020", 1);
    int version = 0;
    cuDriverGetVersion(&version);
    setenv("CUDA_VISIBLE_DEVICES", visible, 1);
    const CUresult result = cuInit(0);
    int count = 0;
    std::size_t bytes = 0;
    std::array<char, 64> name{};
    cuDeviceGetCount(&count);
    cuDeviceTotalMem(&bytes, 0);
    cuDeviceGetName(name.data(), name.size(), 0);
    std::fprintf(stderr, "%d: %d of %zu, first %s\n", version, count, bytes, name.data());
    std::_Exit(result);
  }

  [[noreturn]] static void exit_after_a_violation() {
    boot({});
    touch(nullptr, 4096);
    std::exit(0);
  }

  [[noreturn]] static void call_after_shutdown() {
    boot({});
    shut_down();
    const CUresult result = cuCtxSynchronize();
    std::_Exit(take_violations().size() == 1 ? result : 0);
  }

  [[noreturn]] static void call_in_a_child() {
    boot({});
    if (fork() == 0) std::_Exit(cuCtxSynchronize());
    int status = 0;
    wait(&status);
    std::_Exit(cuCtxSynchronize() == CUDA_SUCCESS ? WEXITSTATUS(status) : 0);
  }
};

TEST_F(ProcessDeathTest, VariablesDescribeTheMachineAndVisibilityIsReadAtInit) {
  EXPECT_EXIT(describe_machine("3,1,9,0"), ExitedWithCode(0),
              "12020: 2 of 4194304, first Simulated GPU 3");
  EXPECT_EXIT(describe_machine(""), ExitedWithCode(CUDA_ERROR_NO_DEVICE), "");
}

TEST_F(ProcessDeathTest, ViolationsThatWereNotTakenArePrintedAtExit) {
  EXPECT_EXIT(exit_after_a_violation(), ExitedWithCode(0), "violation: use: .* not mapped");
}

TEST_F(ProcessDeathTest, ACallAfterTheShutdownFailsAndIsPrintedAtOnce) {
  EXPECT_EXIT(call_after_shutdown(), ExitedWithCode(CUDA_ERROR_DEINITIALIZED),
              "cuCtxSynchronize was called after the driver's shutdown");
}

TEST_F(ProcessDeathTest, ACallInAForkedChildFailsAndIsPrintedAtOnce) {
  EXPECT_EXIT(call_in_a_child(), ExitedWithCode(CUDA_ERROR_NOT_INITIALIZED),
              "cuCtxSynchronize was called in a forked child");
}

}  // namespace
}  // namespace warmpool::sim
