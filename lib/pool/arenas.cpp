#include "pool/arenas.hpp"

#include <algorithm>
#include <utility>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/process/at_exit.hpp"
#include "memory/transports.hpp"
#include "pool/leak_report.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kClosedArenasKept = 8;

void say_if_simulated(const driver::Info& info) {
  static constinit std::atomic<bool> said = false;  // It guards no data.
  if (info.simulated && !said.exchange(true)) {
    log::write(LogLevel::warn, "running on the simulated driver, not on a GPU");
  }
}

}  // namespace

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
  say_if_simulated(driver::load(settings_.driver));
  const int device = leader_.device();
  observer().before_opening();
  const bool chooses = !memory_.is_pinned() && settings_.backing == Backing::automatic;
  const std::optional<std::string> transport = chooses ? find_transport() : std::nullopt;
  const std::lock_guard lock(mutex_);
  if (open_) return *open_;
  const std::optional<CUcontext> borrowed = keeps_context_ ? std::nullopt : leader_.borrowed_;
  open_ = make_arena(
      borrowed ? driver::Context::borrow(device, *borrowed) : driver::Context::retain(device),
      transport);
  observer().opened(*open_);
  set_latest(open_.get());
  log::write(LogLevel::info, std::string("opened a pool ") +
                                 (memory_.is_pinned() ? "of pinned memory for" : "on") +
                                 " device " + std::to_string(device));
  if (settings_.check) {
    at_exit::add(this, [checked = std::weak_ptr(open_)] {
      if (const auto arena = checked.lock()) report_leaks(*arena, "at exit");
    });
  }
  tend_if_needed();
  return *open_;
}

void Arenas::set_latest(Arena* arena) noexcept {
  latest_.store(arena, std::memory_order_release);
  if (!watched_) unwatched_.store(arena, std::memory_order_release);
}

void Arenas::keep_context() {
  if (!leader_.borrowed_ || process::cuda_is_gone()) return;
  living();
  const std::lock_guard lock(mutex_);
  keeps_context_ = true;
  if (open_ && !open_->context().retained && !kept_) {
    kept_ = driver::Context::retain(open_->context().device);
  }
}

void Arenas::tend_if_needed() {
  // Unpinning waits for the device, which the background thread may not.
  if (!open_ || memory_.is_pinned() || pauses_ != 0) return;
  if (settings_.idle_release || open_->is_over_limit() ||
      settings_.headroom.bytes_of(open_->context().device_bytes) != 0) {
    wake_ticker();
  }
}

void Arenas::pause() {
  std::unique_ptr<Ticker> stopped;  // Joined with no lock held.
  ++pauses_;
  for (Backoff backoff; unpaused_ != 0;) backoff.pause();
  const std::lock_guard lock(mutex_);
  stopped = std::move(ticker_);
}

void Arenas::close_ended_context() {
  const std::lock_guard lock(mutex_);
  if (open_) close_after_reset();
  lost_blocks_ = false;
}

void Arenas::resume() {
  const std::lock_guard lock(mutex_);
  --pauses_;

  tend_if_needed();
}

std::shared_ptr<Arena> Arenas::make_arena(const driver::Context& context,
                                          const std::optional<std::string>& transport) {
  std::shared_ptr<Arena> arena;
  try {
    Settings settings = settings_;
    settings.limit = limit_;
    arena = std::make_shared<Arena>(context, settings, memory_);
    arena->open(transport);
    for (const int peer : peers_) arena->enable_peer_access(peer);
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
      const auto next = arena != nullptr ? arena->tend() : std::nullopt;
      return std::min(next.value_or(Ticker::kLongestSleep), Ticker::kLongestSleep);
    });
  } catch (const std::system_error& error) {
    log::write(LogLevel::warn,
               std::string("cannot start the thread that gives memory back: ") + error.what());
  }
}

void Arenas::set_limit(std::optional<Amount> limit) {
  living();
  Arena* arena = nullptr;
  {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
    arena = open_.get();
    if (arena == nullptr) return;
    arena->set_limit(limit_in_bytes(limit, arena->context()));
    tend_if_needed();
  }
  arena->trim_to_limit();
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
         "device " + std::to_string(peer) + " cannot reach the memory of device " +
             std::to_string(own) + "\n  copy with cudaMemcpyPeer instead");
  }
  arena.enable_peer_access(peer);
  const std::lock_guard lock(mutex_);
  peers_.insert(peer);
}

void Arenas::close_after_reset() {
  log::write(LogLevel::info, "the device was reset; the pool starts afresh");
  set_latest(nullptr);
  const std::shared_ptr<Arena> arena = closed_.emplace_back(std::move(open_));
  arena->close(false);
  if (const auto kept = std::exchange(kept_, std::nullopt)) kept->release();
  if (arena->stats().live_blocks == 0) {
    arena->free_addresses();
  } else {
    lost_blocks_ = true;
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
      lost_blocks_ |= open_->stats().live_blocks != 0;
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
  return lost_blocks_ || !memory_.attachments->empty();
}

void Arenas::choose_device() {
  if (process::cuda_is_gone()) process::throw_cuda_is_gone();
  const std::lock_guard lock(mutex_);
  if (!device_) device_ = driver::peek_current_device(settings_.driver).value_or(0);
}

int Arenas::device() {
  if (const Arena* arena = latest()) return arena->context().device;
  choose_device();
  const std::lock_guard lock(mutex_);
  return *device_;
}

bool Arenas::was_lost_to_reset(Address address) {
  const std::lock_guard lock(mutex_);
  return std::any_of(closed_.begin(), closed_.end(), [&](const auto& arena) {
    return static_cast<bool>(arena->blocks().at(address));
  });
}

void Arenas::add_attachment(StreamId id, const Arena& arena) {
  memory_.attachments->add(id, arena.serial());
}

bool Arenas::remove_attachment(StreamId id) { return has_ended(memory_.attachments->remove(id)); }

bool Arenas::is_attachment_ended(StreamId id) {
  const std::optional<Attachments::Life> life = memory_.attachments->life_of(id);
  return life && has_ended(*life);
}

bool Arenas::has_ended(Attachments::Life life) {
  const std::lock_guard lock(mutex_);
  return !open_ || open_->serial() != life;
}

}  // namespace warmpool
