// The driver's stream-ordered pools, and graphs' allocations.
#include "preload/driver_pools/calls.hpp"
#include "preload/driver_pools/keeper.hpp"
#include "preload/handlers/unpooled.hpp"
#include "preload/quota/driver_memory.hpp"

namespace warmpool::preload {
namespace {

// `rest` is the arguments after the size, as the program gave them.
template <typename Function, typename... Rest>
CUresult ordered_allocation(Real<Function> real, CUdeviceptr* address, std::size_t bytes,
                            CUmemoryPool pool, CUstream stream, Rest... rest) {
  if (serving()) driver_pools::before_allocation(stream, pool, bytes);
  if (!quota::applies()) return count<Kind::async_allocation>(real, address, bytes, rest...);
  // The quota makes its call under a lock, so the retries go around it.
  const auto within_quota = [&] {
    return driver_memory::allocate(address, bytes, pool, stream,
                                   [&] { return real.call(address, bytes, rest...); });
  };
  const CUresult result =
      count<Kind::async_allocation>(Real<decltype(within_quota)>{within_quota, real.per_thread});
  if (result == CUDA_SUCCESS) return result;
  return noting_failure(result, bytes, driver_pools::device_of(stream));
}

}  // namespace

CUresult allocate_ordered(Real<PFN_cuMemAllocAsync_v11020> real, CUdeviceptr* address,
                          std::size_t bytes, CUstream stream) {
  return ordered_allocation(real, address, bytes, nullptr, real.stream(stream), stream);
}

CUresult allocate_ordered(Real<PFN_cuMemAllocFromPoolAsync_v11020> real, CUdeviceptr* address,
                          std::size_t bytes, CUmemoryPool pool, CUstream stream) {
  return ordered_allocation(real, address, bytes, pool, real.stream(stream), pool, stream);
}

CUresult create_pool(Real<PFN_cuMemPoolCreate_v11020> real, CUmemoryPool* pool,
                     const CUmemPoolProps* properties) {
  const CUresult result = retry(real, pool, properties);
  if (quota::applies() && result == CUDA_SUCCESS &&
      properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
    driver_memory::note_pool(*pool, properties->location.id);
  return result;
}

CUresult destroy_pool(Real<PFN_cuMemPoolDestroy_v11020> real, CUmemoryPool pool) {
  const auto call = [&] { return real.call(pool); };
  const CUresult result = quota::applies() ? driver_memory::destroy_pool(pool, call) : call();
  if (result == CUDA_SUCCESS && serving()) driver_pools::forget(pool);
  return result;
}

CUresult get_pool_attribute(Real<PFN_cuMemPoolGetAttribute_v11020> real, CUmemoryPool pool,
                            CUmemPool_attribute attribute, void* value) {
  if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) return real.call(pool, attribute, value);
  // Another thread may raise or lower the threshold during the call.
  const bool was_raised = driver_pools::is_raised(pool);
  const CUresult result = real.call(pool, attribute, value);
  if (result == CUDA_SUCCESS && (was_raised || driver_pools::is_raised(pool)))
    *static_cast<cuuint64_t*>(value) = 0;
  return result;
}

CUresult set_pool_attribute(Real<PFN_cuMemPoolSetAttribute_v11020> real, CUmemoryPool pool,
                            CUmemPool_attribute attribute, void* value) {
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value != nullptr && serving())
    driver_pools::leave_to_program(pool);
  return real.call(pool, attribute, value);
}

CUresult add_allocation_node(Real<PFN_cuGraphAddMemAllocNode_v11040> real, CUgraphNode* node,
                             CUgraph graph, const CUgraphNode* parents, std::size_t parent_count,
                             CUDA_MEM_ALLOC_NODE_PARAMS* request) {
  if (quota::applies() && request != nullptr &&
      request->poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
      !driver_memory::admit_graph_allocation(request->poolProps.location.id, request->bytesize))
    return noting_failure(CUDA_ERROR_OUT_OF_MEMORY, request->bytesize,
                          request->poolProps.location.id);
  return retry(real, node, graph, parents, parent_count, request);
}

CUresult launch_graph(Real<PFN_cuGraphLaunch_v10000> real, CUgraphExec graph, CUstream stream) {
  const auto call = [&] { return retry(real, graph, stream); };
  return quota::applies() ? driver_memory::launch(graph, real.stream(stream), call) : call();
}

}  // namespace warmpool::preload
