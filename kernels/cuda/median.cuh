// Exact medians of a whole batch in three launches, by the plan in kernels/depth_plan.h.
#pragma once

#include "kernels/cuda/batch.cuh"
#include "kernels/cuda/depth_job.cuh"

namespace endoeval::cuda {

// Queues the search for the middle values of each job's prediction over its valid pixels, and
// returns their device array. `jobs` is the device's copy of `host_jobs`.
// REQUIRES: all jobs are resized, or none is.
const MiddleValues* FindMiddleValues(Batch& batch, std::span<const DepthJob> host_jobs,
                                     const DepthJob* jobs);

}  // namespace endoeval::cuda
