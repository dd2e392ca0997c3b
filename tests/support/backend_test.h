// A fixture for tests that are parameterised by SIMD target or back end.
#pragma once

#include <gmock/gmock.h>

#include "kernels/backend.h"

namespace endoeval::testing {

// Returns the names of the compiled targets. Tests skip those that the CPU does not support.
std::vector<std::string> ListSimdTargets();
// Returns ListSimdTargets() and "cuda", or only "simulated_cuda" in the simulator's build.
std::vector<std::string> ListBackends();

class BackendTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  // These return a view on the device of the back end. On the CPU it refers to `values`.
  template <class T>
  ImageView<T> UploadImage(const std::vector<T>& values, Size size) {
    return {static_cast<const T*>(UploadBytes(std::as_bytes(std::span(values)))),
            size,
            {},
            context_->gpu() != nullptr ? Device::kCuda : Device::kHost};
  }
  template <class T>
  TensorView UploadTensor(const std::vector<T>& values, ElementType element_type, Size size,
                          int channel_count = 1, std::optional<Strides> strides = std::nullopt) {
    const ImageView<T> image = UploadImage(values, size);
    return {image.data, element_type, size, channel_count, strides, image.device};
  }
  const void* UploadBytes(std::span<const std::byte> bytes);

  std::unique_ptr<Backend> backend_;
  std::optional<ExecutionContext> context_;
};

inline std::string GetParameterName(const ::testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace endoeval::testing
