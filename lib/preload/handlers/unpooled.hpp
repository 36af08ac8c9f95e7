// The handlers of the calls whose memory the driver manages itself.
#pragma once

#include <cstddef>

#include "preload/hook/real.hpp"
#include "preload/hook/signatures.hpp"

namespace warmpool::preload {

// unpooled.cpp
CUresult create_array(Real<PFN_cuArrayCreate_v3020> real, CUarray* array,
                      const CUDA_ARRAY_DESCRIPTOR* shape);
CUresult create_array(Real<PFN_cuArray3DCreate_v3020> real, CUarray* array,
                      const CUDA_ARRAY3D_DESCRIPTOR* shape);
CUresult create_array(Real<PFN_cuMipmappedArrayCreate_v5000> real, CUmipmappedArray* array,
                      const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels);
CUresult destroy_array(Real<PFN_cuArrayDestroy_v2000> real, CUarray array);
CUresult destroy_array(Real<PFN_cuMipmappedArrayDestroy_v5000> real, CUmipmappedArray array);
CUresult create_memory(Real<PFN_cuMemCreate_v10020> real, CUmemGenericAllocationHandle* handle,
                       std::size_t bytes, const CUmemAllocationProp* properties,
                       unsigned long long flags);
CUresult retain_memory(Real<PFN_cuMemRetainAllocationHandle_v11000> real,
                       CUmemGenericAllocationHandle* handle, void* address);
CUresult release_memory(Real<PFN_cuMemRelease_v10020> real, CUmemGenericAllocationHandle handle);
CUresult map_memory(Real<PFN_cuMemMap_v10020> real, CUdeviceptr address, std::size_t bytes,
                    std::size_t offset, CUmemGenericAllocationHandle handle,
                    unsigned long long flags);
CUresult unmap_memory(Real<PFN_cuMemUnmap_v10020> real, CUdeviceptr address, std::size_t bytes);
CUresult get_total(Real<PFN_cuDeviceTotalMem_v3020> real, std::size_t* bytes, CUdevice device);

// ordered.cpp
CUresult allocate_ordered(Real<PFN_cuMemAllocAsync_v11020> real, CUdeviceptr* address,
                          std::size_t bytes, CUstream stream);
CUresult allocate_ordered(Real<PFN_cuMemAllocFromPoolAsync_v11020> real, CUdeviceptr* address,
                          std::size_t bytes, CUmemoryPool pool, CUstream stream);
CUresult create_pool(Real<PFN_cuMemPoolCreate_v11020> real, CUmemoryPool* pool,
                     const CUmemPoolProps* properties);
CUresult destroy_pool(Real<PFN_cuMemPoolDestroy_v11020> real, CUmemoryPool pool);
CUresult get_pool_attribute(Real<PFN_cuMemPoolGetAttribute_v11020> real, CUmemoryPool pool,
                            CUmemPool_attribute attribute, void* value);
CUresult set_pool_attribute(Real<PFN_cuMemPoolSetAttribute_v11020> real, CUmemoryPool pool,
                            CUmemPool_attribute attribute, void* value);
CUresult add_allocation_node(Real<PFN_cuGraphAddMemAllocNode_v11040> real, CUgraphNode* node,
                             CUgraph graph, const CUgraphNode* parents, std::size_t parent_count,
                             CUDA_MEM_ALLOC_NODE_PARAMS* request);
CUresult launch_graph(Real<PFN_cuGraphLaunch_v10000> real, CUgraphExec graph, CUstream stream);

}  // namespace warmpool::preload
