#include "soak/round.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>

#include "api/local_pool.hpp"
#include "soak/simulated_rig.hpp"
#include "soak/workload.hpp"

namespace warmpool::soak {
namespace {

constexpr unsigned kGenerations = 4;

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  unsigned below(unsigned bound) { return static_cast<unsigned>(random_() % bound); }
  bool one_in(unsigned count) { return below(count) == 0; }

 private:
  std::mt19937_64 random_;
};

// A step that is always there can hide a fault: one wait for the device finishes every free. So
// each round leaves some steps out, and makes others common.
Weights choose_weights(Dice& dice) {
  Weights weights;
  const bool calm = dice.one_in(4);  // Streams then earn leases, and the caches fill.
  for (unsigned* weight :
       {&weights.allocate_oddly, &weights.allocate_pinned, &weights.upload, &weights.free_and_wait,
        &weights.free_with_recorded_use, &weights.move, &weights.send, &weights.replace_stream,
        &weights.toggle_attachment, &weights.synchronize, &weights.capture, &weights.trim,
        &weights.move_limit, &weights.check_stats}) {
    *weight *= std::array{0U, 0U, 1U, 1U, 1U, 4U}[dice.below(6)];
    if (calm) *weight /= 8;
  }
  if (dice.one_in(5)) std::swap(weights.free, weights.hand_off);
  weights.receive += weights.send;
  return weights;
}

Mix choose_mix(Dice& dice, unsigned steps) {
  Mix mix{choose_weights(dice)};
  mix.threads = dice.one_in(4) ? 1 : 2 + dice.below(5);
  mix.lives = dice.one_in(4) ? 12 : 1 + dice.below(2);
  mix.steps = 1 + steps / (kGenerations * mix.threads * mix.lives);
  mix.blocks_per_stream = std::array{2U, 6U, 6U, 24U}[dice.below(4)];
  mix.largest = kMiB << dice.below(5);
  mix.usual_sizes.resize(dice.one_in(2) ? 0 : 1 + dice.below(6));
  for (std::size_t& size : mix.usual_sizes) {
    size = 1 + (dice.below(static_cast<unsigned>(mix.largest)) >> dice.below(12));
  }
  if (dice.one_in(8)) mix.usual_sizes = {kMiB + mix.largest / 4};  // Frames.
  mix.shares_legacy_stream = dice.one_in(8);
  return mix;
}

// From half of what the threads hold on average, to several times that.
Bytes choose_capacity(Dice& dice, const Mix& mix) {
  Bytes mean = mix.largest / 15;
  for (const Bytes size : mix.usual_sizes) mean += size / mix.usual_sizes.size();
  const Bytes held = mean * mix.threads * mix.blocks_per_stream * 3;
  return round_up((held << dice.below(4)) / 2 + 4 * kMiB + mix.largest / 2, 8 * kMiB);
}

struct Plan {
  Plan(std::uint64_t seed, unsigned steps) : dice(seed), mix(choose_mix(dice, steps)) {
    conditions.seed = seed;
    conditions.polls_to_finish = 2U << dice.below(6);
    conditions.calls_per_failure = std::array{0U, 8U, 64U}[dice.below(3)];
    // Registered memory is touched, which takes most of a round's time.
    conditions.machine.host_register = dice.one_in(16);
    if (dice.one_in(8)) conditions.machine.device_bytes = choose_capacity(dice, mix) + 2 * kMiB;
    choose_settings();
    if (dice.one_in(6)) warm_up = {choose_capacity(dice, mix) / 2, 4 * kMiB};
    without_membarrier = dice.one_in(6);
  }

  void choose_settings() {
    settings.driver = "sim";
    settings.log_level = LogLevel::off;
    settings.publish = false;
    settings.snapshot_on_oom = "off";
    if (dice.one_in(3)) settings.backing = Backing::whole;
    if (dice.one_in(2)) settings.limit = choose_capacity(dice, mix);
    if (dice.one_in(2)) settings.pinned_limit = choose_capacity(dice, mix);
    settings.compact = dice.one_in(3);
    if (dice.one_in(2)) settings.page_size = 2 * kMiB << dice.below(2);
    if (dice.one_in(2)) settings.unfenced_budget = kMiB << dice.below(8);
    if (dice.one_in(8)) settings.thread_cache = 64 * kKiB;
    if (dice.one_in(8)) settings.idle_release = std::chrono::milliseconds(1);
    if (has_small_device() && dice.one_in(2)) settings.headroom = 4 * kMiB;
    settings.check = dice.one_in(32);
  }

  [[nodiscard]] bool has_small_device() const {
    return conditions.machine.device_bytes < 64 * kGiB;
  }
  [[nodiscard]] bool may_run_out() const {
    return settings.limit || settings.pinned_limit || has_small_device();
  }

  [[nodiscard]] std::string describe() const {
    std::string text = std::to_string(mix.threads) + " threads, device of " +
                       std::to_string(conditions.machine.device_bytes / kMiB) + " MiB, failures " +
                       (conditions.calls_per_failure != 0 ? "on" : "off");
    for (const char* name : {"backing", "limit", "pinned-limit", "compact", "page-size",
                             "unfenced-budget", "idle-release", "headroom", "check"}) {
      text += std::string(", ") + name + " " + settings.get(name);
    }
    return text;
  }

  Dice dice;
  Mix mix;
  SimulatedRig::Conditions conditions;
  Settings settings;
  std::optional<WarmUp> warm_up;
  bool without_membarrier = false;
};

// For the rest of the process, as on an old kernel, so that thread caches use their fallback. False
// if this kernel has no such filters.
bool hide_membarrier() {
  std::array<sock_filter, 4> code = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{code.size(), code.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

void verify_heaps(Pool& pool) {
  detail::KindPools& pools = detail::LocalPool::of(pool).pools;
  pools.halt();  // The background thread may not be in the pool.
  const auto end_halt = [](detail::KindPools* halted) { halted->end_halt(); };
  const std::unique_ptr<detail::KindPools, decltype(end_halt)> halted(&pools);
  for (detail::KindPool& kind : pools) {
    if (Arena* arena = kind.arenas().latest()) arena->tiers.verify();
  }
}

// A page whose release has failed is reserved but in no heap, until the next release tries again.
void verify_heaps_after_failures(Pool& pool) {
  try {
    verify_heaps(pool);
  } catch (const std::logic_error& error) {
    if (std::string(error.what()).find("add up") == std::string::npos) throw;
    pool.trim();
    verify_heaps(pool);
  }
}

void require_bounded(const Stats& stats, Bytes warm) {
  const Bytes bound = std::max(2 * stats.peak_live_bytes, warm) + 256 * kMiB;
  if (stats.peak_reserved_bytes <= bound) return;
  throw std::runtime_error("the pool has reserved " + std::to_string(stats.peak_reserved_bytes) +
                           " bytes, and its bound is " + std::to_string(bound));
}

void require_all_given_back(Pool& pool) {
  pool.trim();
  pool.trim_pinned();
  require(pool.stats().reserved_bytes == 0, "device memory is left after the last trim");
  require(pool.pinned_stats().reserved_bytes == 0, "pinned memory is left after the last trim");
  verify_heaps(pool);
}

void require_nothing_left_with_the_driver() {
  const sim::Resources left = sim::resources();
  require(left.device_bytes == 0 && left.pinned_bytes == 0, "the pool has left memory behind");
  require(left.reserved_bytes == 0 && left.mappings == 0, "the pool has left addresses behind");
  require(left.events == 0 && left.streams == 0, "the pool has left events or streams behind");
}

Counts run(const Plan& plan, std::uint64_t seed) {
  const bool hidden = plan.without_membarrier && hide_membarrier();
  SimulatedRig rig(plan.conditions);
  auto pool = std::make_unique<Pool>(0, plan.settings);
  const auto allocator = make_pool_allocator(rig, *pool, plan.settings, plan.may_run_out());
  try {
    if (plan.warm_up) pool->warm_up(*plan.warm_up);
  } catch (const OutOfMemory&) {
    if (!plan.may_run_out()) throw;
  }

  Workload workload(rig, *allocator, plan.mix, seed);
  for (unsigned generation = 0; generation < kGenerations; ++generation) {
    workload.run_generation();
    rig.check();
    rig.failures() == 0 ? verify_heaps(*pool) : verify_heaps_after_failures(*pool);
    allocator->check_stats();
    if (plan.mix.weights.capture == 0) {  // What graphs hold is an exception to the bound.
      require_bounded(pool->stats(), plan.warm_up ? plan.warm_up->device_bytes : 0);
      require_bounded(pool->pinned_stats(), 0);
    }
    require(pool->stats().live_blocks + pool->pinned_stats().live_blocks == workload.letters(),
            "the pool counts other live blocks than the threads have left");
  }
  workload.finish();
  const Stats stats = pool->stats();
  const Stats pinned = pool->pinned_stats();
  require_all_given_back(*pool);
  pool.reset();
  rig.check();
  require_nothing_left_with_the_driver();
  return {workload.operations,
          rig.failures(),
          workload.refusals,
          stats.thread_cache_hits,
          stats.stream_heap_hits,
          stats.fences + pinned.fences,
          stats.page_moves,
          stats.context_waits,
          stats.driver_frees,
          pinned.allocations,
          sim::calls("cuStreamCreate"),
          sim::calls("cuGraphLaunch"),
          hidden ? 1U : 0U};
}

}  // namespace

Counts run_round(std::uint64_t seed, unsigned steps) {
  const Plan plan(seed, steps);
  try {
    return run(plan, seed);
  } catch (const std::exception& error) {
    throw std::runtime_error(std::string(error.what()) + "\n  with " + plan.describe());
  }
}

}  // namespace warmpool::soak
