// The host side of kernels/lpips.h, on up to context.thread_count() threads.
#pragma once

#include "kernels/lpips.h"

namespace endoeval::cpu {

absl::StatusOr<double> ScoreLpips(const LpipsNetwork& network, const ViewPair& pair,
                                  LpipsRange range, const ExecutionContext& context);

}  // namespace endoeval::cpu
