#include "python/native/torch_bridge.hpp"

#include <cstring>

#include "api/c/errors.hpp"
#include "python/native/attempt.hpp"
#include "python/native/caller.hpp"
#include "python/native/loans.hpp"
#include "python/native/private_calls.hpp"
#include "python/native/regions.hpp"
#include "warmpool/pool.hpp"
#include "warmpool/region.hpp"
#include "warmpool/warmpool.h"

namespace warmpool::python {
namespace {

constexpr std::string_view kFramework = "torch";

static_assert(sizeof(ExportedBlock) == kExportedBytes);

// The adapter reports failures itself.
template <typename Call>
int on_pool(int device, Call call) noexcept {
  return code_of(LogLevel::info, [&] { call(default_pool(device)); });
}

}  // namespace

constinit const Bridge torch_bridge = {
    .repeat_addresses = [](int device) noexcept { return on_pool(device, repeat_addresses); },
    .allocate =
        [](int device, std::size_t bytes, CUstream_st* stream, bool will_retry,
           void** block) noexcept {
          return on_pool(device, [&](Pool& pool) {
            const FrameworkTag tag(kFramework);
            const PythonStacks stacks;
            const Attempt attempt(will_retry);
            *block = pool.allocate(bytes, stream);
          });
        },
    .deallocate =
        [](int device, void* block, CUstream_st* stream) noexcept {
          const LoanEnd loan_end(block);
          return on_pool(device, [&](Pool& pool) { pool.deallocate(block, stream); });
        },
    .deallocate_on_own_stream =
        [](int device, void* block) noexcept {
          const LoanEnd loan_end(block);
          return on_pool(device, [&](Pool& pool) { deallocate_on_own_stream(pool, block, false); });
        },
    .deallocate_behind_all =
        [](int device, void* block, bool pinned) noexcept {
          const LoanEnd loan_end(block);
          return on_pool(device, [&](Pool& pool) { deallocate_behind_all(pool, block, pinned); });
        },
    .allocate_pinned =
        [](int device, std::size_t bytes, bool will_retry, void** block) noexcept {
          return on_pool(device, [&](Pool& pool) {
            const FrameworkTag tag(kFramework);
            const PythonStacks stacks;
            const Attempt attempt(will_retry);
            *block = pool.allocate_pinned(bytes);
          });
        },
    .deallocate_pinned =
        [](int device, void* block) noexcept {
          return on_pool(device,
                         [&](Pool& pool) { deallocate_behind_recorded(pool, block, true); });
        },
    .current_region = current_region,
    .check_region =
        [](const char* name) noexcept {
          return code_of(LogLevel::info, [&] {
            const Region region(name);
            require_running_region();
          });
        },
    .allocate_in_no_region =
        [](int device, std::size_t bytes, CUstream_st* stream, bool will_retry,
           void** block) noexcept {
          return on_pool(device, [&](Pool& pool) {
            const FrameworkTag tag(kFramework);
            const PythonStacks stacks;
            const Region none("");
            const Attempt attempt(will_retry);
            *block = pool.allocate(bytes, stream);
          });
        },
    .allocate_finished =
        [](int device, std::size_t bytes, const char* name, bool will_retry,
           void** block) noexcept {
          return on_pool(device, [&](Pool& pool) {
            const Tag tag("torch graphs");
            const Region region(name != nullptr ? name : "");
            const Attempt attempt(will_retry);
            *block = pool.allocate(bytes);
          });
        },
    .deallocate_waiting =
        [](int device, void* block) noexcept {
          const LoanEnd loan_end(block);
          return on_pool(device, [&](Pool& pool) { pool.deallocate(block); });
        },
    .record_use =
        [](int device, void* block, CUstream_st* stream) noexcept {
          return on_pool(device, [&](Pool& pool) { pool.record_use(block, stream); });
        },
    .owns = [](const void* pointer) noexcept { return warmpool_owns(pointer) != 0; },
    .stream_id =
        [](CUstream_st* stream) noexcept { return static_cast<std::uint64_t>(id_of(stream)); },
    .trim =
        [](int device, bool pinned) noexcept {
          return on_pool(device, [&](Pool& pool) { pinned ? pool.trim_pinned() : pool.trim(); });
        },
    .set_limit =
        [](int device, std::size_t bytes) noexcept {
          return on_pool(device, [&](Pool& pool) { pool.set_limit(bytes); });
        },
    .read_figures =
        [](int device, bool pinned, PoolFigures* figures) noexcept {
          return on_pool(device, [&](Pool& pool) {
            const Stats stats = pinned ? pool.pinned_stats() : pool.stats();
            *figures = {stats.reserved_bytes, stats.peak_reserved_bytes,
                        stats.cached_bytes + stats.waiting_bytes, stats.driver_allocations,
                        stats.driver_frees};
          });
        },
    .enable_peer_access =
        [](int device, int peer) noexcept {
          return on_pool(device, [&](Pool& pool) { pool.enable_peer_access(peer); });
        },
    .export_block =
        [](int device, void* block, char* exported) noexcept {
          return on_pool(device, [&](Pool& pool) {
            std::memcpy(exported, pool.export_block(block).bytes.data(), kExportedBytes);
          });
        },
    .import_block =
        [](const char* exported, void** block) noexcept {
          warmpool_exported_block copy;
          std::memcpy(copy.bytes, exported, kExportedBytes);
          return warmpool_import_block(block, nullptr, &copy);
        },
    .close_imported_block =
        [](void* block) noexcept { return warmpool_close_imported_block(block); },
    .relieve_shortage = relieve_shortage,
    .last_error = []() noexcept { return warmpool_last_error(); },
};

}  // namespace warmpool::python
