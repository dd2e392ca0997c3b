#include "kernels/lpips.h"

#include <cmath>
#include <mutex>
#include <random>
#include <set>

#include "kernels/cpu/lpips.h"
#include "kernels/cuda/kernels.h"

namespace endoeval {
namespace {

// As CheckAgainstCpu(), once for each architecture. It is separate because it loads cuBLAS.
[[maybe_unused]] absl::Status CheckGpuOnce(const LpipsNetwork& network, const auto& score_on_gpu,
                                           const ExecutionContext& context) {
  static std::mutex mutex;
  static auto* const checked_architectures = new std::set<const LpipsArchitecture*>;
  const std::scoped_lock lock(mutex);
  if (checked_architectures->contains(network.architecture)) return absl::OkStatus();
  const int side = network.architecture->GetMinSide();
  const Size size{side + 5, side + 2};
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same case every time.
  std::vector<uint8_t> images(6 * size.pixel_count());
  for (uint8_t& value : images) value = random() % 256;
  const ViewPair pair{{images.data(), size}, {images.data() + images.size() / 2, size}};
  ASSIGN_OR_RETURN(const double expected,
                   cpu::ScoreLpips(network, pair, LpipsRange::kSigned, context));
  ASSIGN_OR_RETURN(const double actual, score_on_gpu(pair, LpipsRange::kSigned));
  if (!(std::abs(actual - expected) <= 1e-4 * std::max(1.0, expected)))
    return MakeInternalError("the GPU failed its LPIPS self-test: got ", actual, ", expected ",
                             expected);
  checked_architectures->insert(network.architecture);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<double> ComputeLpips(const LpipsNetwork& network, const ViewPair& pair,
                                    LpipsRange range, const ExecutionContext& context) {
  if constexpr (kHasCuda) {
    if (context.gpu() != nullptr && cuda::IsLpipsAvailable()) {
      const auto score_on_gpu = [&](const ViewPair& gpu_pair, LpipsRange gpu_range) {
        return cuda::ScoreLpips(network, gpu_pair, gpu_range, context);
      };
      RETURN_IF_ERROR(CheckGpuOnce(network, score_on_gpu, context));
      return score_on_gpu(pair, range);
    }
  }
  if (pair.reference.device == Device::kCuda || pair.prediction.device == Device::kCuda)
    return MakeInternalError(
        "LPIPS of GPU tensors needs cuBLAS, but libcublas.so.13 cannot be loaded");
  return cpu::ScoreLpips(network, pair, range, context);
}

}  // namespace endoeval
