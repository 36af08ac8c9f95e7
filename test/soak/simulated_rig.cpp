#include "soak/simulated_rig.hpp"

#include <random>
#include <stdexcept>
#include <vector>

#include "sim/machine/thread_failure.hpp"

#define DRIVER_OK(call) throw_if_failed((call), #call)

namespace warmpool::soak {
namespace {

thread_local std::minstd_rand dice;

void throw_if_failed(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  throw std::runtime_error(std::string(call) + " failed with error " + std::to_string(result));
}

std::uintptr_t number(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

}  // namespace

SimulatedRig::SimulatedRig(const Conditions& conditions) : conditions_(conditions) {
  sim::restart(conditions.machine);
  DRIVER_OK(cuInit(0));
  DRIVER_OK(cuDevicePrimaryCtxRetain(&context_, 0));
  DRIVER_OK(cuCtxSetCurrent(context_));
  sim::on_call("cuEventQuery", [this] {
    const std::uint64_t polls = polls_.fetch_add(1, std::memory_order_relaxed);
    if (polls % conditions_.polls_to_finish == 0) sim::finish_all();
  });
}

SimulatedRig::~SimulatedRig() { sim::on_call("cuEventQuery", {}); }

void SimulatedRig::enter_thread() {
  DRIVER_OK(cuCtxSetCurrent(context_));
  dice.seed(conditions_.seed * 1000 + threads_.fetch_add(1, std::memory_order_relaxed));
}

CUstream SimulatedRig::create_stream() {
  CUstream stream = nullptr;
  DRIVER_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

void SimulatedRig::destroy_stream(CUstream stream) { DRIVER_OK(cuStreamDestroy(stream)); }

// Every other time the work only finishes: the pool must then find that out for itself.
void SimulatedRig::synchronize(CUstream stream) {
  dice() % 2 == 0 ? sim::finish(stream) : DRIVER_OK(cuStreamSynchronize(stream));
}

CUevent SimulatedRig::record(CUstream stream) {
  CUevent event = nullptr;
  DRIVER_OK(cuEventCreate(&event, 0));
  DRIVER_OK(cuEventRecord(event, stream));
  return event;
}

void SimulatedRig::wait(CUstream stream, CUevent event) {
  DRIVER_OK(cuStreamWaitEvent(stream, event, 0));
  DRIVER_OK(cuEventDestroy(event));
}

void SimulatedRig::begin_capture(CUstream stream, bool relaxed) {
  DRIVER_OK(cuStreamBeginCapture(
      stream, relaxed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
}

CUgraphExec SimulatedRig::end_capture(CUstream stream) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  DRIVER_OK(cuStreamEndCapture(stream, &graph));
  DRIVER_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  DRIVER_OK(cuGraphDestroy(graph));
  return executable;
}

void SimulatedRig::launch(CUgraphExec graph, CUstream stream) {
  DRIVER_OK(cuGraphLaunch(graph, stream));
}

void SimulatedRig::destroy_graph(CUgraphExec graph) { DRIVER_OK(cuGraphExecDestroy(graph)); }

void SimulatedRig::note_pattern(const Block& block) {
  const std::uintptr_t begin = number(block.data);
  const std::lock_guard lock(mutex_);
  auto first = patterns_.lower_bound(begin);
  if (first != patterns_.begin()) {
    const auto below = std::prev(first);
    if (below->first + below->second.bytes > begin) first = below;
  }
  const auto next = patterns_.erase(first, patterns_.lower_bound(begin + block.bytes));
  patterns_.emplace_hint(next, begin, block);
}

void SimulatedRig::fill(const Block& block, CUstream stream) {
  sim::use(stream, block.data, block.bytes);
  note_pattern(block);
}

void SimulatedRig::fill_on_host(const Block& block) {
  sim::host_use(block.data, block.bytes);
  note_pattern(block);
}

void SimulatedRig::copy_to_device(const Block& to, const Block& from, CUstream stream) {
  verify(from, 0, stream);
  fill(to, stream);
}

void SimulatedRig::verify(const Block& block, unsigned /*delay_microseconds*/, CUstream stream) {
  sim::use(stream, block.data, block.bytes);
  const std::lock_guard lock(mutex_);
  const auto found = patterns_.find(number(block.data));
  if (found == patterns_.end() || found->second.pattern != block.pattern) {
    throw std::runtime_error("a live block of " + std::to_string(block.bytes) +
                             " bytes was overwritten by another owner");
  }
}

void* SimulatedRig::allocate(std::size_t bytes, bool pinned) {
  void* host = nullptr;
  CUdeviceptr device = 0;
  const CUresult result = pinned ? cuMemHostAlloc(&host, bytes, 0) : cuMemAlloc(&device, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  throw_if_failed(result, "an allocation");
  return pinned ? host : reinterpret_cast<void*>(device);
}

void SimulatedRig::free(const Block& block) {
  DRIVER_OK(block.pinned ? cuMemFreeHost(block.data) : cuMemFree(number(block.data)));
}

void SimulatedRig::free_async(const Block& block, CUstream stream) {
  DRIVER_OK(cuMemFreeAsync(number(block.data), stream));
}

void SimulatedRig::begin_pool_call() {
  if (conditions_.calls_per_failure == 0 || dice() % conditions_.calls_per_failure != 0) {
    return;
  }
  const CUresult error = dice() % 2 == 0 ? CUDA_ERROR_UNKNOWN : CUDA_ERROR_OUT_OF_MEMORY;
  // Most pool calls make few driver calls, but the long ones have the most to undo.
  const unsigned reach = 2U << dice() % 6;
  sim::fail_on_this_thread(error, static_cast<unsigned>(dice() % reach));
}

bool SimulatedRig::end_pool_call() {
  const bool failed = sim::stop_failing_on_this_thread();
  if (failed) failures_.fetch_add(1, std::memory_order_relaxed);
  return failed;
}

void SimulatedRig::check() {
  const std::vector<std::string> found = sim::take_violations();
  if (found.empty()) return;
  throw std::runtime_error(std::to_string(found.size()) + " violations; the first: " + found[0]);
}

}  // namespace warmpool::soak
