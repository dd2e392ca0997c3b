// Resource limits that a container, systemd or a batch scheduler sets on this process.
#pragma once

#include <cmath>
#include <filesystem>

namespace endoeval {

// A field is infinite if the resource is unlimited.
struct CgroupLimits {
  double core_count = INFINITY;
  double memory_bytes = INFINITY;
};

// Returns the minimum limits over this process's cgroup (v1 or v2) and its ancestors. `root` is the
// directory that contains proc/ and sys/.
CgroupLimits ReadCgroupLimits(const std::filesystem::path& root = "/");

}  // namespace endoeval
