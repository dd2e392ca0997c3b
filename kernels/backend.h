// A source of ExecutionContexts. The kernels themselves are free functions that take a context.
#pragma once

#include <optional>
#include <string>

#include "base/status.h"
#include "kernels/execution_context.h"

namespace endoeval {

// A caller's cudaStream_t. A null pointer is CUDA's default stream; nullopt is no stream.
using CallerStream = std::optional<void*>;

// The GPU memory that may cache references between jobs.
struct DeviceCacheBudget {
  std::optional<size_t> bytes;  // By default, half of the free memory divided by `process_count`.
  int process_count = 1;        // The processes that share the GPU.
};

// Thread-safe. Must outlive its contexts.
class Backend {
 public:
  virtual ~Backend() = default;

  // "cpu" or "cuda".
  virtual std::string name() const = 0;

  // Contexts run concurrently, so one thread's decoding overlaps another's copies and kernels. With
  // `stream`, GPU work is queued there, after the work that produces the inputs.
  absl::StatusOr<ExecutionContext> CreateContext(CallerStream stream = std::nullopt) {
    return AcquireContext(stream);
  }

 private:
  virtual absl::StatusOr<ExecutionContext> AcquireContext(CallerStream stream) = 0;
};

}  // namespace endoeval
