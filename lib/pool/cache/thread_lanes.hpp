#pragma once

#include <array>
#include <map>
#include <memory>

#include "pool/arena/arena.hpp"

namespace warmpool {

// The calling thread's lanes, by arena and stream. They are closed when the thread ends.
class ThreadLanes {
 public:
  // Null if there is none yet, or if the stream must take the slow path.
  static Lane* find(const Arena& arena, StreamId id) noexcept {
    ThreadLanes* lanes = current;
    if (lanes == nullptr) return nullptr;
    const Key key{arena.hits().key(), id};
    const Recent& recent = lanes->recent_for(key);
    if (recent.key.first == key.first && recent.key.second == key.second) [[likely]] {
      return recent.lane;
    }
    return lanes->promote(key.first, key.second);
  }

  // `handle` is the stream that `id` names, or anything for StreamId::streamless.
  static std::shared_ptr<Lane> obtain(Arena& arena, StreamId id, CUstream handle);

  // While the thread's lanes are hidden, `find` gives nothing. That sends the calls of a thread in
  // a region to the slow path, and a hit outside regions needs no test of its own.
  static void hide(bool hidden) noexcept {
    are_hidden = hidden;
    current = hidden ? nullptr : of_thread;
  }

  // See Note [Recycling]. For a thread that has `own`, its lane for calls without a stream.
  static void recycle(const Arena& arena, Zone zone, Lane& own);

 private:
  using Key = std::pair<std::uint64_t, StreamId>;

  struct alignas(32) Recent {
    Key key{};
    Lane* lane = nullptr;
  };

  struct Entry {
    std::weak_ptr<Arena> arena;
    std::shared_ptr<Lane> lane;
    std::uint64_t last_promoted = 0;
  };

  using Entries = std::map<Key, Entry>;

  Recent& recent_for(const Key& key) noexcept {
    return recent_[(static_cast<std::uint64_t>(key.second) + key.first * 9) % recent_.size()];
  }

  static ThreadLanes& create();
  static void on_thread_exit(void* lanes) noexcept;
  Lane* promote(std::uint64_t serial, StreamId id) noexcept;
  void make_room(StreamId id, const StreamRef& ref);
  Entries::iterator close(Entries::iterator entry);

  // The initial-exec model makes this one load, with no call, also from a shared library.
  [[gnu::tls_model("initial-exec")]] static inline thread_local constinit ThreadLanes* current =
      nullptr;
  // `current` is `of_thread` unless the lanes are hidden.
  [[gnu::tls_model("initial-exec")]] static inline thread_local constinit ThreadLanes* of_thread =
      nullptr;
  [[gnu::tls_model("initial-exec")]] static inline thread_local constinit bool are_hidden = false;

  std::array<Recent, 64> recent_;
  Entries entries_;
  std::uint64_t promotions_ = 0;
};

}  // namespace warmpool
