// CPU time to write and read a snapshot of a million blocks, and to publish. It needs no GPU.
#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>

#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot/published.hpp"

namespace warmpool {
namespace {

constexpr std::uint32_t kLabels = 100;

Snapshot with_blocks(std::uint32_t blocks) {
  Snapshot snapshot;
  PoolSnapshot& pool = snapshot.pools.emplace_back();
  for (std::uint32_t i = 1; i <= kLabels; ++i) {
    snapshot.labels.push_back({"layer " + std::to_string(i), {8, std::string(60, 'f')}});
    pool.holders.push_back({i, {i * 4096ULL, i}});
  }
  for (std::uint32_t i = 0; i < blocks; ++i) {
    pool.blocks.push_back({0x7f0000000000 + i * 4096ULL, 4096, i % kLabels});
  }
  return snapshot;
}

template <typename Work>
double median_milliseconds(const Work& work) {
  std::array<double, 9> times{};
  for (double& time : times) {
    const std::clock_t start = std::clock();
    work();
    time = 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

int run(const char* folder) {
  const Snapshot large = with_blocks(1'000'000);
  std::string text;
  std::printf("write    %8.2f ms\n", median_milliseconds([&] { text = to_json(large); }));
  std::printf("read     %8.2f ms\n", median_milliseconds([&] { parse_snapshot(text, "large"); }));
  std::printf("size     %8.2f MiB\n", static_cast<double>(text.size()) / (1 << 20));

  const Snapshot tables = with_blocks(0);
  Publication publication(folder);
  if (!publication.write(tables)) return 1;
  std::printf("publish  %8.2f ms\n", median_milliseconds([&] { publication.write(tables); }));
  return 0;
}

}  // namespace
}  // namespace warmpool

int main(int argc, char** argv) { return warmpool::run(argc > 1 ? argv[1] : ""); }
