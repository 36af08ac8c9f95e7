// Instantiates the same templates as redirect_thrust_test.cu, without its header.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include "warmpool/warmpool.h"

bool plain_thrust_sums_without_the_pool(int count) {
  thrust::device_vector<int> ones(count, 1);
  return thrust::reduce(ones.begin(), ones.end()) == count &&
         warmpool_contains(ones.data().get()) == 0;
}
