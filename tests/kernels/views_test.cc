#include <random>

#include "tests/kernels/model.h"
#include "tests/support/backend_test.h"

namespace endoeval {
namespace {

using Image = std::vector<uint8_t>;

class ViewKernelTest : public testing::BackendTest {
 protected:
  Image MakeNoise(size_t count, int min_value = 0, int levels = 256) {
    Image image(count);
    for (uint8_t& value : image) value = min_value + random_() % levels;
    return image;
  }

  static ViewPair MakePair(Size size, const Image& reference, const Image& prediction,
                           const Image& mask = {}) {
    return {{reference.data(), size},
            {prediction.data(), size},
            {mask.empty() ? nullptr : mask.data(), size}};
  }

  ViewSums ScorePair(const ViewPair& pair, const SsimOptions& options = {}) {
    return ComputeViewSums({&pair, 1}, options, *context_).value()[0];
  }

  void ExpectMatchesModel(const ViewPair& pair, const SsimOptions& options, double tolerance) {
    const Size size = pair.reference.size;
    const ViewSums actual = ScorePair(pair, options), expected = model::ScoreViews(pair, options);
    EXPECT_EQ(actual.squared_error, expected.squared_error) << size.width << "x" << size.height;
    EXPECT_NEAR(actual.ssim, expected.ssim, tolerance * 3 * static_cast<double>(size.pixel_count()))
        << size.width << "x" << size.height;
  }

  std::mt19937 random_{11};
};

INSTANTIATE_TEST_SUITE_P(On, ViewKernelTest, ::testing::ValuesIn(testing::ListBackends()),
                         testing::GetParameterName);

TEST_P(ViewKernelTest, EqualImagesScoreOneExceptBlackWithEpsilon) {
  const Image noise = MakeNoise(size_t{3} * 30 * 20), black(noise.size());
  EXPECT_EQ(ScorePair(MakePair({30, 20}, noise, noise)).ssim, 1800);
  EXPECT_NEAR(ScorePair(MakePair({30, 20}, black, black), {1e-8F, 0}).ssim, 0.9 * 1800, 1e-3);
}

TEST_P(ViewKernelTest, MatchesModelAtIrregularSizes) {
  for (const Size size : {Size{1, 1},
                          {2, 13},
                          {11, 11},
                          {63, 9},
                          {65, 10},
                          {161, 21},
                          {321, 12},
                          {700, 3},
                          {13, 137},
                          {140, 270}}) {
    const Image reference = MakeNoise(3 * size.pixel_count(), 20, 200),
                mask = MakeNoise(size.pixel_count(), 0, 2);
    Image prediction = MakeNoise(reference.size(), 0, 36);
    std::ranges::transform(reference, prediction, prediction.begin(), std::plus());
    ExpectMatchesModel(MakePair(size, reference, prediction), {}, 1e-6);
    ExpectMatchesModel(MakePair(size, reference, prediction, mask), {1e-8F, 0}, 1e-6);
    ExpectMatchesModel(MakePair(size, reference, prediction, mask), {0, 5}, 1e-6);
  }
}

TEST_P(ViewKernelTest, IsAccurateOnFlatBrightImages) {
  constexpr Size kSize{70, 50};
  ExpectMatchesModel(MakePair(kSize, MakeNoise(3 * kSize.pixel_count(), 253, 2),
                              MakeNoise(3 * kSize.pixel_count(), 254, 2)),
                     {}, 2e-5);
  ExpectMatchesModel(
      MakePair(kSize, Image(3 * kSize.pixel_count(), 255), Image(3 * kSize.pixel_count(), 230)), {},
      2e-5);
}

TEST_P(ViewKernelTest, SumsMaxSquaredErrorExactly) {
  constexpr Size kSize{330, 280};
  const Image black(3 * kSize.pixel_count()), white(black.size(), 255);
  EXPECT_EQ(ScorePair(MakePair(kSize, black, white)).squared_error, 255.0 * 255 * 3 * 330 * 280);
}

TEST_P(ViewKernelTest, SumsAreIndependentOfBatch) {
  const Image a = MakeNoise(size_t{3} * 200 * 30), b = MakeNoise(a.size());
  const Image mask = MakeNoise(200, 0, 2);
  const std::vector<ViewPair> pairs = {MakePair({20, 10}, a, b), MakePair({20, 10}, a, b, mask),
                                       MakePair({200, 30}, a, b), MakePair({30, 200}, b, a)};
  const std::vector<ViewSums> batch_sums = ComputeViewSums(pairs, {}, *context_).value();
  for (size_t i = 0; i < pairs.size(); ++i) EXPECT_EQ(ScorePair(pairs[i]).ssim, batch_sums[i].ssim);
}

TEST_P(ViewKernelTest, DownscalingMatchesModelExactly) {
  for (const Size size : {Size{2, 2}, {4, 2}, {2, 6}, {22, 4}, {134, 18}}) {
    const Image image = MakeNoise(3 * size.pixel_count()),
                expected = model::HalveImage(image, size);
    const ImageView<uint8_t> actual = DownscaleImage(UploadImage(image, size), *context_).value();
    EXPECT_EQ(ScorePair({{expected.data(), actual.size}, actual}).squared_error, 0);
  }
}

TEST_P(ViewKernelTest, MaskDownscalingSelectsOddPixels) {
  const Image mask = {1, 1, 1, 1, 0, 1, 1, 0}, black(6), image = {1, 1, 1, 2, 2, 2};
  const ImageView<uint8_t> half = DownscaleMask(UploadImage(mask, {4, 2}), *context_).value();
  EXPECT_EQ(ScorePair({{black.data(), {2, 1}}, {image.data(), {2, 1}}, half}).squared_error, 3);
}

TEST_P(ViewKernelTest, CountsScoredPixelsWithinBorder) {
  Image mask(size_t{100} * 90, 1);
  mask[0] = mask[5 * 100 + 5] = 0;
  const ImageView<uint8_t> view = UploadImage(mask, {100, 90});
  EXPECT_EQ(CountScoredPixels(view, 0, *context_).value(), 100 * 90 - 2);
  EXPECT_EQ(CountScoredPixels(view, 5, *context_).value(), 90 * 80 - 1);
  EXPECT_EQ(CountScoredPixels(view, 45, *context_).value(), 0);
}

}  // namespace
}  // namespace endoeval
