// The owner's side of the table.
#include <bit>

#include "api/default_pools.hpp"
#include "api/owner/crossing.hpp"
#include "api/owner/parts.hpp"
#include "api/regions.hpp"
#include "base/failure.hpp"
#include "base/process/threads.hpp"
#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot_maker.hpp"
#include "memory/host.hpp"
#include "order/identity.hpp"
#include "pool/managed.hpp"
#include "record/retry.hpp"
#include "record/stack_source.hpp"
#include "record/stat_names.hpp"

namespace warmpool::owner {
namespace {

using detail::LocalPool;
using detail::Parts;
using detail::RawBuffer;

LocalPool& pool_on(int device) { return LocalPool::of(default_pool(device)); }

[[noreturn]] void refuse_unknown_call() {
  fail(Code::not_supported,
       "the copy of warmpool that owns the default pools is too old for this call\n"
       "  build all parts of the program with the same release");
}

// A newer copy may know more kinds, which must not be served as device memory.
MemoryKind known(MemoryKind kind) {
  if (kind > kMemoryKinds.back()) refuse_unknown_call();
  return kind;
}

int answer(Question question, MemoryKind kind, const void* pointer, Errors errors) noexcept {
  return reply(errors, [&]() -> int {
    known(kind);
    switch (question) {
      case Question::current_device:
        return current_default_device();
      case Question::device_to_free_on:
        return device_to_free_on(kind, pointer);
      case Question::is_owned:
        return is_owned_by_a_default_pool(kind, pointer) ? 1 : 0;
      case Question::has_started_cuda:
        return driver::loaded() != nullptr ? 1 : 0;
      case Question::is_contained:
        return is_in_a_default_pool(pointer) ? 1 : 0;
      case Question::share_with_children:
        host::share_with_children();
        return 0;
      case Question::has_kind:
        return 1;
      case Question::set_retry_source:
        retry::set_source(*static_cast<const retry::Source*>(pointer));
        return 0;
      case Question::identify_stream: {
        auto* const stream = static_cast<StreamQuestion*>(const_cast<void*>(pointer));
        stream->id = static_cast<std::uint64_t>(identify(stream->handle));
        return 0;
      }
      case Question::enter_region:
      case Question::leave_region:
      case Question::pause_region_dropping:
      case Question::pause_region_keeping:
      case Question::resume_region:
      case Question::current_region:
      case Question::require_running_region:
        return serve_region_order(question, *static_cast<RegionOrder*>(const_cast<void*>(pointer)));
    }
    refuse_unknown_call();
  });
}

void open(int device, Listener settings, Errors errors) noexcept {
  reply(errors, [&] {
    LocalPool& pool = pool_on(device);
    // The preload only borrows the context, but whoever calls the pool may count on it to last.
    for (detail::KindPool& kind : pool.pools) kind.arenas().keep_context();
    for (const SettingInfo& setting : list_settings()) {
      ask(settings.hear, settings.user, setting.name.c_str(),
          pool.device.settings.get(setting.name).c_str(), std::uint64_t{0});
    }
  });
}

void* allocate(int device, const Allocation* wanted, Errors errors) noexcept {
  return reply(errors, [&] {
    LocalPool& pool = pool_on(device);
    const auto& [kind, manner, bytes, alignment, flags, plain] = *wanted;
    if (manner > Allocation::Manner::no_growth) refuse_unknown_call();
    const Effort effort =
        manner == Allocation::Manner::no_growth ? Effort::no_growth : Effort::full;
    if (known(kind) == MemoryKind::pinned) return pool.pools.allocate_pinned(bytes, flags, effort);
    const auto stream = plain != nullptr ? std::optional(Parts::stream(*plain)) : std::nullopt;
    if (kind == MemoryKind::managed) {
      return detail::allocate_managed(pool.pools, bytes, Alignment(alignment),
                                      (flags & Allocation::kPrefetch) != 0 ? stream : std::nullopt);
    }
    if (manner == Allocation::Manner::aligned) {
      return pool.device_memory().allocate_aligned(bytes, Alignment(alignment), stream);
    }
    return stream ? pool.device_memory().allocate(bytes, *stream, effort)
                  : pool.device_memory().allocate(bytes, effort);
  });
}

void deallocate(int device, MemoryKind kind, void* block, const PlainStream* stream,
                Errors errors) noexcept {
  reply(errors, [&] {
    detail::KindPool& memory = pool_on(device).pools.pool_of(known(kind), block);
    stream != nullptr ? memory.deallocate(block, Parts::stream(*stream)) : memory.deallocate(block);
  });
}

RawBuffer buffer_for(Pool& pool, const Allocation& wanted) {
  const Stream stream = Parts::stream(*wanted.stream);
  switch (wanted.kind) {
    case MemoryKind::device:
      return {pool, wanted.bytes, 1, Alignment(wanted.alignment), stream};
    case MemoryKind::pinned:
      return {pool, wanted.bytes, 1, detail::PinnedFlags{wanted.flags}, stream};
    case MemoryKind::managed:
      return {pool, wanted.bytes, 1,
              detail::ManagedFlags{(wanted.flags & Allocation::kPrefetch) != 0}, stream};
  }
  refuse_unknown_call();
}

void make_buffer(int device, const Allocation* wanted, PlainBuffer* made, Errors errors) noexcept {
  reply(errors, [&] {
    RawBuffer buffer = buffer_for(default_pool(device), *wanted);
    *made = Parts::plain(buffer);
    buffer.release();
  });
}

void use_buffer(BufferCall which, PlainBuffer* plain, PlainStream stream, Errors errors) noexcept {
  RawBuffer buffer;
  plain->pool &= ~kForeign;
  Parts::fill(buffer, *plain);
  if (which == BufferCall::destroy) return;
  reply(errors, [&] {
    if (which == BufferCall::set_stream) return buffer.set_stream(Parts::stream(stream));
    if (which == BufferCall::record_use) return buffer.record_use(Parts::stream(stream));
    refuse_unknown_call();
  });
  *plain = Parts::plain(buffer);
  buffer.release();
}

std::uint64_t life_of(const detail::KindPool& memory) {
  const std::uint64_t serial = memory.arena_serial();
  return memory.was_reset_since(serial) ? 0 : serial;
}

WarmUp from_plain(const Plan& plan) {
  WarmUp whole{.device_bytes = plan.device_bytes,
               .pinned_bytes = plan.pinned_bytes,
               .device_blocks = {plan.device_blocks, plan.device_blocks + plan.device_block_count},
               .pinned_blocks = {plan.pinned_blocks, plan.pinned_blocks + plan.pinned_block_count},
               .streams = plan.streams,
               .copies = plan.copies,
               .kernels = {plan.kernels, plan.kernels + plan.kernel_count},
               .profile = plan.profile};
  if (plan.dummy_frame != nullptr) whole.dummy_frame = [&] { ask(plan.dummy_frame, plan.user); };
  return whole;
}

void run_plan(Pool& pool, const ManagedPlan& order) {
  std::optional<process::BackgroundWork> work;
  if (order.plan->in_background) work.emplace();
  WarmUp plan = from_plain(*order.plan);
  plan.managed_blocks.assign(order.blocks, order.blocks + order.block_count);
  const WarmUpReport report = pool.warm_up(plan);
  for (const WarmUpStep& step : report.steps) {
    ask(order.steps.hear, order.steps.user, step.name.c_str(), "",
        static_cast<std::uint64_t>(step.took.count()));
  }
  *order.outcome = {report.total.count(), report.used_profile};
}

void deallocate_behind(KnownUsers users, detail::KindPool& memory, void* block) {
  if (users == KnownUsers::own_stream) return memory.deallocate_on_own_stream(block);
  if (users == KnownUsers::nobody) return memory.deallocate_unused(block);
  memory.deallocate_behind_all(block);
}

void perform(Pool& pool, Call which, Operands& operands) {
  const MemoryKind kind = known(operands.kind);
  detail::KindPools& pools = LocalPool::of(pool).pools;
  const Stream stream = Parts::stream(operands.stream);
  void* const block = const_cast<void*>(operands.pointer);
  std::uint64_t& number = operands.number;
  switch (which) {
    case Call::record_use:
      return pool.record_use(block, stream);
    case Call::attach:
      operands.stream = Parts::plain(LocalPool::of(pool).attach_plainly(stream));
      return;
    case Call::detach:
      return LocalPool::of(pool).detach(stream);
    case Call::owns:
      number = pools.owns(kind, block) ? 1 : 0;
      return;
    case Call::trim:
      number = pools.trim(kind, number);
      return;
    case Call::set_limit_in_bytes:
      return pools.set_limit(kind, Amount(number));
    case Call::set_limit_as_share:
      return pools.set_limit(kind, Amount::share(std::bit_cast<double>(number)));
    case Call::remove_limit:
      return pools.set_limit(kind, std::nullopt);
    case Call::warm_up_thread:
      return pool.warm_up_thread();
    case Call::warm_up_thread_on_stream:
      return pool.warm_up_thread(stream);
    case Call::ready_stream:
      operands.stream = Parts::plain(pool.ready_stream(number));
      return;
    case Call::save_profile:
      return pool.save_profile(static_cast<const char*>(operands.pointer));
    case Call::share_graph_memory:
      return pool.share_graph_memory(stream, GraphGroup{number});
    case Call::enable_peer_access:
      return pool.enable_peer_access(static_cast<int>(number));
    case Call::export_block:
      *operands.exported = pool.export_block(block);
      return;
    case Call::is_backing_whole:
      number = pool.backing() == Backing::whole ? 1 : 0;
      return;
    case Call::deallocate_behind_all:
      return deallocate_behind(KnownUsers{number}, pools.pool_of(kind, block), block);
    case Call::repeat_addresses:
      return LocalPool::of(pool).device_memory().repeat_addresses();
    case Call::lend:
      return pools.pool_of(kind, block).lend(block, stream.handle());
    case Call::warm_up_with_managed:
      return run_plan(pool, *static_cast<const ManagedPlan*>(operands.pointer));
    case Call::life_of_memory:
      number = life_of(pools.pool_of(kind, block));
      return;
  }
  refuse_unknown_call();
}

void call(int device, Call which, Operands* operands, Errors errors) noexcept {
  reply(errors, [&] { perform(default_pool(device), which, *operands); });
}

void copy(int device, bool to_device, const Copy* pieces, std::size_t count, PlainStream stream,
          Errors errors) noexcept {
  reply(errors, [&] {
    pool_on(device).stager.copy(to_device ? Direction::to_device : Direction::to_host,
                                {pieces, count}, Parts::stream(stream));
  });
}

void stats(int device, MemoryKind kind, Listener figures, Errors errors) noexcept {
  reply(errors, [&] {
    const Stats all = pool_on(device).pools.stats(known(kind));
    for (const NamedStat& stat : kNamedStats) {
      // The names are whole literals, so they end in a zero.
      ask(figures.hear, figures.user, stat.name.data(), "", all.*stat.field);
    }
  });
}

void warm_up(int device, const Plan* plan, Listener steps, Outcome* outcome,
             Errors errors) noexcept {
  reply(errors, [&] { run_plan(default_pool(device), {plan, nullptr, 0, steps, outcome}); });
}

void on_out_of_memory(int device, const Callback* callback, Errors errors) noexcept {
  reply(errors, [&] {
    if (callback->call == nullptr) return default_pool(device).on_out_of_memory(nullptr);
    const std::shared_ptr<void> user(callback->user, callback->release);
    default_pool(device).on_out_of_memory([function = callback->call, user](const Shortage& what) {
      return ask(function, user.get(), what.bytes, what.device, what.attempt);
    });
  });
}

std::uint32_t enter_tag(const char* name, std::size_t size) noexcept {
  return std::exchange(labels::current, Stamp(labels::of_tag({name, size}))).bits();
}

void leave_tag(std::uint32_t outer) noexcept { labels::current = Stamp::of_bits(outer); }

void snapshot(Listener file, Errors errors) noexcept {
  reply(errors, [&] {
    if (process::forked()) process::throw_cuda_is_gone();
    inspect::SnapshotMaker maker(inspect::SnapshotMaker::For::a_file);
    ask(file.hear, file.user, "snapshot", to_json(maker.make("request")).c_str(), std::uint64_t{0});
  });
}

}  // namespace

constinit const Table own_table = {.version = kVersion,
                                   .size = sizeof(Table),
                                   .answer = answer,
                                   .open = open,
                                   .allocate = allocate,
                                   .deallocate = deallocate,
                                   .make_buffer = make_buffer,
                                   .use_buffer = use_buffer,
                                   .call = call,
                                   .copy = copy,
                                   .stats = stats,
                                   .warm_up = warm_up,
                                   .on_out_of_memory = on_out_of_memory,
                                   .enter_tag = enter_tag,
                                   .leave_tag = leave_tag,
                                   .snapshot = snapshot,
                                   .set_stack_source = labels::set_stack_source};

}  // namespace warmpool::owner
