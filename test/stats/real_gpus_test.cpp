// `top` must name the GPUs as nvidia-smi does, and match each pool to one of them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "base/text.hpp"
#include "formats/snapshot/file.hpp"
#include "stats/top/nvml_gpus.hpp"
#include "trace/scratch_folder.hpp"
#include "warmpool/warmpool.hpp"

namespace warmpool::command {
namespace {

TEST(RealGpus, TheyAreNamedAsInNvidiaSmiAndAPoolIsOnOneOfThem) {
  const ScratchFolder folder;
  const std::string query =
      "nvidia-smi --query-gpu=index,uuid,pci.bus_id,name,memory.total "
      "--format=csv,noheader,nounits >'" +
      folder.path().native() + "/gpus' 2>/dev/null";
  if (std::system(query.c_str()) != 0) GTEST_SKIP() << "it needs a GPU and nvidia-smi";
  const std::vector<PhysicalGpu> known = nvml_gpus();
  ASSERT_FALSE(known.empty());
  for (const PhysicalGpu& gpu : known) {
    const auto with_total = [&](std::uint64_t mebibytes) {
      return testing::HasSubstr(formatted("{}, {}, {}, {}, {}\n", gpu.index.value_or(0), gpu.uuid,
                                          gpu.bus_id, gpu.name, mebibytes));
    };
    EXPECT_THAT(folder.read("gpus"), testing::AnyOf(with_total(gpu.total_bytes / kMiB),
                                                    with_total(gpu.total_bytes / kMiB + 1)));
  }

  Pool pool;
  void* const block = pool.allocate(64 * kMiB);
  const std::string file = folder.path() / "snapshot.json";
  save_snapshot(file);
  const Survey survey{{{file, false, read_snapshot(file)}}, 0, {}};
  const PoolSnapshot& figures = survey.processes[0].snapshot.pools.at(0);
  const std::vector<PhysicalGpu> gpus = gpus_in(survey, known);
  ASSERT_EQ(gpus.size(), known.size()) << figures.device_uuid;
  const auto used = std::ranges::find(gpus, figures.device_uuid, &PhysicalGpu::uuid);
  ASSERT_TRUE(used != gpus.end());
  EXPECT_EQ(used->bus_id, figures.device_bus_id);
  EXPECT_EQ(used->live_bytes, 64 * kMiB);
  pool.deallocate(block);
}

}  // namespace
}  // namespace warmpool::command
