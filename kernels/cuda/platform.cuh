// The only header that includes the CUDA toolkit. The tests replace it with a simulator, and so run
// the whole back end, kernels included, without a GPU.
#pragma once

#include <cuda_runtime.h>
#include <thrust/execution_policy.h>
#include <thrust/tabulate.h>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

namespace endoeval::cuda {

// Within one bit, in one instruction. Subnormal arguments and results count as 0.
__device__ __forceinline__ float ApproximateReciprocal(float x) {
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(x));
  return reciprocal;
}

template <class... Parameters, class... Arguments>
cudaError_t Launch(void (*kernel)(Parameters...), dim3 blocks, int threads, cudaStream_t stream,
                   Arguments... arguments) {
  kernel<<<blocks, threads, 0, stream>>>(arguments...);
  return cudaGetLastError();
}

// Queues output[i] = function(i) for each i below `count`.
template <class T, class Function>
void Tabulate(T* output, size_t count, Function function, cudaStream_t stream) {
  thrust::tabulate(thrust::cuda::par_nosync.on(stream), output, output + count, function);
}

}  // namespace endoeval::cuda
