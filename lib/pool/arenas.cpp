#include "pool/arenas.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/process/at_exit.hpp"
#include "base/text.hpp"
#include "memory/transports.hpp"
#include "pool/arena/leak_report.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kClosedArenasKept = 8;

bool has_blocks(Arena& arena) {
  const Stats now = arena.stats();
  return now.live_blocks != 0 || now.paused_bytes != 0;
}

void say_if_simulated(const driver::Info& info) {
  static constinit std::atomic<bool> said = false;  // It guards no data.
  if (info.simulated && !said.exchange(true)) {
    log::write(LogLevel::warn, "running on the simulated driver, not on a GPU");
  }
}

}  // namespace

Arenas::Arenas(Device& device, const KindTraits& kind)
    : watched_(device.settings.stacks || !device.settings.record.empty()),
      device_(device),
      kind_(kind),
      settings_(settings_for(kind, device.settings)),
      limit_(settings_.limit) {}

Arena* Arenas::living() {
  if (process::cuda_is_gone()) process::throw_cuda_is_gone();
  Arena* arena = latest();
  if (arena == nullptr || !arena->context().was_reset()) return arena;
  const std::lock_guard lock(mutex_);
  if (open_ && open_->context().was_reset()) close_after_reset();
  return open_.get();
}

std::shared_ptr<Arena> Arenas::last_opened() {
  const std::lock_guard lock(mutex_);
  return open_ || closed_.empty() ? open_ : closed_.back();
}

Arena& Arenas::open() {
  if (Arena* arena = living()) return *arena;
  if (is_destroyed()) fail(Code::invalid_value, "the pool has been destroyed");
  // Loaded before the lock is taken, so that a child forked meanwhile never waits for the lock.
  say_if_simulated(driver::load(device_.settings.driver));
  const int device = device_.ordinal();
  device_.observer().before_opening();
  const bool chooses = settings_.backing == Backing::automatic;
  const std::optional<std::string> transport = chooses ? find_transport() : std::nullopt;
  const std::lock_guard lock(mutex_);
  if (open_) return *open_;
  open_ = make_arena(device_.embedding && !keeps_context_
                         ? driver::Context::borrow(device, device_.embedding->context)
                         : driver::Context::retain(device),
                     transport);
  device_.observer().opened(*open_);
  set_latest(open_.get());
  log::write(LogLevel::info,
             kind_.home == Home::device
                 ? formatted("opened a pool on device {}", device)
                 : formatted("opened a pool of {} for device {}", kind_.words.memory, device));
  if (settings_.check) {
    at_exit::add(this, [checked = std::weak_ptr(open_)] {
      if (const auto arena = checked.lock()) report_leaks(*arena, "at exit");
    });
  }
  tend_if_needed();
  return *open_;
}

void Arenas::lead(Arenas& follower) {
  const std::lock_guard lock(mutex_);
  follower.limit_ = limit_;
  follower.peers_ = peers_;
  followers_.push_back(&follower);
}

std::vector<Arenas*> Arenas::followers() {
  const std::lock_guard lock(mutex_);
  return followers_;
}

void Arenas::set_latest(Arena* arena) noexcept {
  latest_.store(arena, std::memory_order_release);
  if (!watched_) unwatched_.store(arena, std::memory_order_release);
}

void Arenas::keep_context() {
  if (!device_.embedding || process::cuda_is_gone()) return;
  living();
  const std::lock_guard lock(mutex_);
  keeps_context_ = true;
  if (open_ && !open_->context().retained && !kept_) {
    kept_ = driver::Context::retain(open_->context().device);
  }
}

void Arenas::tend_if_needed() {
  if (!open_ || kind_.release_waits || device_.halts.any()) return;
  if (settings_.idle_release || open_->trimmer.is_over_limit() ||
      open_->footprint().headroom() != 0) {
    wake_ticker();
  }
}

void Arenas::stop_tending() {
  for (Arenas* follower : followers()) follower->stop_tending();
  std::unique_ptr<Ticker> stopped;  // Joined with no lock held.
  const std::lock_guard lock(mutex_);
  stopped = std::move(ticker_);
}

void Arenas::resume_tending() {
  const std::lock_guard lock(mutex_);
  for (Arenas* follower : followers_) follower->resume_tending();
  tend_if_needed();
}

void Arenas::close_ended_context() {
  const std::lock_guard lock(mutex_);
  if (open_) close_after_reset();
  lost_blocks_ = false;
}

std::shared_ptr<Arena> Arenas::make_arena(const driver::Context& context,
                                          const std::optional<std::string>& transport) {
  std::shared_ptr<Arena> arena;
  try {
    Settings settings = settings_;
    settings.limit = limit_;
    arena = std::make_shared<Arena>(device_, context, kind_, std::move(settings));
    arena->open(transport);
    for (const int peer : peers_) arena->backing().enable_peer_access(peer);
  } catch (...) {
    if (arena) {
      arena->close(true);
      arena->free_addresses();
    } else {
      context.release();
    }
    throw;
  }
  return arena;
}

void Arenas::wake_ticker() {
  if (ticker_) return ticker_->wake();
  try {
    ticker_ = std::make_unique<Ticker>([this] {
      Arena* arena = living();
      const auto next = arena != nullptr ? arena->trimmer.tend() : std::nullopt;
      return std::min(next.value_or(Ticker::kLongestSleep), Ticker::kLongestSleep);
    });
  } catch (const std::system_error& error) {
    log::write(LogLevel::warn,
               formatted("cannot start the thread that gives memory back: {}", error.what()));
  }
}

void Arenas::set_limit(std::optional<Amount> limit) {
  living();
  Arena* arena = nullptr;
  {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
    arena = open_.get();
    if (arena != nullptr) arena->trimmer.set_limit(arena->tiers.parts.bytes_of(limit));
    tend_if_needed();
  }
  for (Arenas* follower : followers()) follower->set_limit(limit);
  if (arena != nullptr) arena->trimmer.trim_to_limit();
}

void Arenas::enable_peer_access(int peer) {
  Arena& arena = open();
  const int own = arena.context().device;
  if (peer == own) return;
  driver::require_device(peer);
  int possible = 0;
  driver::check(driver::api().device_can_access_peer(&possible, peer, own),
                "ask about peer access");
  if (possible == 0) {
    fail(Code::peer_access_unsupported,
         formatted(
             "device {} cannot reach the memory of device {}\n  copy with cudaMemcpyPeer instead",
             peer, own));
  }
  arena.backing().enable_peer_access(peer);
  const std::lock_guard lock(mutex_);
  for (Arenas* follower : followers_) {
    const std::lock_guard its_lock(follower->mutex_);
    if (follower->open_) follower->open_->backing().enable_peer_access(peer);
    follower->peers_.insert(peer);
  }
  peers_.insert(peer);
}

void Arenas::close_after_reset() {
  assert(open_);
  log::write(LogLevel::info, "the device was reset; the pool starts afresh");
  // The followers come first, so a thread that finds no arena here finds no old one there.
  for (Arenas* follower : followers_) {
    const std::lock_guard lock(follower->mutex_);
    if (follower->open_ && follower->open_->context().id == open_->context().id)
      follower->close_after_reset();
  }
  set_latest(nullptr);
  const std::shared_ptr<Arena> arena = closed_.emplace_back(std::move(open_));
  arena->close(false);
  if (const auto kept = std::exchange(kept_, std::nullopt)) kept->release();
  if (has_blocks(*arena)) {
    lost_blocks_ = true;
  } else {
    arena->free_addresses();
  }
  if (closed_.size() > kClosedArenasKept) {
    closed_.front()->free_addresses();
    closed_.pop_front();
  }
}

bool Arenas::destroy() noexcept {
  destroyed_.store(true, std::memory_order_relaxed);
  if (process::cuda_is_gone()) return true;
  if (settings_.check) at_exit::remove(this);
  ticker_.reset();
  set_latest(nullptr);
  if (open_) {
    try {
      if (settings_.check) report_leaks(*open_, "when their pool was destroyed");
      lost_blocks_ |= has_blocks(*open_);
      open_->close(!open_->context().was_reset());
      open_->free_addresses();
    } catch (...) {
      // Nothing says that the memory is idle, so it stays.
      log::write_current_exception(LogLevel::warn);
    }
  }
  for (const auto& arena : closed_) arena->free_addresses();
  open_.reset();
  closed_.clear();
  return lost_blocks_;
}

bool Arenas::was_lost_to_reset(Address address) {
  const std::lock_guard lock(mutex_);
  return std::any_of(closed_.begin(), closed_.end(), [&](const auto& arena) {
    return static_cast<bool>(arena->blocks().at(address));
  });
}

}  // namespace warmpool
