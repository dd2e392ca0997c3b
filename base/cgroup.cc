#include "base/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

// Returns the first number in `path`, divided by the second if present. "max" and -1 yield
// infinity.
double ReadLimit(const fs::path& path) {
  std::ifstream file(path);
  double limit = 0, divisor = 0;
  if (!(file >> limit) || limit <= 0) return INFINITY;
  return file >> divisor ? limit / divisor : limit;
}

}  // namespace

CgroupLimits ReadCgroupLimits(const fs::path& root) {
  CgroupLimits limits;
  const auto apply_limit = [](double& limit, double value) { limit = std::fmin(limit, value); };
  std::ifstream membership(root / "proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      const fs::path directory = root / "sys/fs/cgroup" / fields[1] / group;
      if (fields[1].empty()) {
        apply_limit(limits.core_count, ReadLimit(directory / "cpu.max"));
        apply_limit(limits.memory_bytes, ReadLimit(directory / "memory.max"));
      }
      if (std::ranges::contains(controllers, "cpu")) {
        apply_limit(limits.core_count, ReadLimit(directory / "cpu.cfs_quota_us") /
                                           ReadLimit(directory / "cpu.cfs_period_us"));
      }
      if (std::ranges::contains(controllers, "memory"))
        apply_limit(limits.memory_bytes, ReadLimit(directory / "memory.limit_in_bytes"));
      if (group.empty()) break;
    }
  }
  return limits;
}

}  // namespace endoeval
