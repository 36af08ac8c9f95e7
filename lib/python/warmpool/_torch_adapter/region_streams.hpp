// Keeps the segments of a private pool apart by region.
//
// A pause takes away whole segments, so no segment may serve two regions, even in a pool that their
// graphs share. PyTorch gives a segment's blocks only to the stream that it was made for. So an
// allocation inside a region names a stand-in for its stream, on which no work is ever queued.
#pragma once

#include <c10/cuda/CUDAException.h>

#include <map>
#include <mutex>

namespace warmpool::python {

class RegionStreams {
 public:
  // The stream's device must be the current one.
  cudaStream_t stand_in_for(cudaStream_t stream, const char* region) {
    const std::lock_guard lock(mutex_);
    cudaStream_t& stand_in = stand_ins_[{stream, region}];
    // It is a real stream, because PyTorch may ask whether it is capturing.
    if (stand_in == nullptr) {
      C10_CUDA_CHECK(cudaStreamCreateWithPriority(&stand_in, cudaStreamNonBlocking, 0));
    }
    return stand_in;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<cudaStream_t, const char*>, cudaStream_t> stand_ins_;
};

}  // namespace warmpool::python
