#include "preload/mode.hpp"

#include <exception>
#include <string>

#include "base/log.hpp"
#include "base/process/family.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/process.hpp"
#include "preload/quota/quotas.hpp"
#include "preload/report/output.hpp"
#include "preload/service/service.hpp"
#include "settings/table.hpp"

namespace warmpool::preload {
namespace {

constexpr int kOldestVersion = 12000;

constinit std::atomic<bool> pooling_stopped = false;  // It guards no data.

struct Reading {
  Settings settings;
  std::string error;
};

// Pointer queries, IPC and peer access need whole blocks, and other processes need the memory.
Settings transparent_defaults() {
  Settings settings;
  settings.backing = Backing::whole;
  settings.idle_release = std::chrono::seconds(5);
  return settings;
}

const Reading& reading() {
  static const Reading* const result = [] {
    auto* read = new Reading;  // Never destroyed, since static destructors call in.
    try {
      read->settings = settings::changed_by_environment(transparent_defaults());
      settings::refuse_what_observe_ignores(read->settings);
    } catch (const std::exception& error) {
      read->settings = {};
      read->error = error.what();
    }
    read->settings.driver = "cuda";
    return read;
  }();
  return *result;
}

// A bad setting is reported only here, so that programs without CUDA stay silent.
std::string apply_settings() {
  if (!reading().error.empty()) return reading().error;
  try {
    settings::apply_to_log(process_settings());
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

Mode decide(const RealDriver& driver) {
  follow_process();
  if (driver.version < kOldestVersion) return Mode::off;
  if (const std::string error = apply_settings(); !error.empty()) {
    output::write(error + "\n  the preload is off: every call goes to the driver\n");
    family::note_output();
    return Mode::off;
  }
  if (driver.bypass != nullptr) {
    if (log::wants(LogLevel::warn)) {
      output::write("warmpool: " + std::string(driver.bypass) +
                    "\n  the preload is off: every call goes where it would without it\n");
      family::note_output();
    }
    return Mode::off;
  }
  if (process_settings().observe) return Mode::observe;
  service::prepare();
  quota::is_set.store(process_settings().limit.has_value(), std::memory_order_relaxed);
  return Mode::serve;
}

}  // namespace

constinit std::atomic<Mode> current_mode = Mode::off;

bool stop_pooling() noexcept { return !pooling_stopped.exchange(true); }

bool has_stopped_pooling() noexcept { return pooling_stopped.load(); }

void choose_mode(const RealDriver& driver) noexcept {
  [[maybe_unused]] static const bool chosen = [&] {
    current_mode.store(decide(driver), std::memory_order_release);
    return true;
  }();
}

bool is_set_to_serve() noexcept { return !process_settings().observe && apply_settings().empty(); }

const Settings& process_settings() noexcept { return reading().settings; }

bool reporting() noexcept { return process_settings().observe || process_settings().summary; }

}  // namespace warmpool::preload
