#pragma once

#include <cassert>
#include <map>
#include <mutex>
#include <optional>

#include "order/identity.hpp"

namespace warmpool {

// The streams that the program has promised to keep alive. They are counted by id, so that a reset
// can end them without their handles.
class Attachments {
 public:
  // The id of the context, which a reset changes.
  using Life = unsigned long long;

  void add(StreamId id, Life life) {
    const std::lock_guard lock(mutex_);
    Attached& attached = attached_[id];
    attached = {life, attached.count + 1};
  }

  // Gives the life in which the stream was attached.
  Life remove(StreamId id) {
    const std::lock_guard lock(mutex_);
    const auto entry = attached_.find(id);
    assert(entry != attached_.end());
    const Life life = entry->second.life;
    if (--entry->second.count == 0) attached_.erase(entry);
    return life;
  }

  std::optional<Life> life_of(StreamId id) {
    const std::lock_guard lock(mutex_);
    const auto entry = attached_.find(id);
    return entry != attached_.end() ? std::optional(entry->second.life) : std::nullopt;
  }

  // Calls `use` if the stream is attached. The attachment cannot end meanwhile.
  template <typename Use>
  void while_attached(StreamId id, Use use) {
    const std::lock_guard lock(mutex_);
    if (attached_.contains(id)) use();
  }

  bool empty() {
    const std::lock_guard lock(mutex_);
    return attached_.empty();
  }

 private:
  struct Attached {
    Life life = 0;
    int count = 0;
  };

  std::mutex mutex_;  // This mutex comes before a stream heap's lock.
  std::map<StreamId, Attached> attached_;
};

}  // namespace warmpool
