#pragma once

#include <cuda.h>

namespace warmpool::sim {

// Needs the lock.
void destroy_graph(CUgraph handle);

// Adapts a query to the signatures from before CUDA 12.3, which have no CUDA_ERROR_LOSSY_QUERY. A
// test stands for a programmatic edge by injecting that error once.
template <class Query>
CUresult without_edge_data(Query query) {
  constexpr int kLossyQuery = 402;
  const CUresult result = query();
  return result == kLossyQuery ? query() : result;
}

}  // namespace warmpool::sim
