#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "warmpool/export.h"

namespace warmpool {

/// A number of bytes, or a share of the device's memory.
class Amount {
 public:
  constexpr Amount(std::size_t bytes) noexcept  // NOLINT(google-explicit-constructor)
      : bytes_(bytes) {}

  /// `Amount::share(0.25)` is a quarter of the device.
  static constexpr Amount share(double fraction) noexcept { return {0, fraction}; }

  /// The share, or nothing if this is a number of bytes.
  [[nodiscard]] constexpr std::optional<double> as_share() const noexcept { return share_; }

  /// The bytes that this stands for on a device of the given size.
  [[nodiscard]] constexpr std::size_t bytes_of(std::size_t device_bytes) const noexcept {
    return share_ ? static_cast<std::size_t>(*share_ * static_cast<double>(device_bytes)) : bytes_;
  }

 private:
  constexpr Amount(std::size_t bytes, double fraction) noexcept : bytes_(bytes), share_(fraction) {}

  std::size_t bytes_;
  std::optional<double> share_;
};

/// Where a pool's memory comes from.
enum class Backing {
  mapped,  ///< Reserved addresses, backed page by page. Falls back to `whole` where unsupported.
  whole,   ///< Each block is its own driver allocation, never split.
  /// `mapped`, unless something in the process or the machine needs `whole`; see docs/sharing.md.
  automatic,
};

/// What cudaFree and cudaFreeHost do under the preload.
enum class FreeMode {
  wait,      ///< They wait for the device, as without the preload.
  deferred,  ///< They return at once, and the block is reused when the device has caught up.
};

enum class LogLevel { off, error, warn, info, debug };

/// Each setting has one name: the field `thread_cache` is the flag `--thread-cache` and the
/// variable `WARMPOOL_THREAD_CACHE`. docs/settings.md describes them.
struct WARMPOOL_API Settings {
  Backing backing = Backing::automatic;
  /// The most that the pool may reserve.
  std::optional<Amount> limit;
  /// The pool does not grow into this much of the device, and gives free memory back to keep it
  /// free for others.
  Amount headroom = 0;
  /// Finished memory that has been unused for this long goes back to the driver.
  std::optional<std::chrono::milliseconds> idle_release;
  /// Moves idle pages rather than grow past about 1.02 times the peak of live bytes.
  bool compact = false;
  /// For compute-sanitizer: exact, uncached blocks, poisoned when freed. Lists leaks at exit.
  bool check = false;
  /// The size of the mapped backing's pages: a power of two from 2 MiB. If unset, the page size
  /// follows the size of the block.
  std::optional<std::size_t> page_size;
  /// The most that one thread keeps for one stream in blocks of up to 1 MiB.
  std::size_t thread_cache = std::size_t{32} << 20;
  /// The most freed memory that all streams together may choose to leave without a fence.
  Amount unfenced_budget = Amount::share(0.05);
  /// The most host memory that the pool may pin. A share is of the host's memory.
  std::optional<Amount> pinned_limit;
  /// The most managed memory that the pool may hold. A share is of the device's and the host's
  /// memory together.
  std::optional<Amount> managed_limit;
  /// How many threads stage a copy, the caller included. If unset, the pool chooses.
  std::optional<unsigned> copy_threads;
  /// A profile to warm up from at the first allocation.
  std::string warm_up;
  /// Where to save a profile when the pool is destroyed or the process exits.
  std::string save_profile;

  /// Lets `warmpool stats` see the pool.
  bool publish = true;
  /// Where the figures are published, and with which permissions. If several pools publish, the
  /// oldest one's values hold.
  std::string publish_folder = "/dev/shm";
  unsigned publish_mode = 0600;
  /// Keeps the call stack of every block of this many bytes, and of smaller ones in proportion.
  std::optional<std::size_t> stacks;
  /// Where to save a snapshot when the pool is destroyed or the process exits.
  std::string snapshot_at_exit;
  /// Where to save a snapshot when memory runs out: a path, "auto" for a temporary folder, or
  /// "off".
  std::string snapshot_on_oom = "auto";
  /// Where to record a trace of every allocation and free.
  std::string record;

  // The settings from `free` to `observe` are for the preload alone; docs/preload.md describes
  // them.
  FreeMode free = FreeMode::wait;
  bool stage_copies = true;
  bool zero = false;
  bool early_start = false;
  bool observe = false;
  /// Writes hits and misses to the log at exit, in a linked program too.
  bool summary = false;

  // The log settings and `driver` hold for the whole process. An unset one changes nothing.
  std::optional<LogLevel> log_level;
  std::string log_file;
  /// "cuda", "sim", or the path of a driver library.
  std::string driver;

  /// The defaults, changed by the `WARMPOOL_*` variables. Throws `Error` for a bad value.
  static Settings from_environment();

  /// Sets a setting from text, as in `set("limit", "8GiB")`. Throws `Error`, and changes nothing,
  /// for a bad name or value.
  void set(std::string_view name, std::string_view value);

  /// A setting's value, as text that `set` accepts.
  [[nodiscard]] std::string get(std::string_view name) const;
};

/// One row of the table of settings.
struct SettingInfo {
  std::string name;      ///< "thread-cache"
  std::string variable;  ///< "WARMPOOL_THREAD_CACHE"
  std::string help;
  bool is_switch = false;  ///< The setting is on or off, so its flag needs no value.
};

WARMPOOL_API std::vector<SettingInfo> list_settings();

}  // namespace warmpool
