#include "kernels/backend_factory.h"

#include <cmath>
#include <random>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/depth.h"
#include "kernels/cuda/backend.h"
#include "kernels/views.h"

namespace endoeval {
namespace {

// More than one tile of every kernel, and a multiple of none.
constexpr Size kSize{157, 139};

absl::StatusOr<std::vector<double>> ScoreTestCase(Backend& backend) {
  ASSIGN_OR_RETURN(const ExecutionContext context, backend.CreateContext());
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same case every time.
  std::vector<float> depth(2 * kSize.pixel_count());
  for (float& value : depth) value = static_cast<float>(random() % 100'000) / 1000;
  std::vector<uint8_t> images(4 * kSize.pixel_count()), mask(kSize.pixel_count());
  for (uint8_t& value : images) value = random() % 64;
  for (uint8_t& value : mask) value = random() % 2;

  std::vector<double> sums;
  Arena arena;
  const DepthReference reference =
      cpu::PrepareDepth({depth.data(), kSize}, nullptr, {10, 90}, arena);
  const float* prediction = depth.data() + kSize.pixel_count();
  const DepthPair pairs[] = {{reference, {prediction, kSize}}, {reference, {prediction, {50, 40}}}};
  for (const DepthOptions& options : {DepthOptions{Alignment::kMedian, true, 1, 100},
                                      DepthOptions{Alignment::kScaleShift, false, 1, 100}}) {
    ASSIGN_OR_RETURN(const std::vector<DepthSums> frames,
                     ComputeDepthSums(pairs, options, context));
    for (const DepthSums& frame : frames) {
      sums.insert(sums.end(), frame.terms.begin(), frame.terms.end());
      sums.push_back(static_cast<double>(frame.limited_count));
    }
  }
  // Each channel against its neighbour in the same image: equal means, different detail.
  const ViewPair view{{images.data(), kSize}, {images.data() + 1, kSize}, {mask.data(), kSize}};
  ASSIGN_OR_RETURN(const std::vector<ViewSums> views,
                   ComputeViewSums({&view, 1}, {1e-8F, 5}, context));
  sums.insert(sums.end(), {views[0].squared_error, views[0].ssim});
  return sums;
}

}  // namespace

absl::Status CheckAgainstCpu(Backend& backend) {
  ASSIGN_OR_RETURN(const std::vector<double> expected, ScoreTestCase(*cpu::CreateBackend()));
  ASSIGN_OR_RETURN(const std::vector<double> actual, ScoreTestCase(backend));
  for (size_t i = 0; i < expected.size(); ++i) {
    // The absolute tolerance allows for one pixel on a threshold.
    if (!(std::abs(actual[i] - expected[i]) <= 2e-5 * std::abs(expected[i]) + 1)) {
      return MakeInternalError("the GPU failed its self-test: sum ", i, " is ", actual[i],
                               ", expected ", expected[i]);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Backend>> CreateBackend(
    BackendChoice choice, const std::function<void(const std::string&)>& on_fallback,
    const DeviceCacheBudget& budget) {
  if (choice == BackendChoice::kCpu) return cpu::CreateBackend();
  absl::StatusOr<std::unique_ptr<Backend>> gpu = cuda::CreateBackend(budget);
  const absl::Status status = gpu.ok() ? CheckAgainstCpu(**gpu) : gpu.status();
  if (status.ok()) return gpu;
  if (choice == BackendChoice::kCuda) {
    return MakeInternalError("the cuda back end needs a working GPU, but ", status.message(),
                             ". Use the cpu or auto back end.");
  }
  if (on_fallback) on_fallback(std::string(status.message()));
  return cpu::CreateBackend();
}

}  // namespace endoeval
