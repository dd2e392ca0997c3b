#include <ucontext.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "kernels/cuda/platform.cuh"

struct Stream {
  std::vector<std::function<void()>> work;
};

namespace {

constexpr size_t kStackBytes = size_t{64} << 10;
constexpr std::align_val_t kAlignment{256};

struct Allocation {
  const char* end;
  bool is_pinned;
};

std::mutex memory_mutex;
std::map<const char*, Allocation> allocations;
std::atomic<size_t> copied_to_device = 0;
std::atomic<bool> fail_next_copy = false, fail_next_allocation = false;

// A null `stream` is the default stream.
Stream& GetStream(cudaStream_t stream) {
  static auto* const default_stream = new Stream;
  return stream != nullptr ? *stream : *default_stream;
}

bool IsAllocated(const void* address, size_t bytes, bool is_pinned) {
  const auto* start = static_cast<const char*>(address);
  const std::scoped_lock lock(memory_mutex);
  const auto after = allocations.upper_bound(start);
  return after != allocations.begin() && start + bytes <= std::prev(after)->second.end &&
         std::prev(after)->second.is_pinned == is_pinned;
}

cudaError_t AllocateBlock(void** block, size_t bytes, bool is_pinned) {
  auto* start = static_cast<char*>(std::memset(::operator new(bytes, kAlignment), 0xFF, bytes));
  const std::scoped_lock lock(memory_mutex);
  allocations[start] = {start + bytes, is_pinned};
  *block = start;
  return cudaSuccess;
}

struct Fiber {
  ucontext_t context;
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  bool is_done = false;
};

struct Block {
  ucontext_t scheduler;
  std::vector<Fiber> fibers = std::vector<Fiber>(1024);
  const std::function<void()>* kernel = nullptr;
  int votes = 0, last_votes = 0;
  std::mt19937 random{1};
};

Block& GetCurrentBlock() {
  thread_local Block block;
  return block;
}

void RunFiber() {
  (*GetCurrentBlock().kernel)();
  GetCurrentBlock().fibers[threadIdx.x].is_done = true;
}

std::vector<unsigned> MakeShuffledIndices(size_t count) {
  std::vector<unsigned> order(count);
  std::ranges::iota(order, 0);
  std::shuffle(order.begin(), order.end(), GetCurrentBlock().random);
  return order;
}

void RunBlock(int threads) {
  Block& block = GetCurrentBlock();
  for (int i = 0; i < threads; ++i) {
    Fiber& fiber = block.fibers[i];
    getcontext(&fiber.context);
    fiber.context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
    fiber.context.uc_link = &block.scheduler;
    fiber.is_done = false;
    makecontext(&fiber.context, RunFiber, 0);
  }
  for (int done = 0; done < threads;) {
    for (const unsigned thread : MakeShuffledIndices(threads)) {
      threadIdx.x = thread;
      swapcontext(&block.scheduler, &block.fibers[thread].context);
      done += static_cast<int>(block.fibers[thread].is_done);
    }
    if (done > 0 && done < threads)
      throw std::logic_error("some threads ended while others wait at a barrier");
    block.last_votes = std::exchange(block.votes, 0);
  }
}

}  // namespace

int __syncthreads_count(int vote) {  // NOLINT(bugprone-reserved-identifier)
  Block& block = GetCurrentBlock();
  block.votes += static_cast<int>(vote != 0);
  swapcontext(&block.fibers[threadIdx.x].context, &block.scheduler);
  return block.last_votes;
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "a simulated error"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = 13000;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = size_t{1} << 30;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  return fail_next_allocation.exchange(false) ? cudaErrorMemoryAllocation
                                              : AllocateBlock(block, bytes, false);
}
cudaError_t cudaMallocHost(void** block, size_t bytes) { return AllocateBlock(block, bytes, true); }

cudaError_t cudaFree(void* block) {
  const std::scoped_lock lock(memory_mutex);
  allocations.erase(static_cast<char*>(block));
  ::operator delete(block, kAlignment);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new Stream;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  for (const auto& work : std::exchange(GetStream(stream).work, {})) work();
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  if (fail_next_copy.exchange(false) ||
      !IsAllocated(source, bytes, kind == cudaMemcpyHostToDevice) ||
      !IsAllocated(destination, bytes, kind == cudaMemcpyDeviceToHost)) {
    return cudaErrorInvalidValue;
  }
  if (kind == cudaMemcpyHostToDevice) copied_to_device += bytes;
  endoeval::simulator::EnqueueWork(stream, [=] { std::memcpy(destination, source, bytes); });
  return cudaSuccess;
}

namespace endoeval::simulator {

void EnqueueWork(cudaStream_t stream, std::function<void()> work) {
  GetStream(stream).work.push_back(std::move(work));
}

void RunGrid(dim3 blocks, int threads, const std::function<void()>& kernel) {
  gridDim = blocks;
  GetCurrentBlock().kernel = &kernel;
  for (const unsigned block : MakeShuffledIndices(size_t{blocks.x} * blocks.y)) {
    blockIdx = dim3(block % blocks.x, block / blocks.x);
    RunBlock(threads);
  }
}

void RequireOnDevice(const void* address, size_t alignment) {
  if (!IsAllocated(address, alignment, false) ||
      reinterpret_cast<uintptr_t>(address) % alignment != 0)
    std::abort();
}

size_t GetCopiedByteCount() { return copied_to_device; }
void FailNextAllocation() { fail_next_allocation = true; }
void FailNextCopy() { fail_next_copy = true; }

}  // namespace endoeval::simulator
