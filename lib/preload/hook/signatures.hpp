// The signatures that cudaTypedefs.h hides, or has only in some toolkits. Structures that a hook
// only passes on are void here.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>

namespace warmpool::preload {

using PFN_cuGetProcAddress_v11030 = CUresult (*)(const char*, void**, int, cuuint64_t);
using PFN_cuCtxCreate_v12050 = CUresult (*)(CUcontext*, void*, unsigned, CUdevice);
using PFN_cuCtxDestroy_v2000 = PFN_cuCtxDestroy_v4000;
using PFN_cuDevicePrimaryCtxRelease_v7000 = PFN_cuDevicePrimaryCtxRelease_v11000;
using PFN_cuDevicePrimaryCtxReset_v7000 = PFN_cuDevicePrimaryCtxReset_v11000;
using PFN_cuStreamDestroy_v2000 = PFN_cuStreamDestroy_v4000;
using PFN_cuIpcOpenMemHandle_v4010 = PFN_cuIpcOpenMemHandle_v11000;
using PFN_cuMemHostRegister_v4000 = PFN_cuMemHostRegister_v6050;
using PFN_cuMemAdvise_v12020 = CUresult (*)(CUdeviceptr, std::size_t, CUmem_advise, CUmemLocation);
using PFN_cuGreenCtxCreate_v12040 = CUresult (*)(void*, void*, CUdevice, unsigned);
using PFN_cuGreenCtxStreamCreate_v12050 = CUresult (*)(CUstream*, void*, unsigned, int);
using PFN_cuFuncLoad_v12040 = CUresult (*)(CUfunction);
using PFN_cuStreamBeginCapture_v10000 = CUresult (*)(CUstream);
using PFN_cuStreamBeginCapture_v10000_ptsz = PFN_cuStreamBeginCapture_v10000;
using PFN_cuStreamBeginCaptureToGraph_v12030 = CUresult (*)(CUstream, CUgraph, const CUgraphNode*,
                                                            const void*, std::size_t,
                                                            CUstreamCaptureMode);
using PFN_cuStreamBeginCaptureToGraph_v12030_ptsz = PFN_cuStreamBeginCaptureToGraph_v12030;
using PFN_cuStreamBeginRecaptureToGraph_v13030 = CUresult (*)(CUstream, CUstreamCaptureMode,
                                                              CUgraph, void*, void*);
using PFN_cuStreamBeginRecaptureToGraph_v13030_ptsz = PFN_cuStreamBeginRecaptureToGraph_v13030;
using PFN_cuStreamBeginCaptureToCig_v13010 = CUresult (*)(CUstream, void*);
using PFN_cuStreamBeginCaptureToCig_v13010_ptsz = PFN_cuStreamBeginCaptureToCig_v13010;
using PFN_cuStreamEndCaptureToCig_v13010 = CUresult (*)(CUstream);
using PFN_cuStreamEndCaptureToCig_v13010_ptsz = PFN_cuStreamEndCaptureToCig_v13010;
using PFN_cuGraphInstantiate_v10000 = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*,
                                                   std::size_t);
using PFN_cuGraphInstantiate_v11000 = PFN_cuGraphInstantiate_v10000;

}  // namespace warmpool::preload
