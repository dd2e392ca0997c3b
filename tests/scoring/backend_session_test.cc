// ScoringSession on each back end, with its inputs on that back end's device.
#include <cmath>
#include <random>

#include "kernels/cpu/backend.h"
#include "scoring/scoring_session.h"
#include "tests/support/backend_test.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using enum ElementType;

class BackendSessionTest : public testing::BackendTest {
 protected:
  static constexpr Size kSize{52, 36};

  // Returns the same random tensor on the host and on the back end's device.
  template <class T>
  std::array<TensorView, 2> MakeTensors(ElementType element_type, Size size, int channel_count,
                                        double max_value) {
    const auto values = std::make_shared<std::vector<T>>(size.pixel_count() * channel_count);
    for (T& value : *values)
      value = static_cast<T>(std::uniform_real_distribution(0.0, max_value)(random_));
    storage_.push_back(values);
    return {TensorView{values->data(), element_type, size, channel_count},
            UploadTensor(*values, element_type, size, channel_count)};
  }

  // `frames[0]` is on the host and `frames[1]` on the device.
  void ExpectMatchesCpu(const std::string& protocol, const ScoringOptions& options,
                        const std::array<std::vector<FrameInput>, 2>& frames) {
    const auto score_frames = [&](std::span<const FrameInput> inputs, Backend& backend,
                                  size_t batch_size) {
      const auto session = ScoringSession::Create(protocol, options).value();
      for (const auto batch : inputs | std::views::chunk(batch_size) | std::views::reverse)
        EXPECT_EQ(session->AddFrames(batch, backend), absl::OkStatus());
      v1::Result result = session->ComputeResult().value();
      result.clear_warnings();  // Device data is not diagnosed.
      return result;
    };
    const v1::Result expected = score_frames(frames[0], *cpu::CreateBackend(), 1);
    const v1::Result actual = score_frames(frames[1], *backend_, 100);
    EXPECT_EQ(actual.backend(), backend_->name());
    for (const v1::Metric& metric : expected.metric_descriptions()) {
      const double value = expected.metrics().at(metric.name());
      EXPECT_NEAR(actual.metrics().at(metric.name()), value,
                  metric.absolute_tolerance() + metric.relative_tolerance() * std::abs(value))
          << metric.name();
    }
    // On one back end, the bits depend on neither the batches nor the inputs' device.
    EXPECT_EQ(score_frames(frames[0], *backend_, 2).DebugString(), actual.DebugString());
  }

  std::mt19937 random_{5};
  std::vector<std::shared_ptr<void>> storage_;
};

INSTANTIATE_TEST_SUITE_P(On, BackendSessionTest, ::testing::ValuesIn(testing::ListBackends()),
                         testing::GetParameterName);

TEST_P(BackendSessionTest, ScoresCroppedMaskedDepth) {
  ScoringOptions options;
  options.settings.set_crop("3,2,45,31");
  options.settings.set_reference_scale(0.01);
  std::array<std::vector<FrameInput>, 2> frames;
  for (int index = 0; index < 4; ++index) {
    const auto reference = MakeTensors<uint16_t>(kUint16, kSize, 1, 20000);
    const auto mask = MakeTensors<uint8_t>(kUint8, kSize, 1, index == 2 ? 0.5 : 5);
    const auto prediction =
        MakeTensors<double>(kFloat64, index == 1 ? Size{20, 15} : Size{45, 31}, 1, 1);
    for (const int device : {0, 1})
      frames[device].push_back(
          {{"s", index}, ReferenceImage{reference[device], mask[device]}, prediction[device]});
  }
  ExpectMatchesCpu("scared-depth", options, frames);
}

TEST_P(BackendSessionTest, ScoresDownscaledMaskedImages) {
  ScoringOptions options;
  options.settings.set_ssim("wang");
  std::array<std::vector<FrameInput>, 2> frames;
  for (int index = 0; index < 3; ++index) {
    const auto reference = MakeTensors<uint8_t>(kUint8, kSize, 3, 256);
    const auto tool_mask = MakeTensors<uint8_t>(kUint8, kSize, 1, 1.3);
    const auto overlap_mask = MakeTensors<float>(kFloat32, {26, 18}, 1, 1);
    const auto prediction = MakeTensors<float>(kFloat32, index == 1 ? Size{26, 18} : kSize, 3, 1);
    for (const int device : {0, 1}) {
      frames[device].push_back(
          {{index == 0 ? "b" : "a", index},
           ReferenceImage{reference[device], std::nullopt, tool_mask[device], overlap_mask[device]},
           prediction[device]});
    }
  }
  ExpectMatchesCpu("imed-nvs", options, frames);
}

}  // namespace
}  // namespace endoeval
