// A server that never drops its requests' caches. It serves REQUESTS, one every MILLISECONDS, and
// ends when its standard input does.
//
//   leaky_server REQUESTS MILLISECONDS
#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

#include "warmpool/warmpool.hpp"

namespace server {

constexpr std::size_t kMebibyte = 1 << 20;

template <typename Item>
using Buffers = std::vector<warmpool::Buffer<Item>>;

template <typename Item>
class Cache {
 public:
  void append(std::size_t tokens) {
    const warmpool::Tag tag("kv-cache");
    pages_.emplace_back(tokens * 4096, warmpool::Stream(nullptr));  // The leak.
  }

 private:
  Buffers<Item> pages_;
};

Buffers<char> load_weights() {
  const warmpool::Tag tag("weights");
  Buffers<char> layers;
  layers.reserve(24);
  while (layers.size() < 24) layers.emplace_back(96 * kMebibyte, warmpool::Stream(nullptr));
  return layers;
}

void attend(std::size_t tokens, Buffers<char>& kept) {
  kept.emplace_back(tokens * tokens * 64, warmpool::Stream(nullptr));
}

void feed_forward(std::size_t tokens, Buffers<char>& kept) {
  kept.emplace_back(tokens * 96 * 1024, warmpool::Stream(nullptr));
}

void answer(std::size_t tokens, Cache<float>& cache) {
  Buffers<char> activations;
  for (int layer = 0; layer < 2; ++layer) {
    attend(tokens, activations);
    feed_forward(tokens, activations);
  }
  cache.append(tokens);
}

}  // namespace server

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  pthread_setname_np(pthread_self(), "decoder");
  const auto weights = server::load_weights();
  server::Cache<float> cache;
  const auto requests = static_cast<std::size_t>(std::atoi(argv[1]));
  for (std::size_t request = 0; request < requests; ++request) {
    try {
      server::answer(400 + request * request * 37 % 1200, cache);
    } catch (const warmpool::OutOfMemory&) {  // NOLINT(bugprone-empty-catch): it drops the request.
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(std::atoi(argv[2])));
  }
  for (char ignored = 0; read(STDIN_FILENO, &ignored, 1) > 0;) {
  }
}
