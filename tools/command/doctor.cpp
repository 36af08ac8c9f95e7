#include "command/doctor.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <stdexcept>

#include "api/local_pool.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::command {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

struct Skipped {
  std::string reason;
};

void require(bool condition, const char* otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

bool holds(const void* block, std::size_t bytes, std::uint32_t word, const GpuStream& stream) {
  std::vector<std::uint32_t> copy(bytes / sizeof(word));
  stream.copy_to_host(copy.data(), block, bytes);
  stream.wait();
  return std::all_of(copy.begin(), copy.end(), [&](std::uint32_t seen) { return seen == word; });
}

std::string backing_reason_of(const Pool& pool) {
  return detail::LocalPool::of(pool).device_memory().arenas().open().backing_reason();
}

// All blocks are written before any is read, so that two that overlap show.
void check_round_trip(const Gpu& gpu, Settings settings, Backing backing) {
  constexpr std::array<std::size_t, 4> kSizes{100, 100, 64 << 10, 3 * kMiB};
  settings.backing = backing;
  const GpuStream stream;
  Pool pool(gpu.ordinal(), settings);
  if (pool.backing() != backing) throw Skipped{backing_reason_of(pool)};

  std::array<void*, kSizes.size()> blocks{};
  const auto value_of = [](std::size_t i) { return static_cast<std::uint32_t>(0xa0b0c0d0 + i); };
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = pool.allocate(kSizes[i], stream.handle());
    stream.fill(blocks[i], value_of(i), kSizes[i]);
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    require(holds(blocks[i], kSizes[i], value_of(i), stream), "a block lost what was written");
    pool.deallocate(blocks[i], stream.handle());
  }
  require(pool.stats().live_bytes == 0, "freed blocks still count as live");
}

void check_mapped(const Gpu& gpu, const Settings& settings) {
  check_round_trip(gpu, settings, Backing::mapped);
}

void check_whole(const Gpu& gpu, const Settings& settings) {
  check_round_trip(gpu, settings, Backing::whole);
}

void check_reuse(const Gpu& gpu, const Settings& settings) {
  constexpr std::size_t kBytes = 32 * kMiB;
  const GpuStream first;
  const GpuStream second;
  Pool pool(gpu.ordinal(), settings);
  {
    // The end of the attachment fences the free.
    const Attachment attached = pool.attach(first.handle());
    void* block = pool.allocate(kBytes, attached);
    first.fill(block, 1, kBytes);
    pool.deallocate(block, attached);
  }
  first.wait();

  const std::size_t reserved = pool.stats().reserved_bytes;
  void* block = pool.allocate(kBytes, second.handle());
  require(pool.stats().reserved_bytes <= reserved, "the pool grew, though freed memory was idle");
  second.fill(block, 2, kBytes);
  require(holds(block, kBytes, 2, second), "the reused block lost what was written");
  pool.deallocate(block, second.handle());
}

void check_trim(const Gpu& gpu, const Settings& settings) {
  constexpr std::size_t kBytes = 8 * kMiB;
  const GpuStream stream;
  Pool pool(gpu.ordinal(), settings);
  void* block = pool.allocate(kBytes, stream.handle());
  stream.fill(block, 1, kBytes);
  pool.deallocate(block, stream.handle());
  require(pool.trim() >= kBytes, "trim gave back less than was freed");
  require(pool.stats().reserved_bytes == 0, "memory is still reserved after trim");
}

// A free without a stream relies on cuMemFree waiting for the context. Drivers do, but their
// documentation only says that they may.
void check_context_wait(const Gpu& gpu, const Settings& settings) {
  // This work takes tens of milliseconds on the fastest GPUs, far longer than a free that does not
  // wait. On the simulated driver any work stays pending.
  const std::size_t bytes = gpu.simulated() ? kMiB : 128 * kMiB;
  const int fills = gpu.simulated() ? 1 : 512;
  const GpuStream stream;
  Pool pool(gpu.ordinal(), settings);
  void* scratch = pool.allocate(bytes);
  // The first such free has set-up to do, which could pass for a wait.
  pool.deallocate(pool.allocate(1));
  void* block = pool.allocate(1);

  for (int attempt = 0; attempt < 3; ++attempt) {
    for (int fill = 0; fill < fills; ++fill) stream.fill(scratch, 1, bytes);
    if (stream.is_idle()) continue;
    pool.deallocate(block);
    const bool waited = stream.is_idle();
    stream.wait();
    require(waited,
            "deallocate without a stream returned while the device was busy; on this driver, "
            "free blocks on a stream");
    return;
  }
  throw Skipped{"the device could not be kept busy; is CUDA_LAUNCH_BLOCKING set?"};
}

Check run(const char* name, void (*check)(const Gpu&, const Settings&), const Gpu& gpu,
          const Settings& settings) {
  try {
    check(gpu, settings);
    return {name, Check::Result::passed, ""};
  } catch (const Skipped& skipped) {
    return {name, Check::Result::skipped, skipped.reason};
  } catch (const std::exception& error) {
    return {name, Check::Result::failed, error.what()};
  }
}

}  // namespace

bool DoctorReport::ok() const {
  return std::none_of(checks.begin(), checks.end(),
                      [](const Check& check) { return check.result == Check::Result::failed; });
}

DoctorReport examine(const Gpu& gpu, const Settings& settings) {
  DoctorReport report;
  report.simulated = gpu.simulated();
  report.driver_version = gpu.driver_version();
  report.devices = gpu.all_devices();
  report.tested_device = gpu.ordinal();
  report.settings = settings;

  // The checks must not touch the files that the settings name for the user's program, nor fail
  // under a limit that was chosen for it.
  Settings own = settings;
  own.warm_up = own.save_profile = own.record = own.snapshot_at_exit = "";
  own.snapshot_on_oom = "off";
  {
    const Pool pool(gpu.ordinal(), own);
    report.backing = pool.backing();
    report.backing_reason = backing_reason_of(pool);
  }
  own.limit.reset();
  report.checks = {
      run("mapped backing", check_mapped, gpu, own), run("whole backing", check_whole, gpu, own),
      run("reuse across streams", check_reuse, gpu, own), run("trim", check_trim, gpu, own),
      run("context-wide wait", check_context_wait, gpu, own)};
  return report;
}

}  // namespace warmpool::command
