// A region concerns this copy's pools, and those of the default pools' owner too.
#include "api/regions.hpp"

#include <functional>

#include "api/c/errors.hpp"
#include "api/c/pushed.hpp"
#include "api/owner/crossing.hpp"
#include "api/owner/election.hpp"
#include "base/failure.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "pool/region/named_region.hpp"
#include "warmpool/region.hpp"
#include "warmpool/warmpool.h"

namespace warmpool {
namespace {

using owner::Question;
using owner::RegionOrder;

int ask_about_region(Question question, RegionOrder&& order) {
  return owner::ask(owner::table().answer, question, MemoryKind::device, &order);
}

std::uint32_t enter_region(NamedRegion* region) noexcept {
  const NamedRegion* outer = NamedRegion::enter(region);
  return outer != nullptr ? outer->number() : 0;
}

bool change_own(NamedRegion& region, Question question, const std::function<void()>& last_step) {
  if (question == Question::resume_region) return region.resume(last_step);
  const bool keeps = question == Question::pause_region_keeping;
  return region.pause(keeps ? Contents::keep : Contents::drop, last_step);
}

// The owner's change is the last step of this copy's, so both happen or neither does. Another copy
// may have changed the owner's side alone, so it is enough that one side was not in the new state.
bool change_region(std::string_view name, Question question) {
  if (!owner::is_another_copy()) return change_own(NamedRegion::require(name), question, [] {});
  const auto change_owners = [&] {
    return ask_about_region(question, {name.data(), name.size()}) != 0;
  };
  NamedRegion* own = NamedRegion::find(name);
  return (own != nullptr && !own->is_unused() && change_own(*own, question, change_owners)) ||
         change_owners();
}

}  // namespace

int owner::serve_region_order(Question question, RegionOrder& order) {
  const std::string_view name(order.name, order.size);
  NamedRegion* const current = NamedRegion::current();
  switch (question) {
    case Question::enter_region:
      return static_cast<int>(enter_region(NamedRegion::of(name)));
    case Question::leave_region:
      NamedRegion::enter(NamedRegion::numbered(order.outer));
      return 0;
    case Question::current_region:
      order.name = current != nullptr ? current->name().c_str() : nullptr;
      return 0;
    case Question::require_running_region:
      if (current != nullptr) NamedRegion::Visit(*current).require_running("allocate in");
      return 0;
    default:
      return change_own(NamedRegion::require(name), question, [] {}) ? 1 : 0;
  }
}

const char* owner::current_region() noexcept {
  RegionOrder order;
  ask_if_known(table(), Question::current_region, &order);
  return order.name;
}

void owner::require_running_region() {
  if (current_region() != nullptr) ask_about_region(Question::require_running_region, {});
}

Region::Region(std::string_view name) {
  NamedRegion* const own = NamedRegion::of(name);
  if (owner::is_another_copy()) {
    owners_outer_ = static_cast<std::uint32_t>(
        ask_about_region(Question::enter_region, {name.data(), name.size()}));
  }
  outer_ = enter_region(own);
}

Region::~Region() {
  NamedRegion::enter(NamedRegion::numbered(outer_));
  if (!owner::is_another_copy()) return;
  detail::log_if_it_fails(
      [&] { ask_about_region(Question::leave_region, {.outer = owners_outer_}); });
}

void pause(std::string_view region, Contents contents) {
  if (change_region(region, contents == Contents::keep ? Question::pause_region_keeping
                                                       : Question::pause_region_dropping)) {
    return;
  }
  fail(Code::invalid_value,
       formatted("cannot pause the region {}: it is paused already", excerpt(region)));
}

void resume(std::string_view region) {
  if (change_region(region, Question::resume_region)) return;
  fail(Code::invalid_value,
       formatted("cannot resume the region {}: it is not paused", excerpt(region)));
}

}  // namespace warmpool

int warmpool_push_region(const char* name) {
  return warmpool::code_of([&] {
    warmpool::require_not_null(name);
    warmpool::pushed<warmpool::Region>().emplace_front(name);
  });
}

int warmpool_pop_region(void) {
  return warmpool::code_of([] { warmpool::pop_innermost<warmpool::Region>("region"); });
}

int warmpool_pause(const char* name, int keep_contents) {
  return warmpool::code_of([&] {
    using warmpool::Contents;
    warmpool::require_not_null(name);
    warmpool::pause(name, keep_contents != 0 ? Contents::keep : Contents::drop);
  });
}

int warmpool_resume(const char* name) {
  return warmpool::code_of([&] {
    warmpool::require_not_null(name);
    warmpool::resume(name);
  });
}
