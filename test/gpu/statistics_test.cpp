// The publishing thread beside what the driver is particular about.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <sstream>

#include "gpu/fixture.hpp"
#include "gpu/process.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::gpu {
namespace {

class Publishing : public BackingTest {
 protected:
  // Watches every file of the folder, so that the thread reads the device.
  Publishing() {
    struct flock all {};
    all.l_type = F_RDLCK;
    EXPECT_EQ(fcntl(watch_, F_OFD_SETLK, &all), 0);
  }
  ~Publishing() override { close(watch_); }

  [[nodiscard]] Settings publishing() const {
    Settings all = settings();
    all.publish = true;
    all.publish_folder = folder_.path();
    return all;
  }

  [[nodiscard]] bool shows_now(const std::string& text) const {
    for (const auto& file : std::filesystem::directory_iterator(folder_.path())) {
      if (folder_.read(file.path().filename()).find(text) != std::string::npos) return true;
    }
    return false;
  }
  [[nodiscard]] bool shows(const std::string& text) const {
    return eventually([&] { return shows_now(text); });
  }

  [[nodiscard]] std::size_t published_free_bytes() const {
    constexpr std::string_view kKey = R"("free_bytes": )";
    for (const auto& file : std::filesystem::directory_iterator(folder_.path())) {
      const std::string text = folder_.read(file.path().filename());
      const std::size_t key = text.find(kKey);
      if (key != std::string::npos) return std::strtoull(&text[key + kKey.size()], nullptr, 10);
    }
    return 0;
  }

 private:
  ScratchFolder folder_;
  int watch_ = open(folder_.path().c_str(), O_RDONLY | O_CLOEXEC);
};

TEST_P(Publishing, PublishesBesideAGlobalCaptureAndWaitsForNoKernel) {
  Pool pool(publishing());
  const OwnedStream busy = make_stream();
  Gate gate;
  void* waiting = pool.allocate(16 * kMiB, busy.get());
  gate.hold(busy.get());
  pool.deallocate(waiting, busy.get());
  Block block;
  const Graph graph = capture(stream(), cudaStreamCaptureModeGlobal, [&] {
    const Tag tag("in-the-capture");
    block = take(pool, kMiB, stream());
    fill(block, 1, stream());
    EXPECT_TRUE(shows("in-the-capture"));
    EXPECT_TRUE(eventually([&] { return !shows_now(R"("free_bytes": null)"); }));
  });
  EXPECT_EQ(pool.stats().waiting_bytes, 16 * kMiB);
  EXPECT_TRUE(gate.open());
  const Executable executable = instantiate(graph);
  CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
  verify(block, 1, stream());
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT_EQ(pool.stats().waiting_bytes, 0U);
}

TEST_P(Publishing, ShowsMemoryThatIsTakenOutsideAnIdlePool) {
  Pool pool(publishing());
  static_cast<void>(pool.allocate(kMiB));
  void* outside = nullptr;
  CUDA_OK(cudaMalloc(&outside, kGiB));
  const std::size_t free = device_memory().free;
  EXPECT_TRUE(eventually([&] {
    const std::size_t shown = published_free_bytes();
    return shown + 64 * kMiB > free && shown < free + 64 * kMiB;
  })) << published_free_bytes()
      << " against " << free;
  CUDA_OK(cudaFree(outside));
}

TEST_P(Publishing, SurvivesResetsThatBeginAtAnyPointOfItsRound) {
  const Ending ending =
      run_child({"reset-while-publishing"},
                {backing_variable(), "WARMPOOL_PUBLISH_FOLDER=" + publishing().publish_folder});
  EXPECT_EQ(ending.status, 0) << ending.output;
}

TEST_P(Publishing, NamesTheGpuAsNvidiaSmiDoes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> list(
      popen("nvidia-smi --query-gpu=uuid,pci.bus_id --format=csv,noheader", "r"), pclose);
  ASSERT_NE(list, nullptr);
  std::array<char, 4096> rows{};
  if (std::fread(rows.data(), 1, rows.size() - 1, list.get()) == 0) GTEST_SKIP() << "no nvidia-smi";
  Pool pool(publishing());
  static_cast<void>(pool.allocate(kMiB));
  ASSERT_TRUE(shows("device_bus_id"));
  std::istringstream words(rows.data());
  bool is_listed = false;
  for (std::string uuid, bus_id; words >> uuid >> bus_id;) {
    uuid.pop_back();  // The comma.
    is_listed |= shows_now('"' + uuid + '"') && shows_now('"' + bus_id + '"');
  }
  EXPECT_TRUE(is_listed) << rows.data();
}

TEST_P(Publishing, TheErrorBlamesMemoryThatIsTakenOutsideThePool) {
  Pool pool(settings());
  const std::size_t half = device_memory().free / 2;
  void* outside = nullptr;
  CUDA_OK(cudaMalloc(&outside, half));
  std::string error;
  try {
    static_cast<void>(pool.allocate(half + half / 4));
  } catch (const OutOfMemory& failure) {
    error = failure.what();
  }
  EXPECT_LT(error.find("used outside the pool"), error.find('\n')) << error;
  CUDA_OK(cudaFree(outside));
}

ON_BOTH_BACKINGS(Publishing);

}  // namespace
}  // namespace warmpool::gpu
