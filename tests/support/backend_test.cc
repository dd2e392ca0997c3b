#include "tests/support/backend_test.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/simd_target.h"
#include "kernels/cuda/backend.h"

namespace endoeval::testing {

std::vector<std::string> ListSimdTargets() {
  std::vector<std::string> names;
  for (const cpu::SimdTarget& target : cpu::ListSimdTargets()) names.emplace_back(target.name);
  return names;
}

std::vector<std::string> ListBackends() {
#ifdef ENDOEVAL_SIMULATED_CUDA
  return {"simulated_cuda"};
#else
  std::vector<std::string> names = ListSimdTargets();
  names.emplace_back("cuda");
  return names;
#endif
}

void BackendTest::SetUp() {
  if (GetParam().ends_with("cuda")) {
    absl::StatusOr<std::unique_ptr<Backend>> gpu_backend = cuda::CreateBackend();
    // With ENDOEVAL_REQUIRE_GPU set, an unusable GPU fails the test instead of skipping it.
    ASSERT_TRUE(gpu_backend.ok() || std::getenv("ENDOEVAL_REQUIRE_GPU") == nullptr)
        << gpu_backend.status();
    if (!gpu_backend.ok()) GTEST_SKIP() << "no GPU: " << gpu_backend.status().message();
    backend_ = *std::move(gpu_backend);
  } else {
    const std::span<const cpu::SimdTarget> targets = cpu::ListSimdTargets();
    const auto target = std::ranges::find(targets, GetParam(), &cpu::SimdTarget::name);
    if (!target->is_supported) GTEST_SKIP() << "the CPU does not support " << GetParam();
    cpu::SetSimdTargetIndex(target - targets.begin());
    backend_ = cpu::CreateBackend();
  }
  context_ = backend_->CreateContext().value();
}

const void* BackendTest::UploadBytes(std::span<const std::byte> bytes) {
  return context_->gpu() != nullptr ? cuda::CopyToDevice(bytes, *context_).value() : bytes.data();
}

void BackendTest::TearDown() { cpu::ResetSimdTarget(); }

}  // namespace endoeval::testing
