// The owner's side of the table.
#include <bit>

#include "api/default_pools.hpp"
#include "api/owner/crossing.hpp"
#include "api/owner/parts.hpp"
#include "base/failure.hpp"
#include "base/process/threads.hpp"
#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot_maker.hpp"
#include "memory/host.hpp"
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
bool is_pinned(Kind kind) {
  if (kind != Kind::device && kind != Kind::pinned) refuse_unknown_call();
  return kind == Kind::pinned;
}

int answer(Question question, Kind kind, const void* pointer, Errors errors) noexcept {
  return reply(errors, [&]() -> int {
    static_cast<void>(is_pinned(kind));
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
    }
    refuse_unknown_call();
  });
}

void open(int device, Listener settings, Errors errors) noexcept {
  reply(errors, [&] {
    LocalPool& pool = pool_on(device);
    // The preload only borrows the context, but whoever calls the pool may count on it to last.
    for (detail::KindPool* kind : pool.kinds()) kind->arenas().keep_context();
    for (const SettingInfo& setting : list_settings()) {
      ask(settings.hear, settings.user, setting.name.c_str(),
          pool.made_with.get(setting.name).c_str(), std::uint64_t{0});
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
    if (is_pinned(kind)) return pool.pinned.allocate(bytes, flags, effort);
    const auto stream = plain != nullptr ? std::optional(Parts::stream(*plain)) : std::nullopt;
    if (manner == Allocation::Manner::aligned) {
      return pool.memory.allocate_aligned(bytes, Alignment(alignment), stream);
    }
    return stream ? pool.memory.allocate(bytes, *stream, effort)
                  : pool.memory.allocate(bytes, effort);
  });
}

void deallocate(int device, Kind kind, void* block, const PlainStream* stream,
                Errors errors) noexcept {
  reply(errors, [&] {
    LocalPool& pool = pool_on(device);
    detail::KindPool& memory = is_pinned(kind) ? pool.pinned.kind_of(block) : pool.memory;
    stream != nullptr ? memory.deallocate(block, Parts::stream(*stream)) : memory.deallocate(block);
  });
}

void make_buffer(int device, const Allocation* wanted, PlainBuffer* made, Errors errors) noexcept {
  reply(errors, [&] {
    Pool& pool = default_pool(device);
    const Stream stream = Parts::stream(*wanted->stream);
    RawBuffer buffer =
        is_pinned(wanted->kind)
            ? RawBuffer(pool, wanted->bytes, 1, detail::PinnedFlags{wanted->pinned_flags}, stream)
            : RawBuffer(pool, wanted->bytes, 1, Alignment(wanted->alignment), stream);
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

detail::KindPool& memory_of(Pool& pool, Kind kind, void* block) {
  LocalPool& parts = LocalPool::of(pool);
  return is_pinned(kind) ? parts.pinned.kind_of(block) : parts.memory;
}

std::uint64_t life_of(const detail::KindPool& memory) {
  const std::uint64_t serial = memory.arena_serial();
  return memory.was_reset_since(serial) ? 0 : serial;
}

// As on the default stream of a thread that has ended, which only a wait for the device finishes.
void deallocate_behind_all(detail::KindPool& memory, void* block) {
  const Arena* arena = memory.arenas().latest();
  if (arena == nullptr) return memory.deallocate(block);
  memory.deallocate_on(block,
                       {CU_STREAM_PER_THREAD, arena->context().handle, ThreadSerial{UINT64_MAX}});
}

void perform(Pool& pool, Call which, Operands& operands) {
  const bool pinned = is_pinned(operands.kind);
  const Stream stream = Parts::stream(operands.stream);
  void* const block = const_cast<void*>(operands.pointer);
  std::uint64_t& number = operands.number;
  const auto set_limit = [&](std::optional<Amount> limit) {
    pinned ? pool.set_pinned_limit(limit) : pool.set_limit(limit);
  };
  switch (which) {
    case Call::record_use:
      return pool.record_use(block, stream);
    case Call::attach:
      operands.stream = Parts::plain(LocalPool::of(pool).memory.attach(stream));
      return;
    case Call::detach:
      return LocalPool::of(pool).detach(stream);
    case Call::owns:
      number = (pinned ? pool.owns_pinned(block) : pool.owns(block)) ? 1 : 0;
      return;
    case Call::trim:
      number = pinned ? pool.trim_pinned(number) : pool.trim(number);
      return;
    case Call::set_limit_in_bytes:
      return set_limit(Amount(number));
    case Call::set_limit_as_share:
      return set_limit(Amount::share(std::bit_cast<double>(number)));
    case Call::remove_limit:
      return set_limit(std::nullopt);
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
      return deallocate_behind_all(memory_of(pool, operands.kind, block), block);
    case Call::life_of_memory:
      number = life_of(memory_of(pool, operands.kind, block));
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

void stats(int device, Kind kind, Listener figures, Errors errors) noexcept {
  reply(errors, [&] {
    const Pool& pool = default_pool(device);
    const Stats all = is_pinned(kind) ? pool.pinned_stats() : pool.stats();
    for (const NamedStat& stat : kNamedStats) {
      // The names are whole literals, so they end in a zero.
      ask(figures.hear, figures.user, stat.name.data(), "", all.*stat.field);
    }
  });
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

void warm_up(int device, const Plan* plan, Listener steps, Outcome* outcome,
             Errors errors) noexcept {
  reply(errors, [&] {
    std::optional<process::BackgroundWork> work;
    if (plan->in_background) work.emplace();
    const WarmUpReport report = default_pool(device).warm_up(from_plain(*plan));
    for (const WarmUpStep& step : report.steps) {
      ask(steps.hear, steps.user, step.name.c_str(), "",
          static_cast<std::uint64_t>(step.took.count()));
    }
    *outcome = {report.total.count(), report.used_profile};
  });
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
