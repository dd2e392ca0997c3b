// The results may be on a GPU, so each is compared with the expected pixels by a scoring kernel.
#include "kernels/conversion.h"

#include <cmath>
#include <random>

#include "kernels/depth.h"
#include "kernels/views.h"
#include "tests/support/backend_test.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using enum ElementType;
using testing::HasError;

class ConversionTest : public testing::BackendTest {
 protected:
  void ExpectDepth(const TensorView& tensor, double scale, const std::vector<float>& expected) {
    const DepthPair pair{{{expected.data(), tensor.size}, std::ssize(expected)},
                         ConvertToDepth(tensor, scale, *context_).value()};
    EXPECT_EQ(ComputeDepthSums({&pair, 1}, {Alignment::kNone, false, 1e-9F, 1e9F}, *context_)
                  .value()[0]
                  .terms[kAbsoluteRelative],
              0);
  }

  void ExpectImage(const TensorView& tensor, const std::vector<uint8_t>& expected) {
    const ViewPair pair{{expected.data(), tensor.size}, ConvertToImage(tensor, *context_).value()};
    EXPECT_EQ(ComputeViewSums({&pair, 1}, {}, *context_).value()[0].squared_error, 0);
  }
};

INSTANTIATE_TEST_SUITE_P(On, ConversionTest, ::testing::ValuesIn(testing::ListBackends()),
                         testing::GetParameterName);

TEST_P(ConversionTest, DecodesDepthOfEachElementType) {
  const std::vector<float> expected = {0.5F, 1.5F, 50};
  ExpectDepth(UploadTensor<int8_t>({1, 3, 100}, kInt8, {3, 1}), 0.5, expected);
  ExpectDepth(UploadTensor<uint16_t>({1, 3, 100}, kUint16, {3, 1}), 0.5, expected);
  ExpectDepth(UploadTensor<int64_t>({1, 3, 100}, kInt64, {3, 1}), 0.5, expected);
  ExpectDepth(UploadTensor<uint16_t>({0x3800, 0x3E00, 0x5240}, kFloat16, {3, 1}), 1, expected);
  ExpectDepth(UploadTensor<uint16_t>({0x3F00, 0x3FC0, 0x4248}, kBfloat16, {3, 1}), 1, expected);
  ExpectDepth(UploadTensor<double>({0.25, 0.75, 25}, kFloat64, {3, 1}), 2, expected);
  ExpectDepth(UploadTensor<uint16_t>({1}, kFloat16, {1, 1}), 1, {0x1p-24F});  // Subnormal.
}

TEST_P(ConversionTest, FollowsStridesOfDepth) {
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  const TensorView tensor = UploadTensor(values, kFloat32, {3, 2});
  ExpectDepth(SliceTensor(tensor, {1, 0, {2, 2}}), 1, {2, 3, 5, 6});
  ExpectDepth(SliceTensor(tensor, {1, 0, {2, 1}}), 1, {2, 3});  // Contiguous, but misaligned.
  ExpectDepth(SliceTensor(tensor, {2, 1, {3, 2}}, -1), 1, {6, 5, 4, 3, 2, 1});
  ExpectDepth(UploadTensor(values, kFloat32, {2, 3}, 1, Strides{1, 3, 0}), 1, {1, 4, 2, 5, 3, 6});
  ExpectDepth(UploadTensor(values, kFloat32, {2, 2}, 1, Strides{0, 1, 0}), 1, {1, 2, 1, 2});
}

TEST_P(ConversionTest, GivesSameImageForEveryLayoutAndChannelCount) {
  constexpr Size kSize{67, 5};
  const auto pixel_count = static_cast<int64_t>(kSize.pixel_count());
  std::mt19937 random(3);
  for (int channel_count = 1; channel_count <= 4; ++channel_count) {
    for (const Strides strides : {Strides{int64_t{67} * channel_count, channel_count, 1},
                                  {67, 1, pixel_count},
                                  {1, 5, pixel_count}}) {
      std::vector<uint8_t> levels(pixel_count * channel_count), expected;
      std::vector<float> fractions;
      fractions.reserve(levels.size());
      expected.reserve(3 * pixel_count);
      for (uint8_t& level : levels) fractions.push_back(static_cast<float>(level = random()) / 255);
      for (int64_t sample = 0; sample < 3 * pixel_count; ++sample) {
        expected.push_back(levels[sample / 3 / 67 * strides.row + sample / 3 % 67 * strides.column +
                                  (channel_count < 3 ? 0 : sample % 3) * strides.channel]);
      }
      ExpectImage(UploadTensor(levels, kUint8, kSize, channel_count, strides), expected);
      ExpectImage(UploadTensor(fractions, kFloat32, kSize, channel_count, strides), expected);
    }
  }
}

TEST_P(ConversionTest, RejectsImageWithAmbiguousRangeButIgnoresAlpha) {
  ExpectImage(UploadTensor<float>({-0.1F, 0.5F, 1.5F, 255}, kFloat32, {1, 1}, 4), {0, 128, 255});
  for (const float value : {NAN, 2.5F, -1.0F})
    EXPECT_TRUE(
        HasError(ConvertToImage(UploadTensor<float>({0, value, 0}, kFloat32, {1, 1}, 3), *context_),
                 "ambiguous value range"));
  EXPECT_TRUE(HasError(ConvertToImage(UploadTensor<int32_t>({256}, kInt32, {1, 1}), *context_),
                       "outside [0, 255]"));
}

TEST_P(ConversionTest, RoundsFloatsBesideEveryTieAsInDoublePrecision) {
  std::vector<float> values;
  std::vector<uint8_t> expected;
  for (int sample = 0; sample < 3 * 255; ++sample) {
    const int level = sample / 3;
    const auto tie = static_cast<float>((level + 0.5) / 255);
    values.push_back(std::nextafter(tie, std::array{0.0F, tie, 1.0F}[sample % 3]));
    expected.push_back(static_cast<uint8_t>(std::nearbyint(255.0 * values.back())));
  }
  ExpectImage(UploadTensor(values, kFloat32, {255, 1}, 3), expected);
}

TEST_P(ConversionTest, IntersectsMasks) {
  const ImageView<uint8_t> included =
      ConvertToMask(UploadTensor<float>({0, 0.5F, 1, 1, NAN}, kFloat32, {5, 1}), {}, {}, *context_)
          .value();
  EXPECT_EQ(CountScoredPixels(included, 0, *context_).value(), 3);
  const ImageView<uint8_t> intersection =
      ConvertToMask(UploadTensor<uint8_t>({0, 127, 128, 0, 0}, kUint8, {5, 1}), {127, true},
                    included, *context_)
          .value();
  EXPECT_EQ(CountScoredPixels(intersection, 0, *context_).value(), 2);
}

}  // namespace
}  // namespace endoeval
