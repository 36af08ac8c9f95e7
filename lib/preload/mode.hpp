// What the hooks do in this process, by its settings and its driver.
#pragma once

#include <atomic>

#include "warmpool/settings.hpp"

namespace warmpool::preload {

struct RealDriver;

enum class Mode {
  // Everything passes through. There is no driver yet or one older than CUDA 12.0, a setting is
  // bad, or some calls would bypass the hooks.
  off,
  observe,  // Everything passes through, and is timed.
  serve,
};

// Stored with release by `choose_mode`, and loaded with acquire.
extern std::atomic<Mode> current_mode;

inline Mode mode() noexcept { return current_mode.load(std::memory_order_acquire); }
inline bool serving() noexcept { return mode() == Mode::serve; }

// From now on allocations go to the driver, and the hooks handle only the blocks that are already
// pooled. Returns true the first time.
bool stop_pooling() noexcept;
bool has_stopped_pooling() noexcept;

// Only the first call chooses. Calls on other threads wait until it has.
void choose_mode(const RealDriver& driver) noexcept;

// Whether the settings let the hooks serve, with or without a driver yet.
bool is_set_to_serve() noexcept;

// The WARMPOOL_* variables, read on first use; the defaults if one is bad. `driver` always names
// the driver that the program has loaded.
const Settings& process_settings() noexcept;

// Whether a report is to be written at exit.
bool reporting() noexcept;

}  // namespace warmpool::preload
