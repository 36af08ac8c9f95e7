#include <iostream>
#include <vector>

#include <warmpool/warmpool.hpp>

int main() try {
  constexpr std::size_t kMiB = std::size_t{1} << 20;
  warmpool::Pool& pool = warmpool::default_pool();
  pool.warm_up({64 * kMiB});                             // starts CUDA, and reserves memory
  const warmpool::Stream stream = pool.ready_stream(0);  // or any cudaStream_t

  std::vector<float> result(kMiB);
  for (int frame = 0; frame < 100; ++frame) {
    const std::vector<float> input(result.size(), static_cast<float>(frame));
    warmpool::Buffer<float> samples(input.size(), stream);
    pool.copy_to_device(samples.data(), input.data(), samples.size_bytes(), stream);
    // A kernel goes here: process<<<grid, block, 0, stream.handle()>>>(samples.data());
    pool.copy_to_host(result.data(), samples.data(), samples.size_bytes(), stream);
  }  // `samples` goes back to the pool, with no wait for the device

  const warmpool::Stats stats = pool.stats();
  std::cout << "last result: " << result.back() << '\n'
            << "allocations: " << stats.allocations << '\n'
            << "driver allocations since the warm-up: " << stats.driver_allocations_since_warm_up
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
