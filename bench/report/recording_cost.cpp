// Processor time that recording adds to a hit, on the simulated driver.
//   recording-cost FILE
// FILE gets the trace. Pools with and without it take turns, so that other load falls on both.
#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <vector>

#include "replay/gpu.hpp"
#include "warmpool/pool.hpp"

namespace {

constexpr int kTurns = 21;
constexpr int kPairs = 500'000;

double nanoseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

struct Case {
  const char* name;
  warmpool::Settings settings;
  std::vector<double> caller{};
  std::vector<double> process{};

  void take_turn(warmpool::Stream stream) {
    warmpool::Pool pool(0, settings);
    pool.deallocate(pool.allocate(4096, stream), stream);
    const double process_before = nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID);
    const double caller_before = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < kPairs; ++i) pool.deallocate(pool.allocate(4096, stream), stream);
    caller.push_back((nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - caller_before) / (2 * kPairs));
    process.push_back((nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID) - process_before) / (2 * kPairs));
  }
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: recording-cost FILE\n", stderr);
    return 2;
  }
  warmpool::Settings quiet;
  quiet.driver = "sim";
  quiet.publish = false;
  std::array cases = {Case{"neither", quiet}, Case{"recording", quiet}};
  cases[1].settings.record = argv[1];
  const warmpool::command::Gpu gpu(quiet, 0);
  const warmpool::command::GpuStream stream;
  for (int turn = 0; turn < kTurns; ++turn) {
    for (Case& each : cases) each.take_turn(stream.handle());
  }
  for (const Case& each : cases) {
    std::printf("%-10s %5.1f ns a call on its thread, %5.1f on all\n", each.name,
                median(each.caller), median(each.process));
  }
}
