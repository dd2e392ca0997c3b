// Replaces kernels/cuda/platform.cuh, so that the CUDA back end runs on the host.
//
// Each thread of a block is a fibre that runs until the next barrier. The order of threads and of
// blocks is shuffled, so a missing barrier or an order-dependent sum fails a test. Device memory
// starts as garbage, and a copy must go between pinned and device memory. It cannot show how real
// warps, streams or the real CUB behave.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

// NOLINTBEGIN: these are CUDA's names.
#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static thread_local

struct dim3 {
  explicit dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}
  unsigned x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
inline thread_local dim3 threadIdx, blockIdx, gridDim;

int __syncthreads_count(int vote);
inline void __syncthreads() { __syncthreads_count(0); }
inline int atomicAdd(int* destination, int value) { return (*destination += value) - value; }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
using std::max;
using std::min;
using std::ptrdiff_t;

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
using cudaStream_t = struct Stream*;
inline constexpr unsigned cudaStreamNonBlocking = 1;

const char* cudaGetErrorString(cudaError_t error);
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version);
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDevice(int* index) { return *index = 0, cudaSuccess; }
inline cudaError_t cudaSetDevice(int index) {
  return index == 0 ? cudaSuccess : cudaErrorInvalidValue;
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMalloc(void** block, size_t bytes);
cudaError_t cudaMallocHost(void** block, size_t bytes);
cudaError_t cudaFree(void* block);
inline cudaError_t cudaFreeHost(void* block) { return cudaFree(block); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream);

namespace endoeval::simulator {

// Work is done only when its stream is waited for, which exposes memory that is reused too early.
void EnqueueWork(cudaStream_t stream, std::function<void()> work);
void RunGrid(dim3 blocks, int threads, const std::function<void()>& kernel);
void RequireOnDevice(const void* address, size_t alignment);

// For tests.
size_t GetCopiedByteCount();
void FailNextCopy();
void FailNextAllocation();  // On the device.

}  // namespace endoeval::simulator

template <class T>
T __ldg(const T* address) {
  endoeval::simulator::RequireOnDevice(address, alignof(T));
  return *address;
}

namespace cub {

// Like CUB's, these need a barrier before their storage is used again.
template <class T, int kThreads>
struct BlockReduce {
  struct TempStorage {
    T values[kThreads];
  };
  explicit BlockReduce(TempStorage& storage) : storage(storage) {}
  T Sum(T value) {
    storage.values[threadIdx.x] = value;
    __syncthreads();
    for (int i = 1; i < kThreads && threadIdx.x == 0; ++i) value = value + storage.values[i];
    return value;
  }
  TempStorage& storage;
};

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_WARP_SCANS };

template <class T, int kThreads, BlockScanAlgorithm = BLOCK_SCAN_RAKING>
struct BlockScan {
  using TempStorage = typename BlockReduce<T, kThreads>::TempStorage;
  explicit BlockScan(TempStorage& storage) : storage(storage) {}
  void ExclusiveSum(T value, T& prefix, T& total) {
    storage.values[threadIdx.x] = value;
    __syncthreads();
    total = 0;
    for (unsigned i = 0; i < kThreads; total += storage.values[i++]) {
      if (i == threadIdx.x) prefix = total;
    }
  }
  void ExclusiveSum(T value, T& prefix) {
    T total;
    ExclusiveSum(value, prefix, total);
  }
  TempStorage& storage;
};

}  // namespace cub
// NOLINTEND

namespace endoeval::cuda {

inline float ApproximateReciprocal(float x) { return 1 / x; }

template <class... Parameters, class... Arguments>
cudaError_t Launch(void (*kernel)(Parameters...), dim3 blocks, int threads, cudaStream_t stream,
                   Arguments... arguments) {
  if (blocks.x == 0 || blocks.y == 0 || blocks.y > 65535 || threads > 1024)
    return cudaErrorInvalidValue;
  simulator::EnqueueWork(
      stream, [=] { simulator::RunGrid(blocks, threads, [&] { kernel(arguments...); }); });
  return cudaSuccess;
}

template <class T, class Function>
void Tabulate(T* output, size_t count, Function function, cudaStream_t stream) {
  simulator::EnqueueWork(stream, [=] {
    for (size_t i = count; i-- > 0;) output[i] = function(static_cast<ptrdiff_t>(i));
  });
}

}  // namespace endoeval::cuda
