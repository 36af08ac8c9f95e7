#include "warm/warmer.hpp"

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/paths.hpp"
#include "base/printable.hpp"
#include "base/process/at_exit.hpp"
#include "base/process/threads.hpp"
#include "base/text.hpp"
#include "settings/values.hpp"

namespace warmpool {
namespace {

using Clock = std::chrono::steady_clock;
using detail::KindPool;

// Events for streams that the pool has not met yet.
constexpr std::size_t kSpareEvents = 4 * FenceQueue::kMostFences;

// The error's text without its "warmpool: " prefix, for a message that has the prefix already.
std::string_view reason_of(const std::exception& error) {
  constexpr std::string_view kName = "warmpool: ";
  const std::string_view what = error.what();
  return what.starts_with(kName) ? what.substr(kName.size()) : what;
}

Bytes bytes_of(const Profile& profile) {
  Bytes sum = 0;
  for (const Needs& needs : profile.needs) sum += needs.bytes;
  return sum;
}

Bytes bytes_in(const std::string& path) {
  try {
    return bytes_of(read_profile(path));
  } catch (const Error&) {
    return 0;
  }
}

void reserve_free(KindPool& pool, Bytes bytes, const std::vector<Blocks>& blocks) {
  Arena& arena = pool.arenas().open();
  arena.reserver.reserve_free(*KindPool::streamless_lane(arena), bytes, blocks);
}

void warn_if_a_size_is_ignored(KindPool& pool) {
  const auto& traits = pool.arenas().open().backing().traits;
  if (traits.fit != Fit::whole || !traits.keeps_blocks) return;
  log::write(LogLevel::warn,
             "the whole backing cannot warm up by a size, since its blocks are never split\n"
             "  list the blocks in WarmUp::device_blocks, or give WARMPOOL_WARM_UP a profile, "
             "which WARMPOOL_SAVE_PROFILE writes");
}

void reserve_as_before(KindPool& pool, const Needs& needs) {
  if (needs.bytes == 0) return;
  Arena& arena = pool.arenas().open();
  arena.events().reserve(needs.events);
  try {
    arena.reserver.reserve_as_before(*KindPool::streamless_lane(arena), needs);
  } catch (const OutOfMemory& error) {
    log::write(LogLevel::warn,
               formatted("the profile asks for more than there is: {}", reason_of(error)));
  }
}

void load(const std::vector<Kernel>& kernels) {
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const int code = kernels[i].load != nullptr ? kernels[i].load(kernels[i].function) : 1;
    if (code == 0) continue;
    fail(static_cast<Code>(code),
         formatted("cannot load kernel {} of the warm-up: CUDA error {}\n  name a __global__ "
                   "function that was compiled for this device",
                   i + 1, code));
  }
}

}  // namespace

class Warmer::Steps {
 public:
  template <typename Step>
  void run(const char* name, Step step) {
    if (process::cuda_is_gone()) process::throw_cuda_is_gone();
    const Clock::time_point begin = Clock::now();
    step();
    report.steps.push_back({name, Clock::now() - begin});
  }

  WarmUpReport report;
};

Warmer::Warmer(Device& device, detail::KindPools& pools, Stager& stager)
    : device_(device),
      pools_(pools),
      stager_(stager),
      streams_(device, pools[kDeviceRow].arenas()),
      size_to_reserve_(settings::size_with_unit(device.settings.warm_up)),
      profile_to_follow_(size_to_reserve_ ? "" : paths::absolute(device.settings.warm_up)),
      profile_to_save_(paths::absolute(device.settings.save_profile)) {
  if (!device.settings.warm_up.empty()) {
    for (KindPool& pool : pools) pool.before_growth = [this] { run_once_from_settings(); };
  }
  if (!profile_to_save_.empty()) at_exit::add(this, [this] { save_at_end(); });
}

WarmUpReport Warmer::run(const WarmUp& plan) {
  if (plan.streams > Profile::kMostStreams)
    streams_.at(plan.streams - 1);  // Refused before any work.
  const Clock::time_point begin = Clock::now();
  Steps steps;
  run_steps(plan, steps);
  for (KindPool& pool : pools_) {
    pool.visit_arenas([](Arenas& each) {
      if (Arena* arena = each.latest()) arena->reserver.end_warm_up();
    });
  }
  steps.report.total = Clock::now() - begin;
  return std::move(steps.report);
}

void Warmer::run_steps(const WarmUp& plan, Steps& steps) {
  // `followed_` is set first, or an allocation in the dummy frame would start a warm-up of its own.
  const bool first = !followed_.exchange(true);
  const std::string& profile = plan.profile.empty() && first ? profile_to_follow_ : plan.profile;
  bool profiled_copies = false;

  Arena* arena = nullptr;
  steps.run("context", [&] { arena = &pools_[kDeviceRow].arenas().open(); });
  if (plan.streams != 0) steps.run("streams", [&] { streams_.at(plan.streams - 1); });
  if (plan.device_bytes != 0 || !plan.device_blocks.empty()) {
    if (plan.device_bytes != 0) warn_if_a_size_is_ignored(pools_[kDeviceRow]);
    steps.run("device memory",
              [&] { reserve_free(pools_[kDeviceRow], plan.device_bytes, plan.device_blocks); });
  }
  if (first && size_to_reserve_) {
    steps.run("device memory", [&] { reserve_from_settings(*size_to_reserve_); });
  }
  if (plan.pinned_bytes != 0 || !plan.pinned_blocks.empty()) {
    steps.run("pinned memory",
              [&] { reserve_free(pools_[kPinnedRow], plan.pinned_bytes, plan.pinned_blocks); });
  }
  if (!plan.managed_blocks.empty()) {
    steps.run("managed memory", [&] { reserve_free(pools_[kManagedRow], 0, plan.managed_blocks); });
  }
  if (!profile.empty()) {
    steps.run("profile", [&] {
      steps.report.used_profile = follow_profile(paths::expand(profile), profiled_copies);
    });
  }
  steps.run("events", [&] {
    for (const auto& [pool, each] : open_arenas()) each->events().reserve(kSpareEvents);
  });
  if (plan.copies || profiled_copies) {
    // A profile's pinned bytes include the staging; adding it again would grow them with each run.
    steps.run("copies", [&] { stager_.warm_up(!profiled_copies); });
  }
  if (!plan.kernels.empty()) {
    steps.run("kernels", [&] {
      const driver::Scope scope(arena->context().handle);
      load(plan.kernels);
    });
  }
  if (plan.dummy_frame) {
    steps.run("dummy frame", [&] {
      {
        const driver::Scope scope(arena->context().handle);
        plan.dummy_frame();
      }
      for (const auto& [pool, each] : open_arenas()) each->reserver.keep_all_warm();
    });
  }
  steps.run("thread", [&] { prepare_thread(std::nullopt); });
}

std::future<WarmUpReport> Warmer::run_in_background(WarmUp plan) {
  device_.ordinal();  // The calling thread's device counts, not the new thread's.
  // The ticket counts the task for as long as it exists, even if its thread never starts.
  const auto ticket = [this] {
    const std::lock_guard lock(mutex_);
    ++in_background_;
    return std::shared_ptr<void>(nullptr, [this](void* /*none*/) {
      const std::lock_guard ending(mutex_);
      --in_background_;
      ended_.notify_all();
    });
  };
  return std::async(std::launch::async, [this, plan = std::move(plan), held = ticket()]() mutable {
    const std::shared_ptr<void> until_the_end = std::move(held);
    const process::BackgroundWork work;
    return run(plan);
  });
}

void Warmer::run_once_from_settings() noexcept {
  if (followed_.load(std::memory_order_relaxed) || followed_.exchange(true)) return;
  try {
    WarmUp plan;
    plan.profile = profile_to_follow_;
    if (size_to_reserve_) reserve_from_settings(*size_to_reserve_);
    run(plan);
  } catch (...) {
    log::write_current_exception(LogLevel::info);  // The allocation will meet the same failure.
  }
}

// As with a profile, a warm-up that cannot be made does not stop the program.
void Warmer::reserve_from_settings(Bytes bytes) {
  warn_if_a_size_is_ignored(pools_[kDeviceRow]);
  try {
    reserve_free(pools_[kDeviceRow], bytes, {});
  } catch (const OutOfMemory& error) {
    log::write(LogLevel::warn,
               formatted("WARMPOOL_WARM_UP asks for more than there is: {}", reason_of(error)));
  }
}

void Warmer::prepare_thread(std::optional<Stream> stream) {
  std::vector<Stream> streams = streams_.all();
  if (stream) streams.push_back(*stream);
  for (const auto& [pool, arena] : open_arenas()) {
    for (const Stream each : streams) pool->prepare_thread(*arena, each);
    pool->prepare_thread(*arena, std::nullopt);
  }
}

bool Warmer::follow_profile(const std::string& path, bool& copies) {
  const Arena& arena = pools_[kDeviceRow].arenas().open();
  Profile profile;
  try {
    profile = read_profile(path);
  } catch (const Error& error) {
    log::write(LogLevel::warn, std::string(reason_of(error)) + "\n  starting cold");
    return false;
  }
  // Drivers differ a little in how much of a device they report.
  const Bytes size = arena.context().device_bytes;
  if (profile.device_name != arena.device_name() ||
      std::max(profile.device_bytes, size) - std::min(profile.device_bytes, size) > size / 20) {
    log::write(
        LogLevel::warn,
        formatted("the profile {} is from another device: {} with {}, not {} with {}\n  "
                  "starting cold",
                  printable(path), excerpt(profile.device_name), to_text(profile.device_bytes),
                  excerpt(arena.device_name()), to_text(size)));
    return false;
  }
  if (const Needs& needs = profile.needs[kDeviceRow];
      arena.backing().traits.fit == Fit::whole && needs.bytes != 0 && needs.blocks.empty()) {
    log::write(LogLevel::warn, formatted("the profile {} lists no blocks, which the whole backing "
                                         "needs\n  save one with that backing",
                                         printable(path)));
  }
  if (profile.streams != 0) streams_.at(profile.streams - 1);
  for (KindPool& pool : pools_) reserve_as_before(pool, profile.needs[row_of(pool.traits())]);
  copies |= profile.copies;
  return true;
}

std::vector<std::pair<KindPool*, Arena*>> Warmer::open_arenas() {
  std::vector<std::pair<KindPool*, Arena*>> open;
  for (KindPool& pool : pools_) {
    if (Arena* arena = pool.arenas().living()) open.emplace_back(&pool, arena);
  }
  return open;
}

std::optional<Profile> Warmer::profile() {
  Profile profile;
  for (KindPool& pool : pools_) {
    if (pool.traits().internal) continue;
    const std::shared_ptr<Arena> arena = pool.arenas().last_opened();
    if (!arena) continue;
    profile.needs[row_of(pool.traits())] = arena->reserver.needs();
    profile.device_name = arena->device_name();
    profile.device_bytes = arena->context().device_bytes;
  }
  profile.streams = streams_.most();
  profile.copies = stager_.was_needed();
  return profile.device_bytes != 0 ? std::optional(profile) : std::nullopt;
}

void Warmer::save_profile(const std::string& path) {
  if (process::forked()) process::throw_cuda_is_gone();
  const std::optional<Profile> needed = profile();
  if (!needed) {
    fail(Code::invalid_value,
         "cannot save the profile " + printable(path) + ": the pool has not been used");
  }
  write_profile(paths::expand(path), *needed);
}

void Warmer::save_at_end() noexcept {
  if (profile_to_save_.empty() || process::forked() || saved_.exchange(true)) return;
  try {
    const std::lock_guard lock(saving_);
    // A process that never used the pool leaves an earlier run's file alone.
    if (const std::optional<Profile> needed = profile())
      write_profile(paths::expand(profile_to_save_), *needed);
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
}

// Never saves less than the file has: this run or another may be about to warm up from the file.
void Warmer::save_if_grown() noexcept {
  if (profile_to_save_.empty()) return;
  try {
    const std::lock_guard lock(saving_);
    const std::optional<Profile> needed = saved_ ? std::nullopt : profile();
    if (!needed) return;
    const std::string path = paths::expand(profile_to_save_);
    if (!bytes_in_file_) bytes_in_file_ = bytes_in(path);
    if (bytes_of(*needed) <= *bytes_in_file_) return;
    bytes_in_file_ = bytes_of(*needed);
    write_profile(path, *needed);
  } catch (...) {
    log::write_current_exception(LogLevel::info);  // The save at the end will warn.
  }
}

void Warmer::close() noexcept {
  if (process::forked()) return;
  {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return in_background_ == 0; });
  }
  // Once the exit has begun, the call that was given to `at_exit` saves the profile.
  if (!profile_to_save_.empty() && !process::cuda_is_gone()) {
    at_exit::remove(this);
    save_at_end();
  }
  streams_.close();
}

}  // namespace warmpool
