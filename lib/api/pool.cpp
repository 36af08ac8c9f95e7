// Each member serves a pool of this copy, or forwards to the copy that owns the default pools.
#include "warmpool/pool.hpp"

#include <utility>

#include "api/c/errors.hpp"
#include "api/local_pool.hpp"
#include "api/owner/forward.hpp"
#include "api/owner/parts.hpp"
#include "base/log.hpp"
#include "pool/managed.hpp"

namespace warmpool {
namespace {

using detail::LocalPool;
using detail::Parts;
using owner::Call;
using owner::is_foreign;
namespace forward = owner::forward;

constexpr auto kNoGrowth = owner::Allocation::Manner::no_growth;

bool is_local(const LocalPool* pool) noexcept { return !is_foreign(pool); }

template <typename Allocate>
void* null_on_failure(Allocate allocate) noexcept {
  try {
    return allocate();
  } catch (const std::bad_alloc&) {
    log::write_current_exception(LogLevel::info);
  } catch (...) {
    log::write_current_exception(LogLevel::error);
  }
  return nullptr;
}

// Every block's alignment is also what textures need of a row.
template <typename Allocate>
Pitched pitched(Bytes width, std::size_t height, Allocate allocate) {
  if (width == 0 || height == 0) return {};
  const Bytes pitch = width <= kLargestBlock ? round_up(width, kUnit) : width;
  return {allocate(detail::saturated_product(height, pitch)), pitch};
}

// The calls that every kind of memory has.

bool owns_in(const Pool& pool, MemoryKind kind, const void* pointer) noexcept {
  if (is_local(Parts::pool_of(pool))) return LocalPool::of(pool).pools.owns(kind, pointer);
  return forward::has_kind(kind) &&
         forward::call(pool, Call::owns, {.kind = kind, .pointer = pointer}).number != 0;
}

Bytes trim_in(const Pool& pool, MemoryKind kind, Bytes keep) {
  if (is_local(Parts::pool_of(pool))) return LocalPool::of(pool).pools.trim(kind, keep);
  if (!forward::has_kind(kind)) return 0;
  return forward::call(pool, Call::trim, {.kind = kind, .number = keep}).number;
}

void set_limit_in(const Pool& pool, MemoryKind kind, std::optional<Amount> limit) {
  if (is_local(Parts::pool_of(pool))) return LocalPool::of(pool).pools.set_limit(kind, limit);
  forward::set_limit(pool, kind, limit);
}

Stats stats_in(const Pool& pool, MemoryKind kind) {
  if (is_local(Parts::pool_of(pool))) return LocalPool::of(pool).pools.stats(kind);
  return forward::stats(pool, kind);
}

void* allocate_managed_in(const Pool& pool, Bytes bytes, Alignment alignment,
                          std::optional<Stream> prefetch_on) {
  if (is_local(Parts::pool_of(pool)))
    return detail::allocate_managed(LocalPool::of(pool).pools, bytes, alignment, prefetch_on);
  return forward::allocate_managed(pool, bytes, alignment, prefetch_on);
}

}  // namespace

Pool::Pool() : Pool(Settings::from_environment()) {}
Pool::Pool(int device) : Pool(device, Settings::from_environment()) {}
Pool::Pool(const Settings& settings) : pool_(LocalPool::create(std::nullopt, settings)) {}
Pool::Pool(int device, const Settings& settings) : pool_(LocalPool::create(device, settings)) {}

// The bytes of a static Pool stay, and later static destructors free through them. The library is
// built with -fno-lifetime-dse, under which a destructor's stores are kept.
Pool::~Pool() {
  if (is_local(pool_)) pool_ = LocalPool::destroy(pool_);
}

void* Pool::allocate(std::size_t bytes) {
  if (is_foreign(pool_)) return forward::allocate(*this, bytes);
  return pool_->device_memory().allocate(bytes);
}

void* Pool::allocate(std::size_t bytes, Stream stream) {
  if (is_foreign(pool_)) return forward::allocate(*this, bytes, stream);
  return pool_->device_memory().allocate(bytes, stream);
}

void* Pool::allocate(std::size_t bytes, Alignment alignment) {
  if (is_foreign(pool_)) return forward::allocate_aligned(*this, bytes, alignment, std::nullopt);
  return pool_->device_memory().allocate_aligned(bytes, alignment, std::nullopt);
}

void* Pool::allocate(std::size_t bytes, Alignment alignment, Stream stream) {
  if (is_foreign(pool_)) return forward::allocate_aligned(*this, bytes, alignment, stream);
  return pool_->device_memory().allocate_aligned(bytes, alignment, stream);
}

void* Pool::allocate(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return null_on_failure([&] { return allocate(bytes); });
}

void* Pool::allocate(std::size_t bytes, Stream stream, const std::nothrow_t& /*tag*/) noexcept {
  return null_on_failure([&] { return allocate(bytes, stream); });
}

void* Pool::try_allocate(std::size_t bytes, Stream stream) {
  if (is_foreign(pool_)) return forward::allocate(*this, bytes, stream, kNoGrowth);
  return pool_->device_memory().allocate(bytes, stream, Effort::no_growth);
}

Pitched Pool::allocate_pitched(std::size_t width_bytes, std::size_t height) {
  return pitched(width_bytes, height, [&](Bytes bytes) { return allocate(bytes); });
}

Pitched Pool::allocate_pitched(std::size_t width_bytes, std::size_t height, Stream stream) {
  return pitched(width_bytes, height, [&](Bytes bytes) { return allocate(bytes, stream); });
}

void Pool::deallocate(void* block) {
  if (is_foreign(pool_)) return forward::deallocate(*this, block, MemoryKind::device);
  pool_->device_memory().deallocate(block);
}

void Pool::deallocate(void* block, Stream stream) {
  if (is_foreign(pool_)) return forward::deallocate(*this, block, stream, MemoryKind::device);
  pool_->device_memory().deallocate(block, stream);
}

void Pool::record_use(void* block, Stream stream) {
  if (is_local(pool_)) return pool_->pools.pool_of(block).record_use(block, stream);
  forward::call(*this, Call::record_use, {.pointer = block, .stream = Parts::plain(stream)});
}

Attachment Pool::attach(Stream stream) {
  return is_local(pool_) ? pool_->attach(stream) : forward::attach(*this, stream);
}

bool Pool::owns(const void* pointer) const noexcept {
  return owns_in(*this, MemoryKind::device, pointer);
}

std::size_t Pool::trim(std::size_t keep) { return trim_in(*this, MemoryKind::device, keep); }

void Pool::set_limit(std::optional<Amount> limit) {
  set_limit_in(*this, MemoryKind::device, limit);
}

void Pool::on_out_of_memory(OutOfMemoryCallback callback) {
  if (is_local(pool_)) return pool_->device_memory().shortages().set(std::move(callback));
  forward::on_out_of_memory(*this, std::move(callback));
}

void Pool::share_graph_memory(Stream stream, GraphGroup group) {
  if (is_local(pool_)) return pool_->device_memory().share_graph_memory(stream, group);
  forward::call(*this, Call::share_graph_memory,
                {.number = static_cast<std::uint64_t>(group), .stream = Parts::plain(stream)});
}

void Pool::enable_peer_access(int peer_device) {
  if (is_local(pool_)) return pool_->device_memory().arenas().enable_peer_access(peer_device);
  forward::call(*this, Call::enable_peer_access,
                {.number = static_cast<std::uint64_t>(peer_device)});
}

ExportedBlock Pool::export_block(void* block) {
  if (is_local(pool_)) return pool_->device_memory().export_block(block);
  ExportedBlock exported{};
  forward::call(*this, Call::export_block, {.pointer = block, .exported = &exported});
  return exported;
}

Stats Pool::stats() const { return stats_in(*this, MemoryKind::device); }

int Pool::device() const {
  return is_local(pool_) ? pool_->device.ordinal() : owner::device_in(pool_);
}

Backing Pool::backing() const {
  const bool whole = is_local(pool_)
                         ? !pool_->device_memory().arenas().open().backing().traits.is_mapped
                         : forward::call(*this, Call::is_backing_whole, {}).number != 0;
  return whole ? Backing::whole : Backing::mapped;
}

void* Pool::allocate_pinned(std::size_t bytes, unsigned flags) {
  if (is_foreign(pool_)) return forward::allocate_pinned(*this, bytes, flags);
  return pool_->pools.allocate_pinned(bytes, flags);
}

void* Pool::allocate_pinned(std::size_t bytes, const std::nothrow_t& tag) noexcept {
  return allocate_pinned(bytes, 0, tag);
}

void* Pool::allocate_pinned(std::size_t bytes, unsigned flags,
                            const std::nothrow_t& /*tag*/) noexcept {
  return null_on_failure([&] { return allocate_pinned(bytes, flags); });
}

void* Pool::try_allocate_pinned(std::size_t bytes, unsigned flags) {
  if (is_foreign(pool_)) return forward::allocate_pinned(*this, bytes, flags, kNoGrowth);
  return pool_->pools.allocate_pinned(bytes, flags, Effort::no_growth);
}

void Pool::deallocate_pinned(void* block) {
  if (is_foreign(pool_)) return forward::deallocate(*this, block, MemoryKind::pinned);
  pool_->pools.pool_of(MemoryKind::pinned, block).deallocate(block);
}

void Pool::deallocate_pinned(void* block, Stream stream) {
  if (is_foreign(pool_)) return forward::deallocate(*this, block, stream, MemoryKind::pinned);
  pool_->pools.pool_of(MemoryKind::pinned, block).deallocate(block, stream);
}

bool Pool::owns_pinned(const void* pointer) const noexcept {
  return owns_in(*this, MemoryKind::pinned, pointer);
}

std::size_t Pool::trim_pinned(std::size_t keep) { return trim_in(*this, MemoryKind::pinned, keep); }

void Pool::set_pinned_limit(std::optional<Amount> limit) {
  set_limit_in(*this, MemoryKind::pinned, limit);
}

Stats Pool::pinned_stats() const { return stats_in(*this, MemoryKind::pinned); }

void* Pool::allocate_managed(std::size_t bytes) {
  return allocate_managed(bytes, Alignment(kUnit));
}

void* Pool::allocate_managed(std::size_t bytes, Alignment alignment) {
  return allocate_managed_in(*this, bytes, alignment, std::nullopt);
}

void* Pool::allocate_managed(std::size_t bytes, PrefetchOn prefetch) {
  return allocate_managed_in(*this, bytes, Alignment(kUnit), prefetch.stream);
}

void* Pool::allocate_managed(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return null_on_failure([&] { return allocate_managed(bytes); });
}

void Pool::deallocate_managed(void* block) {
  if (is_foreign(pool_)) return forward::deallocate(*this, block, MemoryKind::managed);
  pool_->pools[kManagedRow].deallocate(block);
}

void Pool::deallocate_managed(void* block, Stream stream) {
  if (is_foreign(pool_)) return forward::deallocate(*this, block, stream, MemoryKind::managed);
  pool_->pools[kManagedRow].deallocate(block, stream);
}

bool Pool::owns_managed(const void* pointer) const noexcept {
  return owns_in(*this, MemoryKind::managed, pointer);
}

std::size_t Pool::trim_managed(std::size_t keep) {
  return trim_in(*this, MemoryKind::managed, keep);
}

void Pool::set_managed_limit(std::optional<Amount> limit) {
  set_limit_in(*this, MemoryKind::managed, limit);
}

Stats Pool::managed_stats() const { return stats_in(*this, MemoryKind::managed); }

void Pool::copy_to_device(void* to, const void* from, std::size_t bytes, Stream stream) {
  const Copy piece{to, from, bytes};
  copy_to_device(&piece, 1, stream);
}

void Pool::copy_to_host(void* to, const void* from, std::size_t bytes, Stream stream) {
  const Copy piece{to, from, bytes};
  copy_to_host(&piece, 1, stream);
}

void Pool::copy_to_device(const Copy* pieces, std::size_t count, Stream stream) {
  if (count != 0) require_not_null(pieces);
  if (is_foreign(pool_)) return forward::copy(*this, true, pieces, count, stream);
  pool_->stager.copy(Direction::to_device, {pieces, count}, stream);
}

void Pool::copy_to_host(const Copy* pieces, std::size_t count, Stream stream) {
  if (count != 0) require_not_null(pieces);
  if (is_foreign(pool_)) return forward::copy(*this, false, pieces, count, stream);
  pool_->stager.copy(Direction::to_host, {pieces, count}, stream);
}

WarmUpReport Pool::warm_up(const WarmUp& plan) {
  return is_local(pool_) ? pool_->warmer.run(plan) : forward::warm_up(*this, plan);
}

std::future<WarmUpReport> Pool::warm_up_in_background(WarmUp plan) {
  if (is_local(pool_)) return pool_->warmer.run_in_background(std::move(plan));
  return forward::warm_up_in_background(*this, std::move(plan));
}

void Pool::warm_up_thread() {
  if (is_local(pool_)) return pool_->warmer.prepare_thread(std::nullopt);
  forward::call(*this, Call::warm_up_thread, {});
}

void Pool::warm_up_thread(Stream stream) {
  if (is_local(pool_)) return pool_->warmer.prepare_thread(stream);
  forward::call(*this, Call::warm_up_thread_on_stream, {.stream = Parts::plain(stream)});
}

Stream Pool::ready_stream(std::size_t index) {
  if (is_local(pool_)) return pool_->warmer.streams().at(index);
  return Parts::stream(forward::call(*this, Call::ready_stream, {.number = index}).stream);
}

void Pool::save_profile(const std::string& path) {
  if (is_local(pool_)) return pool_->warmer.save_profile(path);
  forward::call(*this, Call::save_profile, {.pointer = path.c_str()});
}

Attachment::Attachment(Attachment&& other) noexcept
    : pool_(other.pool_), stream_(other.stream_), owning_(std::exchange(other.owning_, false)) {}

Attachment& Attachment::operator=(Attachment&& other) noexcept {
  Attachment old(std::move(other));
  std::swap(pool_, old.pool_);
  std::swap(stream_, old.stream_);
  std::swap(owning_, old.owning_);
  return *this;
}

Attachment::~Attachment() {
  if (!owning_) return;
  is_local(pool_) ? pool_->detach(stream_) : forward::detach(owner::device_in(pool_), stream_);
}

}  // namespace warmpool
