// A hit would have saved its own allocation and, as the driver frees only what it has allocated,
// one free.
#include "preload/report/observer.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <new>

#include "preload/captures.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/report/cache_model.hpp"
#include "preload/report/observed_trace.hpp"
#include "preload/report/waits.hpp"
#include "record/sampled_stack.hpp"
#include "transfer/worth_staging.hpp"

namespace warmpool::preload::observer {
namespace {

// The driver copies pageable memory at 6 GB/s and more. What a copy takes beyond this rate is
// taken to be a wait for earlier work, which staging would not shorten.
constexpr Bytes kSlowestBytesPerNanosecond = 2;

// One context's memory of one kind. Write-combined memory has a site of its own.
struct Site {
  CUcontext context;
  MemoryKind kind;
  Journal journal;
  CacheModel model;
};

struct Live {
  std::shared_ptr<Site> site;
  Bytes bytes = 0;
  Clock::duration took{};
  std::optional<CacheModel::Block> modelled;  // Empty if the pool would have left it to the driver.
};

// No atomic in this file guards data.
struct Prediction {
  std::atomic<std::uint64_t> hits;
  std::atomic<std::uint64_t> misses;
  std::atomic<Clock::rep> saved;
};

struct Observations {
  std::mutex mutex;  // Comes before the recorder's locks, and guards the next two members.
  std::map<std::tuple<CUcontext, MemoryKind, bool>, std::shared_ptr<Site>> sites;
  std::map<CUdeviceptr, Live> live;

  std::array<Prediction, kMemoryKinds.size()> predictions{};
  std::atomic<Bytes> offered_bytes;
  std::atomic<std::uint64_t> copies;
  std::atomic<Bytes> copied_bytes;
  std::atomic<Clock::rep> in_copies;

  Prediction& prediction(MemoryKind kind) { return predictions.at(static_cast<std::size_t>(kind)); }
};

// Never destroyed, since static destructors call in.
Observations& seen() {
  static auto* const instance = new Observations;
  return *instance;
}

std::uint64_t in_nanoseconds(Clock::duration time) {
  return static_cast<std::uint64_t>(std::chrono::nanoseconds(time).count());
}

std::shared_ptr<Site> site_of(const Asked& asked) {
  CUcontext context = current_context();
  const std::tuple key{context, asked.kind, asked.write_combined};
  std::unique_lock lock(seen().mutex);
  if (const auto known = seen().sites.find(key); known != seen().sites.end()) return known->second;
  lock.unlock();
  CUdevice device = 0;
  std::size_t device_bytes = 0;
  int concurrent = 0;
  if (real_driver().ctx_get_device(&device) == CUDA_SUCCESS) {
    real_driver().device_total_mem(&device_bytes, device);
    real_driver().device_get_attribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                                       device);
  }
  observed_trace::start();
  const auto made = std::make_shared<Site>(
      Site{context, asked.kind, observed_trace::journal_for(asked.kind, device, device_bytes),
           CacheModel(asked.kind, device_bytes, concurrent != 0, process_settings().idle_release)});
  lock.lock();
  return seen().sites.try_emplace(key, made).first->second;
}

// The caller of these two holds the mutex.
void free_in_model(const Live& block) {
  if (block.modelled) block.site->model.free(*block.modelled, Clock::now());
}

// For a block that has gone without a free.
auto forget(std::map<CUdeviceptr, Live>::iterator entry) {
  const auto& [address, block] = *entry;
  observed_trace::freed(block.site->journal, {Address{address}, block.bytes});
  free_in_model(block);
  return seen().live.erase(entry);
}

// The driver does not say how much of a free was its wait for kernels. So that wait is made first,
// as the pool would make it, and the free then finds nothing to wait for.
void time_wait_of(const Live& block, Kind kind) {
  const bool is_valid = (kind == Kind::pinned_free) == (block.site->kind == MemoryKind::pinned);
  if (kind == Kind::async_free || !is_valid || block.site->context != current_context() ||
      !waits::take_launches()) {
    return;
  }
  const Clock::time_point start = Clock::now();
  if (captures::wait_unless_any() == CUDA_SUCCESS) waits::add(Clock::now() - start);
}

}  // namespace

void note_allocation(const Asked& asked, CUdeviceptr address, Clock::duration time) noexcept {
  const std::shared_ptr<Site> site = site_of(asked);
  const SampledStack stack(process_settings().stacks, asked.bytes);
  Observations& all = seen();
  const std::lock_guard lock(all.mutex);
  if (const auto stale = all.live.find(address); stale != all.live.end()) forget(stale);
  observed_trace::allocated(site->journal, {Address{address}, asked.bytes}, in_nanoseconds(time));
  const CacheModel::Block block = site->model.allocate(asked.bytes, Clock::now());
  all.live[address] = {site, asked.bytes, time, block};
  Prediction& prediction = all.prediction(asked.kind);
  ++(block.hit ? prediction.hits : prediction.misses);
  if (block.hit) prediction.saved += time.count();
}

void note_shortage(const Asked& asked, Clock::duration time) noexcept {
  const std::shared_ptr<Site> site = site_of(asked);
  const SampledStack stack(process_settings().stacks, asked.bytes);
  site->journal.allocated({Address::null, asked.bytes}, Journal::kNoStream, in_nanoseconds(time));
}

CUresult free(Kind kind, CUdeviceptr address, CUstream stream,
              const std::function<CUresult()>& call) {
  Observations& all = seen();
  std::unique_lock lock(all.mutex);
  // The block leaves the table first: once it is freed, another thread may be given its address.
  auto entry = all.live.extract(address);
  lock.unlock();
  const Clock::time_point start = Clock::now();
  if (!entry) {
    const CUresult result = call();
    counts::add_passed(kind, Clock::now() - start);
    return result;
  }

  const Live& block = entry.mapped();
  const Journal& journal = block.site->journal;
  const Extent extent{Address{address}, block.bytes};
  observed_trace::freed(journal, extent, stream);
  time_wait_of(block, kind);
  const Clock::time_point after_wait = Clock::now();
  const CUresult result = call();
  const Clock::time_point end = Clock::now();
  counts::add_passed(kind, end - start);

  lock.lock();
  if (result != CUDA_SUCCESS) {
    observed_trace::allocated(journal, extent);
    all.live.insert(std::move(entry));
    return result;
  }
  // A free may still have waited for work that no hook sees, so it counts for no more than twice
  // the block's allocation.
  if (block.modelled && block.modelled->hit)
    all.prediction(block.site->kind).saved += std::min(end - after_wait, 2 * block.took).count();
  free_in_model(block);
  return result;
}

void never_reuse(CUdeviceptr address) noexcept {
  const std::lock_guard lock(seen().mutex);
  const auto above = seen().live.upper_bound(address);
  if (above == seen().live.begin()) return;
  auto& [begin, block] = *std::prev(above);
  if (address - begin >= block.bytes || !block.modelled || block.site->kind == MemoryKind::pinned)
    return;
  block.site->model.disown(*block.modelled);
  block.modelled.reset();
}

void note_context_end(CUcontext context) noexcept {
  Observations& all = seen();
  const std::lock_guard lock(all.mutex);
  for (auto entry = all.live.begin(); entry != all.live.end();)
    entry = entry->second.site->context == context ? forget(entry) : std::next(entry);
  std::erase_if(all.sites, [&](const auto& site) { return site.second->context == context; });
}

void note_pageable_copy(transfer::Direction direction, Bytes bytes, Clock::duration time) noexcept {
  if (!process_settings().stage_copies || bytes < smallest_staged(direction) ||
      (seen().offered_bytes += bytes) < kBytesThatRepayTheStart)
    return;
  const Clock::duration longest = std::chrono::nanoseconds(bytes / kSlowestBytesPerNanosecond);
  ++seen().copies;
  seen().copied_bytes += bytes;
  seen().in_copies += std::min(time, longest).count();
}

CacheUses cache_uses() noexcept {
  CacheUses uses;
  for (std::size_t kind = 0; kind < uses.size(); ++kind) {
    const Prediction& prediction = seen().predictions.at(kind);
    uses.at(kind) = {prediction.hits, prediction.misses, Clock::duration(prediction.saved)};
  }
  return uses;
}

LargeCopies large_copies() noexcept {
  return {seen().copies, seen().copied_bytes, Clock::duration(seen().in_copies)};
}

// The old state is not destroyed: a thread that no longer exists may have been changing it.
void restart_in_child() noexcept { new (&seen()) Observations; }

}  // namespace warmpool::preload::observer
