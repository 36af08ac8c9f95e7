// A hit is taken to save what the driver needed for the quickest miss of about its size. The
// driver's frees are left out, since a steady loop makes none that could be timed.
#include "preload/report/served_calls.hpp"

#include <bit>
#include <new>

#include "heap/size_class.hpp"
#include "preload/mode.hpp"
#include "preload/report/waits.hpp"

namespace warmpool::preload::served_calls {
namespace {

using std::chrono::nanoseconds;

// Hits are counted in parts, since a small block may save only a part of a miss.
constexpr std::uint64_t kPartsOfAMiss = kTract / kUnit;

// The sizes from one power of two to the next. No atomic in this file guards data.
struct Sizes {
  std::atomic<std::uint64_t> hit_parts;
  std::atomic<std::uint64_t> quickest_miss;  // In nanoseconds, and zero before the first.
};

struct Tally {
  std::array<Sizes, 64> sizes;
  std::atomic<std::uint64_t> hits;
  std::atomic<std::uint64_t> misses;
  std::atomic<Clock::rep> own_time;  // What the pool has added to the driver's time.
};

struct Tallies {
  std::array<Tally, kMemoryKinds.size()> of_kind;
  std::atomic<std::uint64_t> refused;
};

constinit Tallies tallies{};

// The driver packs small blocks into pages, as slabs and mapped pages do. So without the pool only
// some of them would have cost what the miss did that took the page.
std::uint64_t parts_saved(MemoryKind kind, Bytes bytes) {
  const bool shares_a_page =
      kind == MemoryKind::pinned
          ? counts::of(Kind::pinned_allocation).served > counts::of(Kind::pinned_free).served
          : kind == MemoryKind::device && process_settings().backing != Backing::whole;
  return bytes <= kLargestSmall && shares_a_page ? round_up(bytes, kUnit) / kUnit : kPartsOfAMiss;
}

void note_miss(Sizes& sizes, const DriverWork& work) {
  // The mean, since the first allocation may also make a whole warm-up.
  const std::uint64_t took = work.allocation_nanoseconds / work.allocations;
  std::uint64_t known = sizes.quickest_miss;
  while ((known == 0 || took < known) && !sizes.quickest_miss.compare_exchange_weak(known, took)) {
  }
}

// Where no miss had this size, the next smaller one stands in, or else a share of a larger one.
std::uint64_t cost_of_miss(const Tally& tally, std::size_t index) {
  for (std::size_t smaller = index + 1; smaller-- != 0;) {
    if (const std::uint64_t took = tally.sizes.at(smaller).quickest_miss) return took;
  }
  for (std::size_t larger = index + 1; larger < tally.sizes.size(); ++larger) {
    if (const std::uint64_t took = tally.sizes.at(larger).quickest_miss)
      return took >> (larger - index);
  }
  return 0;
}

CacheUse use_of(const Tally& tally) {
  double saved = 0;
  for (std::size_t index = 0; index < tally.sizes.size(); ++index) {
    saved += static_cast<double>(tally.sizes.at(index).hit_parts) / kPartsOfAMiss *
             static_cast<double>(cost_of_miss(tally, index));
  }
  return {tally.hits, tally.misses,
          nanoseconds(static_cast<std::int64_t>(saved)) - Clock::duration(tally.own_time)};
}

}  // namespace

CUresult Timer::allocated(MemoryKind kind, Bytes bytes, CUresult result) const noexcept {
  if (!on_) return result;
  if (result != CUDA_SUCCESS) {
    ++tallies.refused;
    return result;
  }
  const Clock::duration took = Clock::now() - start_;
  const DriverWork work = own_driver_work.since(work_);
  Tally& tally = tallies.of_kind.at(static_cast<std::size_t>(kind));
  Sizes& sizes = tally.sizes.at(static_cast<std::size_t>(std::bit_width(bytes | 1)) - 1);
  if (work.allocations == 0) {
    ++tally.hits;
    sizes.hit_parts += parts_saved(kind, bytes);
  } else {
    ++tally.misses;
    note_miss(sizes, work);
    // The rest of a pinned miss is spent to get the host's pages, as the driver would have to.
    if (kind == MemoryKind::pinned) return result;
  }
  tally.own_time += (took - nanoseconds(work.nanoseconds)).count();
  return result;
}

void Timer::freed() const noexcept {
  if (!on_ || !waits::take_launches()) return;
  waits::add(Clock::now() - start_ - nanoseconds(own_driver_work.since(work_).nanoseconds));
}

CacheUses cache_uses() noexcept {
  CacheUses uses;
  for (std::size_t kind = 0; kind < uses.size(); ++kind)
    uses.at(kind) = use_of(tallies.of_kind.at(kind));
  return uses;
}

std::uint64_t refusals() noexcept { return tallies.refused; }

void restart_in_child() noexcept { new (&tallies) Tallies{}; }

}  // namespace warmpool::preload::served_calls
