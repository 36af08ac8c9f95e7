#include "soak/endurance.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "soak/watchdog.hpp"

namespace warmpool::soak {
namespace {

using Clock = std::chrono::steady_clock;

// Less than the 16 threads would like to hold.
constexpr std::size_t kLimit = 160 * kMebibyte;
constexpr std::size_t kPinnedLimit = 48 * kMebibyte;
constexpr std::size_t kMostGrowth = 16 * kMebibyte;
// In a shorter run the driver's own tables are still filling.
constexpr std::chrono::seconds kLongEnoughToJudge{30};
constexpr std::size_t kFewestSamples = 12;
constexpr std::chrono::seconds kPatience{10};

std::size_t resident_bytes() {
  malloc_trim(0);  // What each ended thread's malloc arena keeps is no leak.
  std::size_t total = 0;
  std::size_t resident = 0;
  if (!(std::ifstream("/proc/self/statm") >> total >> resident)) {
    throw std::runtime_error("cannot read /proc/self/statm");
  }
  return resident * static_cast<std::size_t>(getpagesize());
}

std::int64_t median_of_quarter(const std::vector<std::size_t>& samples, std::size_t quarter) {
  std::vector<std::size_t> part(samples.data() + samples.size() * quarter / 4,
                                samples.data() + samples.size() * (quarter + 1) / 4);
  std::ranges::sort(part);
  return part.empty() ? 0 : static_cast<std::int64_t>(part[part.size() / 2]);
}

// The first quarter is for caches to fill in. Medians ignore what lasts only a moment.
void require_flat(const std::string& what, const std::vector<std::size_t>& samples,
                  std::size_t allowed) {
  const std::int64_t growth = median_of_quarter(samples, 3) - median_of_quarter(samples, 1);
  std::cout << what << ": " << samples.back() / kMebibyte << " MiB at the end, and it grew by "
            << growth / 1024 << " KiB of " << allowed / 1024 << " allowed" << std::endl;
  if (growth > static_cast<std::int64_t>(allowed)) throw std::runtime_error(what + " is not flat");
}

Settings tight_settings() {
  Settings settings = Settings::from_environment();
  if (!settings.limit) settings.limit = kLimit;
  if (!settings.pinned_limit) settings.pinned_limit = kPinnedLimit;
  settings.snapshot_on_oom = "off";
  return settings;
}

}  // namespace

Endurance::Endurance(Options& options)
    : duration_(options.number("--seconds", 3)),
      seed_(options.number("--seed", 1)),
      plain_(options.flag("--plain")) {
  mix_.threads = static_cast<unsigned>(options.number("--threads", 16));
  mix_.steps = static_cast<unsigned>(options.number("--steps", 600));
  mix_.in_turn = options.flag("--in-turn");
  mix_.blocks_per_stream = 4;
  mix_.usual_sizes = {512, 4096, 4096, 100'000, kMebibyte, 3 * kMebibyte};
  options.require_no_more();
}

void Endurance::run(Rig& rig) const {
  std::cout << mix_.threads << " threads for " << duration_.count() << " s on " << rig.name()
            << (plain_ ? ", with CUDA's own calls" : ", with a pool") << ", seed " << seed_
            << std::endl;
  if (plain_) return run(rig, *make_plain_allocator(rig));

  const Settings settings = tight_settings();
  Pool pool(0, settings);
  run(rig, *make_pool_allocator(rig, pool, settings, true));
  const Stats stats = pool.stats();
  std::cout << stats.thread_cache_hits << " thread cache hits, " << stats.fences << " fences, "
            << stats.page_moves << " page moves, " << stats.context_waits << " context waits\n";
  if (stats.live_blocks + pool.pinned_stats().live_blocks != 0) {
    throw std::runtime_error("the pool counts live blocks after the last free");
  }
}

void Endurance::run(Rig& rig, Allocator& allocator) const {
  Workload workload(rig, allocator, mix_, seed_);
  const std::jthread watchdog = watch(workload.operations, kPatience);
  std::vector<std::size_t> host;
  std::vector<std::size_t> device;
  bool of_whole_device = false;
  for (const auto end = Clock::now() + duration_; Clock::now() < end;) {
    workload.run_generation();
    workload.empty_mailbox();  // So that each sample finds the same: nothing live.
    rig.check();
    allocator.check_stats();
    for (const bool pinned : {false, true}) allocator.trim(0, pinned);
    const Rig::DeviceUse use = rig.device_use();
    of_whole_device |= use.of_whole_device;
    device.push_back(use.bytes);
    host.push_back(resident_bytes());
  }
  workload.finish();
  rig.check();
  std::cout << workload.operations << " operations, " << workload.refusals << " refusals, "
            << host.size() * mix_.threads * mix_.lives << " threads in all; no wrong word"
            << std::endl;

  if (duration_ < kLongEnoughToJudge) {
    std::cout << "too short to judge whether memory is flat\n";
    return;
  }
  if (host.size() < kFewestSamples) throw std::runtime_error("too few samples; lower --steps");
  // The preload's cache cannot be trimmed from here, and a second soak may share the device.
  require_flat("host memory", host, kMostGrowth + (plain_ ? kPinnedLimit / 2 : 0));
  require_flat(of_whole_device ? "device memory of all processes" : "device memory", device,
               kMostGrowth + (plain_ || of_whole_device ? kLimit / 2 : 0));
}

}  // namespace warmpool::soak
