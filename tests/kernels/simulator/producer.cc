// Lets a Python test act as a library that computes CUDA tensors in the simulator.
#include <vector>

#include "kernels/cuda/platform.cuh"

// Returns device memory that receives `bytes` only when the default stream is synchronised. It is
// never freed.
extern "C" void* EnqueueUpload(const char* bytes, size_t byte_count) {
  void* memory = nullptr;
  cudaMalloc(&memory, byte_count);
  endoeval::simulator::EnqueueWork(nullptr,
                                   [memory, copy = std::vector(bytes, bytes + byte_count)] {
                                     std::ranges::copy(copy, static_cast<char*>(memory));
                                   });
  return memory;
}
