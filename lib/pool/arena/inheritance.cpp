#include "pool/arena/inheritance.hpp"

#include <algorithm>
#include <cerrno>

#include "base/log.hpp"
#include "base/process/fork.hpp"
#include "memory/host.hpp"

namespace warmpool {
namespace {

struct OpenInheritances {
  std::mutex one_fork_at_a_time;  // Held across a fork. It guards `child`.
  std::shared_ptr<Child> child;   // The child of the fork under way, if it gets any block.
  // This mutex comes after the mutex of `Arenas`, and before the pool's other locks.
  std::mutex mutex;
  std::vector<Inheritance*> all;
};

// Never destroyed, since static destructors call in.
OpenInheritances& open_inheritances() {
  static auto* const instance = new OpenInheritances;
  return *instance;
}

thread_local constinit bool is_forking = false;

}  // namespace

Inheritance::Inheritance(const BlockMap& blocks, Uses& uses, GraphMemory& held,
                         BackingStore& backing)
    : blocks_(blocks), uses_(uses), held_(held), backing_(backing) {
  process::around_fork(before_fork, after_fork_in_parent);
  OpenInheritances& open = open_inheritances();
  const std::lock_guard lock(open.mutex);
  open.all.push_back(this);
}

void Inheritance::close() noexcept {
  if (process::forked()) return;
  OpenInheritances& open = open_inheritances();
  const std::lock_guard lock(open.mutex);
  std::erase(open.all, this);
}

// A forked child has nothing to do here: its own children inherit its pages anyway.
void Inheritance::before_fork() noexcept {
  if (process::forked() || !host::is_shared_with_children()) return;
  OpenInheritances& open = open_inheritances();
  open.one_fork_at_a_time.lock();
  is_forking = true;
  const std::lock_guard lock(open.mutex);
  try {
    for (Inheritance* each : open.all) each->pass_on(open.child);
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
}

void Inheritance::after_fork_in_parent() noexcept {
  if (process::forked() || !std::exchange(is_forking, false)) return;
  const int error = errno;
  OpenInheritances& open = open_inheritances();
  if (const std::shared_ptr<Child> child = std::exchange(open.child, nullptr)) {
    child->forked();
    const std::lock_guard lock(open.mutex);
    for (Inheritance* each : open.all) each->backing_.withhold_from_children();
  }
  open.one_fork_at_a_time.unlock();
  errno = error;
}

void Inheritance::pass_on(std::shared_ptr<Child>& child) {
  collect();
  std::vector<Extent> live = blocks_.live_blocks();
  if (live.empty()) return;
  if (!child) child = std::make_shared<Child>();
  const Heir heir{child, held_.make_holder()};
  {
    const std::lock_guard lock(mutex_);
    heirs_.push_back(heir);
    has_heirs_ = true;
  }
  // Another thread may have freed a block since the walk, or allocated one of another size there.
  std::erase_if(live, [&](Extent& block) {
    return !uses_.update(block.begin, [&](BlockUses& uses) {
      uses.holds.any_left();
      uses.holds.of(heir.holder);
      block.size = blocks_.at(block.begin).size();
    });
  });
  std::ranges::sort(live, {}, &Extent::begin);
  backing_.let_children_have(live);
}

void Inheritance::collect() {
  if (!has_heirs_) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(heirs_, [&](const Heir& heir) {
    if (!heir.child->has_ended()) return false;
    held_.end_holder(heir.holder);
    return true;
  });
  has_heirs_ = !heirs_.empty();
}

}  // namespace warmpool
