// Generates a small synthetic data set with predictions for every task.
#pragma once

#include <filesystem>

#include "base/status.h"

namespace endoeval {

inline constexpr int kMaxDemoSeed = 400;

// Writes, under `root`, which must be absent or empty:
//   imed/            eight sequences in the iMED challenge's layout
//   imed-pose/       their trajectories
//   methods/NAME/    depth, views, robustness (smoke, dark, motion_blur), pose and matching, for
//                    methods of differing quality
// Each `seed` gives other scenes and session numbers.
// REQUIRES: 0 <= seed <= kMaxDemoSeed.
absl::Status WriteDemoData(const std::filesystem::path& root, int seed = 0);

}  // namespace endoeval
