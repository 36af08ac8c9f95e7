#include "pool/diagnosis/diagnosis.hpp"

#include <algorithm>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "pool/kinds.hpp"

namespace warmpool::diagnosis {
namespace {

constexpr std::size_t kMostNamed = 3;

const KindTraits::Words& words_of(const Situation& situation) {
  return kKinds.at(static_cast<std::size_t>(situation.kind)).words;
}

bool is_stopped_by_limit(const Situation& situation) {
  const Conditions& conditions = situation.conditions;
  return conditions.limit_bytes &&
         left_of(*conditions.limit_bytes, conditions.beside_bytes) == ceiling_bytes(situation);
}

// What bounds the pool, or nothing if that is not known.
std::string bound_text(const Situation& situation) {
  const Conditions& conditions = situation.conditions;
  std::string text;
  if (is_stopped_by_limit(situation)) {
    text = "the limit is " + to_text(*conditions.limit_bytes);
  } else if (conditions.outside_bytes) {
    const Bytes free = left_of(obtainable_bytes(situation), situation.reserved_bytes);
    text = situation.kind == MemoryKind::device
               ? formatted("the device has {} free of {}", to_text(free),
                           to_text(situation.total_bytes))
               : formatted("{} {} available", words_of(situation).home_has, to_text(free));
    if (conditions.headroom_bytes != 0)
      text += ", the headroom is " + to_text(conditions.headroom_bytes);
  } else if (conditions.headroom_bytes != 0) {
    text = "the headroom is " + to_text(conditions.headroom_bytes);
  } else {
    return {};
  }
  return formatted("{} and {} is live", text, to_text(situation.live_bytes));
}

std::string holdings_text(const Situation& situation) {
  const Bytes in_use = situation.live_bytes + situation.graph_bytes;
  std::string text = formatted(
      "the pool holds {}: {} in {}, {} free", to_text(std::max(situation.reserved_bytes, in_use)),
      to_text(situation.live_bytes), count_of(situation.live_blocks, "block"),
      to_text(left_of(situation.reserved_bytes, in_use)));
  if (situation.graph_bytes == 0) return text;
  return text +
         formatted("; {} is held by {}", to_text(situation.graph_bytes),
                   situation.graphs != 0 ? count_of(situation.graphs, "graph") : "forked children");
}

// Gives nothing if no block has a tag.
std::string tags_text(const Situation& situation) {
  std::string text;
  std::size_t named = 0;
  Bytes untagged = 0;
  Bytes rest = 0;
  for (const Holder& holder : situation.holders) {
    if (!holder.label.stack.empty()) continue;
    if (holder.label.tag.empty()) {
      untagged = holder.live_bytes;
    } else if (++named <= kMostNamed) {
      text +=
          formatted("{}{} in {} tagged {}", text.empty() ? "" : ", ", to_text(holder.live_bytes),
                    count_of(holder.live_blocks, "block"), excerpt(holder.label.tag));
      rest += holder.live_bytes;
    }
  }
  if (named > kMostNamed) {
    text +=
        formatted(", {} under other tags", to_text(left_of(situation.live_bytes, rest + untagged)));
  }
  if (!text.empty() && untagged != 0) text += formatted(", {} untagged", to_text(untagged));
  return text;
}

// A site with a small share of the memory would mislead, since most blocks may not be sampled.
std::string call_site_text(const Situation& situation) {
  const auto site = std::ranges::find_if(
      situation.holders, [](const Holder& holder) { return !holder.label.stack.empty(); });
  if (site == situation.holders.end() || site->live_bytes < situation.live_bytes / 10) return {};
  return formatted("{} holds {} in {}", holder_text(*site), to_text(site->live_bytes),
                   count_of(site->live_blocks, "block"));
}

std::string pace_text(const Situation& situation, const Holder& holder) {
  return situation.has_times ? rate_text(*holder.growth)
                             : formatted("{} in {}", to_text(holder.growth->bytes),
                                         count_of(holder.growth->nanoseconds, "event"));
}

std::string leak_headline(const Situation& situation) {
  const Holder& holder = *chief_leaker(situation);
  std::string text =
      formatted("{} keeps growing, like a leak: it holds {} and gains {}", holder_text(holder),
                to_text(holder.live_bytes), pace_text(situation, holder));
  if (const auto seconds = seconds_until_full(situation); seconds && !situation.failed)
    text += ", so memory runs out in about " + duration_text(*seconds);
  return text;
}

void add_growth_facts(const Situation& situation, std::vector<std::string>& facts) {
  const Holder* const first = chief_leaker(situation);
  for (const bool call_sites : {true, false}) {
    std::vector<const Holder*> growing = growing_holders(situation, call_sites);
    // The tag of a call site that is blamed would only repeat its figures.
    std::erase_if(growing, [&](const Holder* holder) {
      return holder == first || (!call_sites && holder->label.tag == first->label.tag);
    });
    growing.resize(std::min(growing.size(), kMostNamed - 1));
    for (const Holder* holder : growing) {
      facts.push_back(formatted("{} holds {} and gains {}", holder_text(*holder),
                                to_text(holder->live_bytes), pace_text(situation, *holder)));
    }
  }
}

std::string too_large_headline(const Situation& situation) {
  const Bytes obtainable = obtainable_bytes(situation);
  const std::string most =
      formatted("the {} that {} has for it", to_text(obtainable), place_text(situation.kind));
  if (situation.asked_bytes == 0) {
    return formatted("the job {}: {} is live, of {}",
                     situation.failed ? "is too large" : "barely fits",
                     to_text(situation.live_bytes), most);
  }
  return formatted("the job is too large: it needs at least {} more than {}",
                   to_text(left_of(wanted_bytes(situation), obtainable)), most);
}

std::string headline_for(const Situation& situation, Cause cause) {
  switch (cause) {
    case Cause::none:
      break;
    case Cause::leak:
      return leak_headline(situation);
    case Cause::limit:
      return bound_text(situation);
    case Cause::outside:
      return formatted("{} of {} is used outside the pool, which leaves it {}",
                       to_text(situation.conditions.outside_bytes.value_or(0)),
                       place_text(situation.kind), to_text(obtainable_bytes(situation)));
    case Cause::scattered:
      return formatted(
          "the free memory is scattered: there is room for {}, but not in one piece",
          to_text(ceiling_bytes(situation) - situation.live_bytes - situation.graph_bytes));
    case Cause::too_large:
      return too_large_headline(situation);
    case Cause::driver:
      return formatted("the driver refused to {} more, although there is room",
                       situation.kind == MemoryKind::pinned ? "pin" : "give");
    case Cause::unknown:
      return "the file does not say what stopped the pool: a limit, or memory that others held";
  }
  return {};
}

}  // namespace

Diagnosis diagnose(const Situation& situation) {
  const Cause cause = cause_of(situation);
  if (cause == Cause::none) return {};
  const Conditions& conditions = situation.conditions;
  std::vector<std::string> facts;
  if (cause == Cause::leak) add_growth_facts(situation, facts);
  if (cause != Cause::limit) facts.push_back(bound_text(situation));
  facts.push_back(holdings_text(situation));
  facts.push_back(tags_text(situation));
  if (cause != Cause::leak) facts.push_back(call_site_text(situation));
  if (conditions.beside_bytes != 0)
    facts.push_back(to_text(conditions.beside_bytes) +
                    " more counts against the limit outside the pool");
  if (cause != Cause::outside && situation.kind == MemoryKind::device && conditions.outside_bytes)
    facts.push_back(to_text(*conditions.outside_bytes) + " of the device is used outside the pool");
  std::erase(facts, std::string());
  return {cause, headline_for(situation, cause), std::move(facts), remedies_for(situation, cause)};
}

std::string to_lines(const Diagnosis& diagnosis) {
  std::string text = diagnosis.headline;
  for (const std::string& fact : diagnosis.facts) text += "\n  " + fact;
  for (const Remedy& remedy : diagnosis.remedies) text += "\n  " + to_line(remedy);
  return text;
}

}  // namespace warmpool::diagnosis
