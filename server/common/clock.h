#pragma once

#include <functional>

#include "absl/time/time.h"

namespace endoeval {

// Returns the current time for deadlines, quotas and leases. Tests replace it. Must be thread-safe.
using WallClock = std::function<absl::Time()>;

}  // namespace endoeval
