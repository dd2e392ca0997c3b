// Detects trajectory files that fit the reference far better under other options.
#pragma once

#include "io/trajectory.h"
#include "metrics/metric.h"

namespace endoeval {

// Counts in `counters` the options under which `file`, which was read as `trajectory`, fits best.
void DiagnoseTrajectory(const FileRegion& file, const Trajectory& trajectory,
                        std::span<const Pose> reference, WarningCounters& counters);

std::vector<std::string> FormatTrajectoryWarnings(const WarningCounters& counters);

}  // namespace endoeval
