#include "api/owner/election.hpp"

#include <dlfcn.h>

#include "api/owner/conflict.hpp"
#include "api/owner/crossing.hpp"
#include "api/owner/note.hpp"
#include "base/log.hpp"
#include "base/process/fork.hpp"

namespace warmpool::owner {

using Claim = std::atomic<const Table*>;

extern "C" {
// Stored with release, and loaded by other copies with acquire.
[[gnu::used]] constinit Claim warmpool_claim = nullptr;
}
WARMPOOL_NOTE(1, warmpool_claim);

namespace {

// glibc holds a recursive lock meanwhile, so `visit` must not call dlopen.
template <typename Visit>
void visit_objects_until(Visit visit) {
  const auto each = [](dl_phdr_info* object, std::size_t /*size*/, void* user) {
    return (*static_cast<Visit*>(user))(*object) ? 1 : 0;
  };
  dl_iterate_phdr(each, &visit);
}

bool is_this_copy(const dl_phdr_info& object) {
  return follow_note(object, Note::claim) == &warmpool_claim;
}

struct Candidates {
  // True if the table can serve this copy.
  bool consider(const Table* table) {
    if (table == nullptr) return false;
    const bool suits = table->version == kVersion && table->size >= sizeof(Table);
    (suits ? suitable : unsuitable) = table;
    return suits;
  }

  const Table* suitable = nullptr;
  const Table* unsuitable = nullptr;
};

bool ask_the_preload(Candidates& candidates) {
  void* offer = nullptr;
  visit_objects_until([&](const dl_phdr_info& object) {
    void* const found = follow_note(object, Note::offer);
    // If there are two preloads, each takes its own offer, because hooks can use no other copy's
    // pools.
    if (found != nullptr && (offer == nullptr || is_this_copy(object))) offer = found;
    return false;
  });
  // A preload is never unloaded.
  return offer != nullptr && candidates.consider(reinterpret_cast<const Table* (*)()>(offer)());
}

// The loader's lock is the only one that copies share. Under it, looking and claiming are one step.
void find_or_claim(Candidates& candidates) {
  visit_objects_until([&](const dl_phdr_info& /*first*/) {
    visit_objects_until([&](const dl_phdr_info& object) {
      const auto* claim = static_cast<const Claim*>(follow_note(object, Note::claim));
      return claim != nullptr && candidates.consider(claim->load(std::memory_order_acquire));
    });
    if (candidates.suitable == nullptr) {
      warmpool_claim.store(&own_table, std::memory_order_release);
      candidates.suitable = &own_table;
    }
    return true;
  });
}

// Turns the log off in the child, where the log's lock may be held for ever. This copy's own driver
// table may never hear of the fork, so the owner is asked whether CUDA has started.
void on_fork_in_child() noexcept {
  if (ask(table().answer, Question::has_started_cuda, MemoryKind{}, nullptr) != 0) {
    log::set_level(LogLevel::off);
  }
}

}  // namespace

constinit std::atomic<const Table*> elected = nullptr;

// Threads that race here all come to the same answer.
const Table& elect() noexcept {
  pin_this_copy();
  Candidates candidates;
  if (!ask_the_preload(candidates)) find_or_claim(candidates);
  if (elected.exchange(candidates.suitable) == nullptr) {
    if (candidates.suitable != &own_table)
      process::in_forked_child(process::ChildStep::other_copy, on_fork_in_child);
    if (candidates.unsuitable != nullptr) warn_of_version(*candidates.unsuitable);
  }
  return *candidates.suitable;
}

void pin_this_copy() noexcept {
  static constinit std::atomic<bool> pinned = false;  // It guards no data.
  if (pinned) return;
  const char* name = "";  // The program itself has an empty name too, and needs no pin.
  visit_objects_until([&](const dl_phdr_info& object) {
    if (!is_this_copy(object)) return false;
    name = object.dlpi_name;
    return true;
  });
  if (*name != '\0') dlopen(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  pinned = true;
}

}  // namespace warmpool::owner
