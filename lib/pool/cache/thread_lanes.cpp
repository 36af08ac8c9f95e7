#include "pool/cache/thread_lanes.hpp"

#include <pthread.h>

#include <algorithm>
#include <system_error>

#include "base/log.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kMostLanes = 256;

}  // namespace

// The lanes are kept under a pthread key, since its destructor runs after those of thread_local
// objects, which may free, and runs again if a later destructor comes back to the pool.
ThreadLanes& ThreadLanes::create() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    if (const int error = pthread_key_create(&made, on_thread_exit)) {
      throw std::system_error(error, std::generic_category(), "warmpool: pthread_key_create");
    }
    return made;
  }();
  of_thread = new ThreadLanes;
  hide(are_hidden);
  pthread_setspecific(key, of_thread);
  return *of_thread;
}

void ThreadLanes::on_thread_exit(void* lanes) noexcept {
  if (process::cuda_is_gone()) return;
  const std::unique_ptr<ThreadLanes> owned(static_cast<ThreadLanes*>(lanes));
  current = of_thread = nullptr;
  try {
    while (!owned->entries_.empty()) owned->close(owned->entries_.begin());
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
}

Lane* ThreadLanes::promote(std::uint64_t serial, StreamId id) noexcept {
  const auto entry = entries_.find({serial, id});
  if (entry == entries_.end()) return nullptr;
  entry->second.last_promoted = ++promotions_;
  Lane* lane = entry->second.lane.get();
  // Another context's stream outlives a reset of ours, so its id would not reveal one.
  if (lane->stream()->kind == StreamKind::foreign) return nullptr;
  recent_for(entry->first) = {entry->first, lane};
  return lane;
}

std::shared_ptr<Lane> ThreadLanes::obtain(Arena& arena, StreamId id, CUstream handle) {
  ThreadLanes& lanes = of_thread != nullptr ? *of_thread : create();
  const Key key{arena.serial(), id};
  if (const auto known = lanes.entries_.find(key); known != lanes.entries_.end()) {
    return known->second.lane;
  }
  const StreamRef ref =
      id == StreamId::streamless ? StreamRef{} : StreamRef::of(handle, arena.context().handle);
  lanes.make_room(id, ref);
  std::shared_ptr<ThreadCounters> counters;
  const auto sibling = lanes.entries_.lower_bound({arena.serial(), StreamId{0}});
  if (sibling != lanes.entries_.end() && sibling->first.first == arena.serial()) {
    counters = sibling->second.lane->counters();
  }
  std::shared_ptr<Lane> lane = arena.open_lane(id, ref, counters);
  lanes.entries_[key] = {arena.weak_from_this(), lane, ++lanes.promotions_};
  return lane;
}

void ThreadLanes::recycle(const Arena& arena, Zone zone, Lane& own) {
  const Entries& entries = of_thread->entries_;
  const auto end = entries.lower_bound({arena.serial(), StreamId::streamless});
  for (auto entry = entries.lower_bound({arena.serial(), StreamId{0}}); entry != end; ++entry) {
    entry->second.lane->stream()->lock()->recycle(zone, *own.stream());
  }
}

void ThreadLanes::make_room(StreamId id, const StreamRef& ref) {
  // The handle has a new id, so the stream that had it before is dead.
  const auto is_dead = [&](const Key& key, const Entry& entry) {
    return entry.arena.expired() ||
           (!is_default(ref.handle) && key.second != id && entry.lane->stream()->ref == ref);
  };
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry = is_dead(entry->first, entry->second) ? close(entry) : std::next(entry);
  }
  if (entries_.size() < kMostLanes) return;
  close(std::min_element(entries_.begin(), entries_.end(), [](const auto& a, const auto& b) {
    return a.second.last_promoted < b.second.last_promoted;
  }));
}

ThreadLanes::Entries::iterator ThreadLanes::close(Entries::iterator entry) {
  if (Recent& recent = recent_for(entry->first); recent.key == entry->first) recent = {};
  if (const auto arena = entry->second.arena.lock()) arena->close_lane(*entry->second.lane);
  return entries_.erase(entry);
}

}  // namespace warmpool
