// cuBLAS, loaded on first use so that only LPIPS needs it. The simulator replaces this header.
#pragma once

#include <cublas_v2.h>
#include <dlfcn.h>

#include <string>

#include "kernels/cuda/memory.cuh"
#include "kernels/execution_context.h"

namespace endoeval::cuda {

inline void* GetBlasLibrary() {
  static void* const library = dlopen("libcublas.so.13", RTLD_LAZY | RTLD_LOCAL);
  return library;
}

inline bool IsBlasAvailable() { return GetBlasLibrary() != nullptr; }

// Calls the cuBLAS function `name`, and throws if it fails.
#define ENDOEVAL_CALL_BLAS(name, ...)                                                         \
  do {                                                                                        \
    static const auto function =                                                              \
        reinterpret_cast<decltype(&name)>(dlsym(GetBlasLibrary(), #name));                    \
    if (const cublasStatus_t status = function(__VA_ARGS__); status != CUBLAS_STATUS_SUCCESS) \
      throw std::runtime_error(#name " returned status " + std::to_string(status));           \
  } while (false)

// Queues c = a * transpose(b) in float32, for row-major a of m x k, b of n x k and c of m x n.
inline void MultiplyTransposed(GpuResources& gpu, const float* a, const float* b, float* c, int m,
                               int n, int k) {
  if (!gpu.blas_handle) {
    cublasHandle_t handle = nullptr;
    ENDOEVAL_CALL_BLAS(cublasCreate_v2, &handle);
    gpu.blas_handle = {handle, reinterpret_cast<decltype(&cublasDestroy_v2)>(
                                   dlsym(GetBlasLibrary(), "cublasDestroy_v2"))};
  }
  const auto handle = static_cast<cublasHandle_t>(gpu.blas_handle.get());
  const float one = 1, zero = 0;
  ENDOEVAL_CALL_BLAS(cublasSetStream_v2, handle, static_cast<cudaStream_t>(gpu.stream));
  // cuBLAS is column-major, so this computes the transpose of c from those of b and a.
  ENDOEVAL_CALL_BLAS(cublasSgemm_v2, handle, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one, b, k, a, k,
                     &zero, c, n);
}

}  // namespace endoeval::cuda
