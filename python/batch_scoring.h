// Scores a batch without the GIL, on the device that holds it.
#pragma once

#include "kernels/backend_factory.h"
#include "python/frame_inputs.h"

namespace endoeval::python {

// Runs on the GPU if `batch` is on one or `choice` is kCuda, in the order of CUDA's default
// stream, for which the tensors were exported. Fails, with the Python exception pending, if a
// signal handler raises one. REQUIRES: the caller holds the GIL.
absl::Status ScoreBatch(ScoringSession& session, const InputBatch& batch, Backend& cpu_backend,
                        BackendChoice choice);

// Fails if the current GPU is absent or fails its self-test.
absl::Status CheckGpu();

}  // namespace endoeval::python
