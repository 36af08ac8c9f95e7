#include "sim/control.hpp"

#include "sim/calls/contexts.hpp"
#include "sim/calls/devices.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/violations.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/host_ranges.hpp"
#include "sim/machine/progress.hpp"
#include "sim/machine/state.hpp"

extern "C" int warmpool_sim_present() { return 1; }

namespace warmpool::sim {
namespace {

// Controls return no error. Where a kernel's launch would fail they do nothing, and where the test
// itself must be wrong they say so.
template <class Body>
void control(std::string_view name, Body body) {
  if (in_forked_child()) return report_in_forked_child(name);
  set_running_call(name);
  const Locked locked;
  const CUresult result = result_of(body);
  if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
    report(std::string(name) + ": no active context is current");
  }
}

void count_memory(CUdevice device, Resources& found) {
  for (const auto& [address, bytes] : state().memory.reservations) found.reserved_bytes += bytes;
  for (const auto& [address, range] : state().memory.host_ranges) {
    (range.managed ? found.managed_bytes : found.pinned_bytes) += range.bytes;
    if (range.registered) found.registered_bytes += range.bytes;
  }
  for (const auto& [address, region] : state().memory.regions) {
    if (region.owner == nullptr && region.physical->device == device) ++found.mappings;
  }
}

void count_handles(CUdevice device, Resources& found) {
  for (const auto& [handle, event] : state().events) {
    if (event.context->device.get() == device) ++found.events;
  }
  state().streams.for_each([&](const Stream& stream) {
    if (stream.id.get() != 0 && stream.context.get()->device.get() == device) ++found.streams;
  });
}

}  // namespace

void restart(const Machine& machine) {
  forget_calls();
  control("restart", [&] {
    state().contexts.for_each([](Context& context) {
      deactivate(context);
      context.retains = 0;
    });
    state().memory = {};
    state().graphs = {};
    state().machine = machine;
    state().restarts.add(1);
    if (is_initialized()) discover_devices();
    set_shut_down(false);
    forget_violations();
  });
}

void use(CUstream stream, const void* address, std::size_t bytes) {
  control("use", [&] {
    submit(stream_for_work(stream),
           {.bytes = bytes, .target = reinterpret_cast<CUdeviceptr>(address)});
  });
}

void host_use(const void* address, std::size_t bytes) {
  control("host_use", [&] { check_host_use(reinterpret_cast<CUdeviceptr>(address), bytes); });
}

unsigned attachment_of(const void* address) {
  unsigned flag = 0;
  control("attachment_of",
          [&] { flag = required(managed_at(address_of(address))).second.attach_flag(); });
  return flag;
}

void finish(CUstream stream) {
  control("finish", [&] { work_of(find_stream(stream)).mark_finished(); });
}

void finish_all() {
  control("finish_all", [] {
    state().contexts.for_each([](const Context& context) { context.queued.mark_finished(); });
  });
}

std::uint64_t hold(CUstream stream) {
  const std::uint64_t ticket = new_id();
  control("hold", [&] {
    Stream& found = stream_for_work(stream);
    if (found.capture != nullptr) throw std::logic_error("a capturing stream cannot be held");
    state().holds[ticket] = {queue_tick(found), found.context.get()};
  });
  return ticket;
}

void release(std::uint64_t ticket) {
  control("release", [&] {
    state().holds.erase(ticket);
    state().unblocked.notify_all();
  });
}

int blocked_threads() { return state().blocked_threads.get(); }

void fault() {
  control("fault", [] {
    Context& context = usable_context();
    context.faulted.set(true);
    abort_work(context);
  });
}

void shut_down() { set_shut_down(true); }

Resources resources(int device) {
  Resources found;
  control("resources", [&] {
    count_memory(device, found);
    count_handles(device, found);
    const Device& visible = find_device(device);
    found.device_bytes = visible.used_bytes;
    found.context_retains = visible.primary->retains;
    found.context_active = visible.primary->id.get() != 0;
  });
  return found;
}

}  // namespace warmpool::sim
