#include "kernels/cpu/backend.h"

#include "base/object_pool.h"

namespace endoeval::cpu {
namespace {

struct Workspace {
  // An idle worker must not retain the memory of one job with very large frames.
  static constexpr size_t kMaxRetainedBytes = size_t{64} << 20;

  bool Reset() {
    arena.Rewind({});
    return arena.GetCapacity() <= kMaxRetainedBytes;
  }

  Arena arena;
};

class CpuBackend final : public Backend {
 public:
  std::string name() const override { return "cpu"; }

 private:
  absl::StatusOr<ExecutionContext> AcquireContext(CallerStream /*stream*/) override {
    const std::shared_ptr<Workspace> workspace = workspaces_.Acquire();
    return ExecutionContext(workspace->arena, nullptr, workspace);
  }

  ObjectPool<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<Backend> CreateBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace endoeval::cpu
