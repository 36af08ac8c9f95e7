#include "api/owner/forward.hpp"

#include <bit>

#include "api/c/errors.hpp"
#include "api/owner/conflict.hpp"
#include "api/owner/crossing.hpp"
#include "api/owner/election.hpp"
#include "api/owner/parts.hpp"
#include "memory/host.hpp"
#include "record/stat_names.hpp"

namespace warmpool::owner::forward {
namespace {

using detail::Parts;
using detail::RawBuffer;

int device_of(const Pool& pool) { return device_in(Parts::pool_of(pool)); }

// See `Question::has_kind`.
MemoryKind confirmed(MemoryKind kind) {
  static constinit std::atomic<MemoryKind> newest = MemoryKind::pinned;  // It guards no data.
  if (kind > newest.load(std::memory_order_relaxed)) {
    ask(table().answer, Question::has_kind, kind, nullptr);
    newest.store(kind, std::memory_order_relaxed);
  }
  return kind;
}

void* request(const Pool& pool, const Allocation& wanted) {
  confirmed(wanted.kind);
  return ask(table().allocate, device_of(pool), &wanted);
}

void request_buffer(RawBuffer& empty, int device, Allocation wanted, Stream stream) {
  const PlainStream plain = Parts::plain(stream);
  confirmed(wanted.kind);
  wanted.stream = &plain;
  PlainBuffer made{};
  ask(table().make_buffer, device, &wanted, &made);
  Parts::fill(empty, made);
}

void run_dummy_frame(const void* user, Errors errors) noexcept {
  reply(errors, [&] { (*static_cast<const std::function<void()>*>(user))(); });
}

Plan to_plain(const WarmUp& plan, bool in_background) {
  // Bound so that a new field does not compile until it is forwarded.
  const auto& [device_bytes, pinned_bytes, device_blocks, pinned_blocks, streams, copies, kernels,
               dummy_frame, profile, managed_blocks] = plan;
  return {.device_bytes = device_bytes,
          .pinned_bytes = pinned_bytes,
          .device_blocks = device_blocks.data(),
          .device_block_count = device_blocks.size(),
          .pinned_blocks = pinned_blocks.data(),
          .pinned_block_count = pinned_blocks.size(),
          .streams = streams,
          .kernels = kernels.data(),
          .kernel_count = kernels.size(),
          .dummy_frame = dummy_frame ? run_dummy_frame : nullptr,
          .user = &dummy_frame,
          .profile = profile.c_str(),
          .copies = copies,
          .in_background = in_background};
}

bool run_callback(void* user, std::size_t bytes, int device, int attempt, Errors errors) noexcept {
  const OutOfMemoryCallback& callback = *static_cast<OutOfMemoryCallback*>(user);
  return reply(errors, [&] { return callback({bytes, device, attempt}); });
}

void release_callback(void* user) noexcept { delete static_cast<OutOfMemoryCallback*>(user); }

}  // namespace

bool has_kind(MemoryKind kind) noexcept {
  try {
    confirmed(kind);
    return true;
  } catch (...) {
    return false;
  }
}

int answer(Question question, MemoryKind kind, const void* pointer) {
  return ask(table().answer, question, confirmed(kind), pointer);
}

void share_with_children() noexcept {
  code_of(LogLevel::info, [] { answer(Question::share_with_children); });
}

std::unique_ptr<Pool> open(int device) {
  if (host::is_shared_with_children()) share_with_children();
  SettingTexts settings;
  auto hear = [&](const char* name, const char* text, std::uint64_t /*number*/) {
    settings[name] = text;
  };
  ask(table().open, device, listener(hear));
  warn_if_settings_differ(table(), settings);
  return Parts::forwarding_pool(device);
}

void* allocate(const Pool& pool, std::size_t bytes) { return request(pool, {.bytes = bytes}); }

void* allocate(const Pool& pool, std::size_t bytes, Stream stream, Allocation::Manner manner) {
  const PlainStream plain = Parts::plain(stream);
  return request(pool, {.manner = manner, .bytes = bytes, .stream = &plain});
}

void* allocate_aligned(const Pool& pool, std::size_t bytes, Alignment alignment,
                       std::optional<Stream> stream) {
  const PlainStream plain = stream ? Parts::plain(*stream) : PlainStream{};
  return request(pool, {.manner = Allocation::Manner::aligned,
                        .bytes = bytes,
                        .alignment = alignment.bytes,
                        .stream = stream ? &plain : nullptr});
}

void* allocate_pinned(const Pool& pool, std::size_t bytes, unsigned flags,
                      Allocation::Manner manner) {
  return request(pool,
                 {.kind = MemoryKind::pinned, .manner = manner, .bytes = bytes, .flags = flags});
}

void* allocate_managed(const Pool& pool, std::size_t bytes, Alignment alignment,
                       std::optional<Stream> prefetch_on) {
  const PlainStream plain = prefetch_on ? Parts::plain(*prefetch_on) : PlainStream{};
  return request(pool, {.kind = MemoryKind::managed,
                        .bytes = bytes,
                        .alignment = alignment.bytes,
                        .flags = prefetch_on ? Allocation::kPrefetch : 0,
                        .stream = &plain});
}

void deallocate(const Pool& pool, void* block, MemoryKind kind) {
  ask(table().deallocate, device_of(pool), confirmed(kind), block, nullptr);
}

void deallocate(const Pool& pool, void* block, Stream stream, MemoryKind kind) {
  const PlainStream plain = Parts::plain(stream);
  ask(table().deallocate, device_of(pool), confirmed(kind), block, &plain);
}

void make_buffer(RawBuffer& empty, int device, std::size_t bytes, Alignment alignment,
                 Stream stream) {
  request_buffer(empty, device, {.bytes = bytes, .alignment = alignment.bytes}, stream);
}

void make_buffer(RawBuffer& empty, int device, std::size_t bytes, detail::PinnedFlags flags,
                 Stream stream) {
  request_buffer(empty, device, {.kind = MemoryKind::pinned, .bytes = bytes, .flags = flags.bits},
                 stream);
}

void make_buffer(RawBuffer& empty, int device, std::size_t bytes, detail::ManagedFlags flags,
                 Stream stream) {
  request_buffer(empty, device,
                 {.kind = MemoryKind::managed,
                  .bytes = bytes,
                  .flags = flags.prefetch ? Allocation::kPrefetch : 0},
                 stream);
}

void use_buffer(RawBuffer& buffer, Stream stream, BufferCall which) {
  PlainBuffer plain = Parts::plain(buffer);
  ask(table().use_buffer, which, &plain, Parts::plain(stream));
  if (which == BufferCall::set_stream) Parts::fill(buffer, plain);
}

Operands call(const Pool& pool, Call which, Operands operands) {
  confirmed(operands.kind);
  ask(table().call, device_of(pool), which, &operands);
  return operands;
}

Attachment attach(const Pool& pool, Stream stream) {
  const PlainStream attached = call(pool, Call::attach, {.stream = Parts::plain(stream)}).stream;
  return Parts::attachment(pool, Parts::stream(attached));
}

void detach(int device, Stream stream) noexcept {
  Operands operands{.stream = Parts::plain(stream)};
  ask(table().call, device, Call::detach, &operands);
}

void set_limit(const Pool& pool, MemoryKind kind, std::optional<Amount> limit) {
  if (!limit) {
    call(pool, Call::remove_limit, {.kind = kind});
  } else if (const std::optional<double> share = limit->as_share()) {
    call(pool, Call::set_limit_as_share,
         {.kind = kind, .number = std::bit_cast<std::uint64_t>(*share)});
  } else {
    call(pool, Call::set_limit_in_bytes, {.kind = kind, .number = limit->bytes_of(0)});
  }
}

void copy(const Pool& pool, bool to_device, const Copy* pieces, std::size_t count, Stream stream) {
  ask(table().copy, device_of(pool), to_device, pieces, count, Parts::plain(stream));
}

Stats stats(const Pool& pool, MemoryKind kind) {
  Stats all;
  auto hear = [&](std::string_view name, const char* /*text*/, std::uint64_t number) {
    for (const NamedStat& stat : kNamedStats) {
      if (stat.name == name) all.*stat.field = number;
    }
  };
  ask(table().stats, device_of(pool), confirmed(kind), listener(hear));
  return all;
}

WarmUpReport warm_up(const Pool& pool, const WarmUp& plan, bool in_background) {
  WarmUpReport report;
  auto hear = [&](const char* name, const char* /*text*/, std::uint64_t nanoseconds) {
    report.steps.push_back({name, std::chrono::nanoseconds(nanoseconds)});
  };
  const Plan plain = to_plain(plan, in_background);
  Outcome outcome{};
  if (const std::vector<Blocks>& blocks = plan.managed_blocks; blocks.empty()) {
    ask(table().warm_up, device_of(pool), &plain, listener(hear), &outcome);
  } else {
    const ManagedPlan whole{&plain, blocks.data(), blocks.size(), listener(hear), &outcome};
    call(pool, Call::warm_up_with_managed, {.pointer = &whole});
  }
  report.total = std::chrono::nanoseconds(outcome.nanoseconds);
  report.used_profile = outcome.used_profile;
  return report;
}

// This copy starts the thread, because a future cannot pass between copies. A default pool outlives
// the thread.
std::future<WarmUpReport> warm_up_in_background(const Pool& pool, WarmUp plan) {
  return std::async(std::launch::async,
                    [&pool, plan = std::move(plan)] { return warm_up(pool, plan, true); });
}

void on_out_of_memory(const Pool& pool, OutOfMemoryCallback callback) {
  Callback plain{};
  if (callback) {
    plain = {run_callback, release_callback, new OutOfMemoryCallback(std::move(callback))};
  }
  ask(table().on_out_of_memory, device_of(pool), &plain);
}

}  // namespace warmpool::owner::forward
