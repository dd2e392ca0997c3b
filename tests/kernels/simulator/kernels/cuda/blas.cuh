// Replaces kernels/cuda/blas.cuh in the simulator.
#pragma once

#include <numeric>

#include "kernels/cuda/platform.cuh"
#include "kernels/execution_context.h"

namespace endoeval::cuda {

inline bool IsBlasAvailable() { return true; }

inline void MultiplyTransposed(GpuResources& gpu, const float* a, const float* b, float* c, int m,
                               int n, int k) {
  simulator::EnqueueWork(static_cast<cudaStream_t>(gpu.stream), [=] {
    for (const float* matrix : {a, b, static_cast<const float*>(c)})
      simulator::RequireOnDevice(matrix, sizeof(float));
    for (ptrdiff_t i = 0; i < ptrdiff_t{m} * n; ++i)
      c[i] = std::transform_reduce(a + i / n * k, a + (i / n + 1) * k, b + i % n * k, 0.0F);
  });
}

}  // namespace endoeval::cuda
