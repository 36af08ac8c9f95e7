#include "pool/region/named_region.hpp"

#include <memory>
#include <utility>

#include "base/backoff.hpp"
#include "base/failure.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "pool/cache/thread_lanes.hpp"
#include "pool/region/region_part.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kMostRegionsListed = 8;

// The list has no lock, since a fork could leave one held. Sequentially consistent: a region is
// whole before the list has it.
constinit std::atomic<NamedRegion*> newest_region = nullptr;

const char* words_for(NamedRegion::State state) {
  switch (state) {
    case NamedRegion::State::pausing:
      return "it is being paused";
    case NamedRegion::State::resuming:
      return "it is being resumed";
    default:
      return "it is paused";
  }
}

}  // namespace

NamedRegion::Visit::Visit(NamedRegion& region) noexcept : region_(region) {
  ++region_.visits_;
  state_ = region_.state_;
}

void NamedRegion::Visit::require_running(const char* action) const {
  if (state_ == State::running) return;
  fail(Code::invalid_value, formatted("cannot {} {}: {}\n  resume it first", action,
                                      region_.title(), words_for(state_)));
}

NamedRegion* NamedRegion::of(std::string_view name) {
  if (name.empty()) return nullptr;
  if (name.find('\0') != std::string_view::npos) {
    fail(Code::invalid_value,
         formatted("cannot name a region {}: it has a null character", excerpt(name)));
  }
  while (true) {
    NamedRegion* newest = newest_region;
    if (NamedRegion* known = find(name)) return known;
    std::unique_ptr<NamedRegion> made(new NamedRegion(name));
    made->older_ = newest;
    made->number_ = newest != nullptr ? newest->number_ + 1 : 1;
    if (made->number_ > kMost) {
      fail(Code::invalid_value,
           formatted("cannot make {}: a process has at most {}\n  use an earlier name again",
                     made->title(), kMost));
    }
    if (newest_region.compare_exchange_strong(newest, made.get())) return made.release();
  }
}

NamedRegion* NamedRegion::find(std::string_view name) noexcept {
  NamedRegion* region = newest_region;
  while (region != nullptr && region->name_ != name) region = region->older_;
  return region;
}

NamedRegion* NamedRegion::numbered(std::uint32_t number) noexcept {
  NamedRegion* region = newest_region;
  while (region != nullptr && region->number_ != number) region = region->older_;
  return region;
}

NamedRegion& NamedRegion::require(std::string_view name) {
  if (NamedRegion* known = find(name)) return *known;
  std::string names;
  const NamedRegion* region = newest_region;
  for (std::size_t i = 0; region != nullptr && i < kMostRegionsListed; ++i, region = region->older_)
    names += (i == 0 ? "there are: " : ", ") + excerpt(region->name_);
  if (region != nullptr) names += formatted(" and {} more", region->number_);
  fail(Code::invalid_value,
       formatted("there is no region {}\n  {}", excerpt(name),
                 names.empty() ? "a region exists once a thread has entered it" : names));
}

NamedRegion* NamedRegion::enter(NamedRegion* region) noexcept {
  ThreadLanes::hide(region != nullptr);
  return std::exchange(innermost, region);
}

std::string NamedRegion::title() const { return "the region " + excerpt(name_); }

bool NamedRegion::begin_change(State from, State passing, State to, const char* action) {
  if (process::cuda_is_gone()) process::throw_cuda_is_gone();
  if (!state_.compare_exchange_strong(from, passing)) {
    if (from == to) return false;
    fail(Code::invalid_value,
         formatted("cannot {} {}: {} by another call\n  let that call end first", action, title(),
                   words_for(from)));
  }
  for (Backoff backoff; visits_ != 0;) backoff.pause();
  return true;
}

bool NamedRegion::pause(Contents contents, const std::function<void()>& last_step) {
  if (!begin_change(State::running, State::pausing, State::paused, "pause")) return false;
  const nvtx::Range range("pause");
  std::vector<RegionPart*> all;
  try {
    all = parts();
    for (RegionPart* part : all) part->refuse_if_exported();
    for (RegionPart* part : all) part->prepare_pause(contents);
    last_step();
  } catch (...) {
    for (RegionPart* part : all) part->run_again();
    state_ = State::running;
    throw;
  }
  for (RegionPart* part : all) part->give_up_pages();
  state_ = State::paused;
  return true;
}

bool NamedRegion::resume(const std::function<void()>& last_step) {
  if (!begin_change(State::paused, State::resuming, State::running, "resume")) return false;
  const nvtx::Range range("resume");
  std::vector<RegionPart*> all;
  try {
    all = parts();
    for (RegionPart* part : all) part->restore_pages();
    for (RegionPart* part : all) part->restore_contents();
    last_step();
  } catch (...) {
    for (RegionPart* part : all) part->give_up_pages();
    state_ = State::paused;
    throw;
  }
  for (RegionPart* part : all) part->run_again();
  state_ = State::running;
  return true;
}

void NamedRegion::add(RegionPart& part) {
  const std::lock_guard lock(mutex_);
  parts_.push_back(&part);
}

void NamedRegion::withdraw(RegionPart& part) noexcept {
  const std::lock_guard lock(mutex_);
  std::erase(parts_, &part);
}

void NamedRegion::remove(RegionPart& part) noexcept {
  for (Backoff backoff;; backoff.pause()) {
    const Visit visit(*this);
    if (visit.state() == State::running || visit.state() == State::paused) return withdraw(part);
  }
}

bool NamedRegion::is_unused() {
  if (process::cuda_is_gone()) process::throw_cuda_is_gone();
  return state_ == State::running && parts().empty();
}

std::vector<RegionPart*> NamedRegion::parts() {
  const std::lock_guard lock(mutex_);
  return parts_;
}

}  // namespace warmpool
