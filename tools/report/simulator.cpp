#include "report/simulator.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "api/local_pool.hpp"
#include "record/trace/recorder.hpp"
#include "replay/replayer.hpp"
#include "term/progress.hpp"

namespace warmpool::report {
namespace {

constexpr Bytes kLargestDevice = 2048 * kGiB;
constexpr std::uint32_t kEventsAhead = 8;

}  // namespace

Bytes device_for(Bytes live) {
  if (live <= kUsualDevice / 2) return kUsualDevice;
  return round_up(2 * std::min(live, kLargestDevice / 2), kGiB);
}

Settings Simulator::settings() {
  Settings settings;
  settings.driver = "sim";
  settings.publish = false;
  settings.snapshot_on_oom = "off";
  settings.log_level = LogLevel::off;
  if (!gpu_) {
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("WARMPOOL_SIM_DEVICES");
    unsetenv("WARMPOOL_SIM_DRIVER_VERSION");
    setenv("WARMPOOL_SIM_DEVICE_BYTES", std::to_string(device_bytes_).c_str(), 1);
    gpu_.emplace(settings, 0);
  }
  return settings;
}

std::uint64_t model_layout(PoolRun& run, Simulator& simulator) {
  std::uint64_t unplaced = 0;
  std::vector<PoolRun::Reservation> reservations;
  {
    command::Replayer replayer(run.recording(), 0, simulator.settings());
    detail::LocalPool::of(replayer.pool()).device_memory().arenas().open().journal().open(0);
    std::uint32_t position = 0;
    const recorder::RangeListener listener([&](const recorder::Event& change) {
      // Memory is reserved before the allocation that needs it, and released after the last free.
      const std::uint32_t before = run[position].op == Op::free ? position + 1 : position;
      reservations.push_back({before, {Address{change.address}, change.bytes}, change.op});
    });
    command::Progress progress("modelling the pool");
    for (; position < run.size(); ++position) {
      if (position % 4096 == 0) progress.show(static_cast<double>(position) / run.size());
      const RecordedEvent& ahead = run[std::min(position + kEventsAhead, run.size() - 1)];
      if (ahead.op == Op::free) replayer.prefetch(ahead);
      const RecordedEvent& event = run[position];
      if (event.op == Op::free) {
        replayer.free(event);
      } else if (event.op != Op::allocate) {
        continue;
      } else if (!replayer.allocate(event)) {
        ++unplaced;
      }
      run.place(position, number(address_of(replayer.pointer_of(event))));
    }
  }
  run.add_reservations(reservations);
  return unplaced;
}

}  // namespace warmpool::report
