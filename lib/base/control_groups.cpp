#include "base/control_groups.hpp"

#include <algorithm>
#include <climits>
#include <fstream>

namespace warmpool::control_groups {
namespace {

// The smallest bound that `bound_in(folder, is_version_2)` gives for any of this process's groups
// under `controller`.
template <typename BoundIn>
std::optional<Bytes> least(const std::string& root, const std::string& controller,
                           BoundIn bound_in) {
  std::optional<Bytes> result;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool version_2 = controllers.empty();
    if (!version_2 && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos)
      continue;
    const std::string mount = root + "/sys/fs/cgroup" + (version_2 ? "" : '/' + controller);
    // Every ancestor's bound counts, and a container may see its own group at the top.
    for (std::size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      if (const std::optional<Bytes> bound = bound_in(mount + path, version_2))
        result = std::min(*bound, result.value_or(*bound));
    }
  }
  return result;
}

// A group without a quota has "max" in cgroups version 2, and -1 in version 1.
std::optional<Bytes> cores_in(const std::string& folder, bool version_2) {
  long long time = 0;
  long long period = 0;
  if (version_2) {
    std::ifstream(folder + "/cpu.max") >> time >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return std::nullopt;
  return static_cast<Bytes>(std::clamp<long long>(time / period, 1, UINT_MAX));
}

// A group without a limit has "max" in cgroups version 2, and nearly 2^63 in version 1.
std::optional<Bytes> memory_limit_in(const std::string& folder, bool version_2) {
  Bytes limit = 0;
  std::ifstream(folder + (version_2 ? "/memory.max" : "/memory.limit_in_bytes")) >> limit;
  return limit == 0 || limit > Bytes{1} << 62 ? std::nullopt : std::optional(limit);
}

std::optional<Bytes> memory_left_in(const std::string& folder, bool version_2) {
  const std::optional<Bytes> limit = memory_limit_in(folder, version_2);
  if (!limit) return std::nullopt;
  Bytes used = 0;
  std::ifstream(folder + (version_2 ? "/memory.current" : "/memory.usage_in_bytes")) >> used;
  const std::string prefix = version_2 ? "" : "total_";
  std::ifstream figures(folder + "/memory.stat");
  std::string name;
  for (Bytes bytes = 0; figures >> name >> bytes;) {
    if (name == prefix + "active_file" || name == prefix + "inactive_file")
      used = left_of(used, bytes);
  }
  return left_of(*limit, used);
}

}  // namespace

std::optional<unsigned> cpu_quota(const std::string& root) {
  const std::optional<Bytes> cores = least(root, "cpu", cores_in);
  return cores ? std::optional(static_cast<unsigned>(*cores)) : std::nullopt;
}

std::optional<Bytes> memory_limit(const std::string& root) {
  return least(root, "memory", memory_limit_in);
}

std::optional<Bytes> memory_left(const std::string& root) {
  return least(root, "memory", memory_left_in);
}

}  // namespace warmpool::control_groups
