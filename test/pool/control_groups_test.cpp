#include "base/control_groups.hpp"

#include <gtest/gtest.h>

#include "trace/scratch_folder.hpp"

namespace warmpool::control_groups {
namespace {

class ControlGroups : public testing::Test {
 protected:
  void put(const std::string& name, std::string_view text) {
    std::filesystem::create_directories((root_.path() / name).parent_path());
    static_cast<void>(root_.write(name, text));
  }

  std::optional<unsigned> quota() { return cpu_quota(root_.path()); }
  std::optional<Bytes> memory() { return memory_left(root_.path()); }

  std::optional<Bytes> limit() { return memory_limit(root_.path()); }

 private:
  ScratchFolder root_;
};

TEST_F(ControlGroups, MissingFilesAndUnlimitedGroupsGiveNone) {
  EXPECT_EQ(quota(), std::nullopt);
  put("proc/self/cgroup", "1:cpu:/\n0::/\n");
  put("sys/fs/cgroup/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(ControlGroups, TheTightestAncestorCountsInWholeCores) {
  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/b/cpu.max", "800000 100000\n");
  put("sys/fs/cgroup/a/cpu.max", "350000 100000\n");
  EXPECT_EQ(quota(), 3U);
}

TEST_F(ControlGroups, TheMemoryLimitIsTheTightestAncestors) {
  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(limit(), std::nullopt);
  put("sys/fs/cgroup/a/memory.max", "8589934592\n");
  EXPECT_EQ(limit(), 8 * kGiB);
}

TEST_F(ControlGroups, MemoryLeftCountsTheFileCacheAsFree) {
  put("proc/self/cgroup", "4:memory:/\n0::/a\n");
  put("sys/fs/cgroup/memory.max", "max\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(memory(), std::nullopt);
  put("sys/fs/cgroup/a/memory.max", "1000\n");
  put("sys/fs/cgroup/a/memory.current", "900\n");
  put("sys/fs/cgroup/a/memory.stat", "anon 500\nfile 400\ninactive_file 250\nactive_file 50\n");
  EXPECT_EQ(memory(), 400U);
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "300\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "200\n");
  put("sys/fs/cgroup/memory/memory.stat", "inactive_file 5\ntotal_inactive_file 20\n");
  EXPECT_EQ(memory(), 120U);
}

TEST_F(ControlGroups, AContainerOfVersionOneSeesItsGroupAtTheTop) {
  put("proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota(), 1U);
}

}  // namespace
}  // namespace warmpool::control_groups
