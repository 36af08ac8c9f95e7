#include "memory/whole_blocks.hpp"

#include <algorithm>
#include <utility>

#include "order/wait_gate.hpp"

namespace warmpool {

using driver::api;

WholeBlocks::Source WholeBlocks::device_memory(const driver::Context& context) {
  return {.allocate = [](CUdeviceptr* address,
                         std::size_t bytes) noexcept { return api().mem_alloc(address, bytes); },
          .can_free_async = context.has(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)};
}

WholeBlocks::Entry WholeBlocks::allocate_bytes(const Request& request, Bytes padding) {
  const Bytes counted = request.size + padding;
  const Bytes size = request.exact != 0 ? request.exact + padding : counted;
  // The driver takes memory from the device 2 MiB at a time.
  if (footprint_.headroom() != 0 && footprint_.device_room() < round_up(size, kTract)) return {};
  if (!footprint_.claim(counted)) return {};
  CUdeviceptr begin = 0;
  const CUresult result = footprint_.times.call(source_.call, source_.allocate, &begin, size);
  if (result == CUDA_SUCCESS) {
    footprint_.confirm();
    return {request.size, {Address{begin}, size}, counted};
  }
  footprint_.cancel(counted);
  if (result != CUDA_ERROR_OUT_OF_MEMORY) driver::throw_failure(result, "allocate memory");
  return {};
}

Extent WholeBlocks::allocate(const Request& request) {
  const driver::Scope scope(context_.handle);
  Entry entry = allocate_bytes(request, request.alignment - kUnit);
  // Drivers align to 512 B, but promise only 256 B.
  if (round_up(entry.allocation.begin, kUnit) != entry.allocation.begin) {
    driver::check(free_behind_gate(entry), "free device memory");
    footprint_.gave_back(entry.counted);
    entry = allocate_bytes(request, request.alignment);
  }
  if (!entry.allocation) return {};
  const Extent block{round_up(entry.allocation.begin, request.alignment), request.size};
  footprint_.ranges.add(block);
  const std::lock_guard lock(mutex_);
  blocks_[block.begin] = entry;
  count(entry.size, true);
  return block;
}

void WholeBlocks::count(Bytes size, bool taken) {
  constexpr std::size_t kMostSizes = 4096;
  if (!held_.contains(size) && (!taken || held_.size() == kMostSizes)) return;
  Count& held = held_[size];
  held.now = taken ? held.now + 1 : held.now - 1;
  held.most = std::max(held.most, held.now);
}

std::vector<Blocks> WholeBlocks::most_held() const {
  std::vector<Blocks> blocks;
  const std::lock_guard lock(mutex_);
  for (const auto& [size, held] : held_) blocks.push_back({size, held.most});
  std::stable_sort(blocks.begin(), blocks.end(),
                   [](Blocks a, Blocks b) { return a.count > b.count; });
  return blocks;
}

CUresult WholeBlocks::free_behind_gate(const Entry& entry) const noexcept {
  const WaitGate::Closed closed(WaitGate::of_device(context_.device));
  return footprint_.times.call(DriverCall::mem_free, api().mem_free,
                               number(entry.allocation.begin));
}

template <typename Free>
void WholeBlocks::remove(Address block, Free free) {
  std::unique_lock lock(mutex_);
  // The block leaves the table first: once it is freed, another thread may be given its address.
  auto entry = blocks_.extract(block);
  lock.unlock();
  if (!entry) return;  // A reset took it.
  const Extent range{block, entry.mapped().size};
  footprint_.ranges.remove(range);
  const CUresult result = free(entry.mapped());
  if (result != CUDA_SUCCESS) footprint_.ranges.add(range);
  lock.lock();
  if (result == CUDA_SUCCESS) {
    count(entry.mapped().size, false);
    return footprint_.gave_back(entry.mapped().counted);
  }
  blocks_.insert(std::move(entry));
  driver::throw_failure(result, "free device memory");
}

CUresult WholeBlocks::poison(const Entry& entry, CUstream stream) const noexcept {
  if (!source_.poison) return CUDA_SUCCESS;
  return api().memset_d8_async(number(entry.allocation.begin), kPoison, entry.allocation.size,
                               stream);
}

void WholeBlocks::free(Address block) {
  const driver::Scope scope(context_.handle);
  CUstream stream = source_.poison ? own_stream() : nullptr;
  remove(block, [&](const Entry& entry) {
    const CUresult result = poison(entry, stream);
    return result == CUDA_SUCCESS ? free_behind_gate(entry) : result;
  });
}

bool WholeBlocks::disown(Address block) {
  if (allocation_of(block).begin != block) return false;
  remove(block, [](const Entry& /*entry*/) { return CUDA_SUCCESS; });
  return true;
}

void WholeBlocks::free_async(Address block) {
  const driver::Scope scope(context_.handle);
  CUstream stream = own_stream();
  remove(block, [&](const Entry& entry) {
    const CUresult result = poison(entry, stream);
    return result == CUDA_SUCCESS
               ? footprint_.times.call(DriverCall::mem_free_async, api().mem_free_async,
                                       number(entry.allocation.begin), stream)
               : result;
  });
}

// The free is queued on `own_stream`, because the caller's stream cannot be synchronised once this
// call has returned.
void WholeBlocks::free_after(Address block, CUstream stream) {
  const driver::Scope scope(context_.handle);
  CUstream own = own_stream();
  CUevent event = nullptr;
  driver::check(api().event_create(&event, CU_EVENT_DISABLE_TIMING), "create an event");
  CUresult result = api().event_record(event, stream);
  if (result == CUDA_SUCCESS) result = api().stream_wait_event(own, event, 0);
  // Nothing keeps the event, so a failed destruction is tried again at once.
  if (api().event_destroy(event) != CUDA_SUCCESS) api().event_destroy(event);
  driver::check(result, "order a free after its stream");
  free_async(block);
}

void WholeBlocks::finish_frees() {
  const driver::Scope scope(context_.handle);
  driver::check(api().stream_synchronize(own_stream()), "finish freeing device memory");
}

CUstream WholeBlocks::own_stream() {
  const std::lock_guard lock(mutex_);
  if (stream_ == nullptr)
    driver::check(api().stream_create(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  return stream_;
}

void WholeBlocks::note_free(Address block) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = blocks_.find(block); entry != blocks_.end())
    entry->second.last_free = ++frees_;
}

std::uint64_t WholeBlocks::frees_since(Address block) const {
  const std::lock_guard lock(mutex_);
  const auto entry = blocks_.find(block);
  return frees_ - (entry != blocks_.end() ? entry->second.last_free : 0);
}

void WholeBlocks::enable_peer_access(int peer) {
  const driver::Context theirs = driver::Context::retain(peer);
  {
    const std::lock_guard lock(mutex_);
    peers_.push_back(theirs);
  }
  const driver::Scope scope(theirs.handle);
  const CUresult result = api().ctx_enable_peer_access(context_.handle, 0);
  if (result != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) driver::check(result, "enable peer access");
}

void WholeBlocks::close(bool context_alive) noexcept {
  std::unique_lock lock(mutex_);
  const auto blocks = std::exchange(blocks_, {});
  const auto peers = std::exchange(peers_, {});
  CUstream stream = std::exchange(stream_, nullptr);
  lock.unlock();
  for (const driver::Context& peer : peers) peer.release();
  if (!context_alive) return;
  for (const auto& [begin, entry] : blocks) static_cast<void>(free_behind_gate(entry));
  if (stream == nullptr) return;
  api().stream_synchronize(stream);
  api().stream_destroy(stream);
}

Extent WholeBlocks::block_around(Address address) const {
  const std::lock_guard lock(mutex_);
  const auto above = blocks_.upper_bound(address);
  if (above == blocks_.begin()) return {};
  const Extent block{std::prev(above)->first, std::prev(above)->second.size};
  return block.contains(address) ? block : Extent{};
}

Extent WholeBlocks::allocation_of(Address block) const {
  const std::lock_guard lock(mutex_);
  const auto entry = blocks_.find(block);
  return entry != blocks_.end() ? entry->second.allocation : Extent{};
}

}  // namespace warmpool
