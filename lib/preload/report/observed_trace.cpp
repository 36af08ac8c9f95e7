#include "preload/report/observed_trace.hpp"

#include <array>
#include <map>

#include "base/guarded.hpp"
#include "base/log.hpp"
#include "base/process/at_exit.hpp"
#include "base/process/threads.hpp"
#include "inspect/identity.hpp"
#include "inspect/snapshot_files.hpp"
#include "memory/host.hpp"
#include "preload/captures.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"

namespace warmpool::preload::observed_trace {
namespace {

// After a full disk, starting again would empty the file. It guards no data.
constinit std::atomic<bool> has_tried = false;

RecordedPool describe_pool(MemoryKind kind, CUdevice device, Bytes device_bytes) {
  std::array<char, 256> name{};
  real_driver().device_get_name(name.data(), static_cast<int>(name.size()) - 1, device);
  const Bytes total = (kind != MemoryKind::pinned ? device_bytes : 0) +
                      (kind != MemoryKind::device ? host::total_bytes() : 0);
  return {kind, device, name.data(), kind == MemoryKind::pinned ? "slabs" : "whole", total};
}

Extent in_units(Extent block) { return {block.begin, round_up(block.size, kUnit)}; }

// The capture is asked about first, since cuStreamGetId would invalidate it.
std::uint64_t id_of(CUstream stream) {
  unsigned long long id = 0;
  const bool known = stream != nullptr && !captures::is_capturing(stream) &&
                     real_driver().stream_get_id(stream, &id) == CUDA_SUCCESS;
  return known ? id : Journal::kNoStream;
}

}  // namespace

void start() noexcept {
  if (has_tried || process_settings().record.empty()) return;
  try {
    recorder::start({.path = inspect::claim_output(process_settings().record),
                     .command = inspect::identify_process().command,
                     .simulated = real_driver().simulated,
                     .start_thread = process::start_lasting_thread,
                     .describe = [](std::uint32_t label) {
                       return labels::describe(std::array{static_cast<LabelId>(label)}).front();
                     }});
    at_exit::add(&recorder::under_way, recorder::finish);
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
  has_tried = true;
}

Journal journal_for(MemoryKind kind, CUdevice device, Bytes device_bytes) {
  if (!recorder::on()) return {};
  // A device's contexts share a journal, since a trace holds only so many pools.
  static auto* const journals = new Guarded<std::map<std::pair<MemoryKind, CUdevice>, Journal>>;
  const auto known = journals->lock();
  Journal& journal = (*known)[{kind, device}];
  if (!journal.is_open())
    journal.open(recorder::add_pool(describe_pool(kind, device, device_bytes)));
  return journal;
}

void allocated(const Journal& journal, Extent block, std::uint64_t nanoseconds) noexcept {
  journal.reserved(in_units(block));
  journal.allocated(block, Journal::kNoStream, nanoseconds);
}

void freed(const Journal& journal, Extent block, CUstream stream) noexcept {
  if (!journal.is_open()) return;
  journal.freed(block.begin, id_of(stream));
  journal.released(in_units(block));
}

}  // namespace warmpool::preload::observed_trace
