#include "kernels/cpu/depth.h"

#include <cmath>
#include <random>

#include "kernels/backend_factory.h"
#include "kernels/depth_plan.h"
#include "tests/kernels/model.h"
#include "tests/support/backend_test.h"

namespace endoeval {
namespace {

using model::Depth;

constexpr DepthOptions kMedian{Alignment::kMedian, false, 1e-3F, 150};

class DepthKernelTest : public testing::BackendTest {
 protected:
  // A surface with noise, in which about `invalid_fraction` of the pixels are 0.
  Depth MakeSurface(Size size, float scale = 1, double invalid_fraction = 0) {
    std::uniform_real_distribution<float> uniform;
    Depth depth{size, {}};
    const float phase = uniform(random_);
    for (size_t i = 0; i < size.pixel_count(); ++i) {
      const float wave =
          std::sin(phase + 7 * static_cast<float>(i) / static_cast<float>(size.pixel_count()));
      depth.values.push_back(uniform(random_) < invalid_fraction
                                 ? 0
                                 : scale * (50 + 25 * wave + 30 * uniform(random_)));
    }
    return depth;
  }

  DepthPair MakePair(const Depth& reference, const Depth& prediction) {
    return {
        cpu::PrepareDepth({reference.values.data(), reference.size}, nullptr, {1e-3F, 150}, arena_),
        {prediction.values.data(), prediction.size}};
  }

  DepthSums ScorePair(const Depth& reference, const Depth& prediction,
                      const DepthOptions& options = kMedian) {
    const DepthPair pair = MakePair(reference, prediction);
    return ComputeDepthSums({&pair, 1}, options, *context_).value()[0];
  }

  void ExpectMatchesModel(const Depth& reference, const Depth& prediction,
                          const DepthOptions& options = kMedian) {
    SCOPED_TRACE(absl::StrCat(reference.size.width, "x", reference.size.height, " from ",
                              prediction.size.width, "x", prediction.size.height, ", alignment ",
                              static_cast<int>(options.alignment),
                              options.is_inverse ? ", inverse" : ""));
    const DepthSums actual = ScorePair(reference, prediction, options),
                    expected = model::ScoreDepth(reference, prediction, options);
    EXPECT_EQ(actual.limited_count, expected.limited_count);
    for (int term = 0; term < kDepthTermCount; ++term) {
      // A pixel within 1e-6 of a threshold may be on either side.
      const double tolerance =
          term >= kBeyond1 ? std::floor(static_cast<double>(reference.size.pixel_count()) / 5000)
                           : 5e-6 * expected.terms[term] + 1e-6;
      EXPECT_NEAR(actual.terms[term], expected.terms[term], tolerance) << "term " << term;
    }
  }

  std::mt19937 random_{7};
  Arena arena_;
};

INSTANTIATE_TEST_SUITE_P(On, DepthKernelTest, ::testing::ValuesIn(testing::ListBackends()),
                         testing::GetParameterName);

TEST_P(DepthKernelTest, AveragesMiddleValuesForEvenPixelCount) {
  // The medians are 25 and 3, so the depths become 25/3 times 1, 2, 4 and 6.
  const DepthSums sums = ScorePair({{2, 2}, {10, 20, 30, 40}}, {{2, 2}, {1, 2, 4, 6}});
  EXPECT_NEAR(sums.terms[kAbsoluteRelative], 1.0 / 6 + 1.0 / 6 + 1.0 / 9 + 1.0 / 4, 1e-6);
}

TEST_P(DepthKernelTest, InvertsMiddleValuesBeforeAveraging) {
  // Depths 1 and 1/3 have the median 2/3, not 1/2, and scale to 30 and 10.
  const DepthSums sums =
      ScorePair({{2, 1}, {20, 20}}, {{2, 1}, {1, 3}}, {Alignment::kMedian, true, 1e-3F, 150});
  EXPECT_NEAR(sums.terms[kSquared], 200, 1e-3);
}

TEST_P(DepthKernelTest, PerfectPredictionHasZeroError) {
  const Depth depth = MakeSurface({131, 127});
  EXPECT_THAT(ScorePair(depth, depth).terms, ::testing::Each(0.0));
}

TEST_P(DepthKernelTest, CountsRatioOnThresholdAsBeyond) {
  const DepthSums sums = ScorePair({{8, 1}, {100, 125, 64, 100, 64, 125, 100, 124.999F}},
                                   {{8, 1}, {125, 100, 100, 64, 125, 64, 124.999F, 100}},
                                   {Alignment::kNone, false, 1e-3F, 150});
  EXPECT_THAT(std::span(sums.terms).subspan(kBeyond1), ::testing::ElementsAre(6, 4, 2));
}

TEST_P(DepthKernelTest, MatchesModelAtIrregularSizes) {
  for (const Size size :
       {Size{1, 1}, {3, 1}, {1, 37}, {15, 2}, {16, 3}, {17, 17}, {129, 127}, {4099, 5}}) {
    ExpectMatchesModel(MakeSurface(size, 1, size.pixel_count() > 3 ? 0.2 : 0),
                       MakeSurface(size, 0.01F));
  }
}

TEST_P(DepthKernelTest, MatchesModelForEveryAlignmentAndResize) {
  const Depth reference = MakeSurface({151, 113}, 1, 0.3);
  for (const Size size : {reference.size, Size{40, 31}, {150, 113}, {307, 211}, {200, 50}}) {
    for (const Alignment alignment :
         {Alignment::kMedian, Alignment::kNone, Alignment::kScaleShift}) {
      for (const bool is_inverse : {false, true})
        ExpectMatchesModel(reference, MakeSurface(size, is_inverse ? 2e-4F : 1),
                           {alignment, is_inverse, 20, 100});
    }
  }
}

TEST_P(DepthKernelTest, MatchesModelForVectorAlignedRows) {
  const Depth reference = MakeSurface({200, 170}, 1, 0.3);
  for (const Size size : {reference.size, Size{50, 43}, {430, 520}})
    ExpectMatchesModel(reference, MakeSurface(size, 2e-4F), {Alignment::kMedian, true, 20, 100});
}

TEST_P(DepthKernelTest, MedianCanBeLimitedValue) {
  const Depth reference = MakeSurface({200, 170}, 1, 0.3);
  for (const float invalid_value : {NAN, -1.0F, INFINITY}) {
    Depth prediction = MakeSurface(reference.size, 1, 0.51);
    std::ranges::replace(prediction.values, 0.0F, invalid_value);
    ExpectMatchesModel(reference, prediction);
  }
}

TEST_P(DepthKernelTest, CountsAndScoresInvalidPredictions) {
  const Depth reference = MakeSurface({150, 120}, 1, 0.2);
  for (const Size size : {reference.size, Size{50, 40}, {451, 361}}) {
    Depth prediction = MakeSurface(size);
    for (size_t i = 0; i < prediction.values.size(); i += 11)
      prediction.values[i] = std::array{NAN, INFINITY, -INFINITY, 0.0F, -3.0F}[i % 5];
    ExpectMatchesModel(reference, prediction);
    ExpectMatchesModel(reference, prediction, {Alignment::kMedian, true, 1e-3F, 150});
    ExpectMatchesModel({reference.size, std::vector<float>(reference.size.pixel_count())},
                       prediction);
  }
}

TEST_P(DepthKernelTest, MedianIsExactWithTiesAndSparseMasks) {
  for (const float step : {0.01F, 5.0F, 40.0F, 130.0F}) {
    Depth prediction = MakeSurface({190, 110});
    for (float& value : prediction.values) value = 1 + step * std::floor(value / step);
    for (const double invalid_fraction : {0.0, 0.5, 0.97, 0.999})
      ExpectMatchesModel(MakeSurface(prediction.size, 1, invalid_fraction), prediction);
  }
}

TEST_P(DepthKernelTest, MedianIsExactForDistantMiddleValues) {
  Depth prediction{{200, 100}, std::vector<float>(20000, 1)};
  std::fill_n(prediction.values.begin(), 10000, 9);
  ExpectMatchesModel(MakeSurface(prediction.size), prediction);
}

TEST_P(DepthKernelTest, MedianIsExactWhenBracketMisses) {
  const Depth reference = MakeSurface({200, 150});
  const auto make_prediction = [&](auto value) {
    Depth prediction = MakeSurface(reference.size);
    for (int i = 0; i < kMedianSampleCount; ++i)
      prediction.values[ComputeSamplePosition(i, 200 * 150)] = value(i);
    return prediction;
  };
  ExpectMatchesModel(reference, make_prediction([](int /*i*/) { return 1.0F; }));
  ExpectMatchesModel(reference,
                     make_prediction([](int i) { return 1000.0F + static_cast<float>(i); }));
  ExpectMatchesModel(reference, make_prediction([](int i) {
                       return i % 2 == 0 ? 1.0F : 1000.0F;
                     }));  // The bracket holds everything.
}

TEST_P(DepthKernelTest, FitsConstantPredictionByMeanAlone) {
  const Depth reference = MakeSurface({130, 90}, 1, 0.1);
  for (const Size size : {reference.size, Size{37, 23}, {1, 1}}) {
    ExpectMatchesModel(reference, {size, std::vector<float>(size.pixel_count(), 0.3F)},
                       {Alignment::kScaleShift, true, 1e-3F, 150});
  }
}

TEST_P(DepthKernelTest, SumsAreIndependentOfBatchAndContext) {
  const Depth small = MakeSurface({33, 21}, 1, 0.2), large = MakeSurface({170, 130}, 1, 0.2),
              other = MakeSurface(large.size);
  const std::vector<DepthPair> pairs = {MakePair(large, other), MakePair(small, small),
                                        MakePair(small, other), MakePair(large, small),
                                        MakePair(large, other)};
  const std::vector<DepthSums> batch_sums = ComputeDepthSums(pairs, kMedian, *context_).value();
  for (size_t i = 0; i < pairs.size(); ++i) {
    EXPECT_EQ(ComputeDepthSums({&pairs[i], 1}, kMedian, backend_->CreateContext().value())
                  .value()[0]
                  .terms,
              batch_sums[i].terms);
  }
}

TEST_P(DepthKernelTest, CachedReferenceGivesIdenticalSums) {
  const Depth reference = MakeSurface({170, 130}, 1, 0.2), prediction = MakeSurface(reference.size);
  DepthPair pair = MakePair(reference, prediction);
  const DepthSums streamed = ComputeDepthSums({&pair, 1}, kMedian, *context_).value()[0];
  pair.reference.depth.key = {1, 1};
  for (int round = 0; round < 2; ++round)
    EXPECT_EQ(ComputeDepthSums({&pair, 1}, kMedian, *context_).value()[0].terms, streamed.terms);
}

TEST_P(DepthKernelTest, ValidRangeIsExclusiveAndComparedInFloat) {
  const std::vector<float> stored = {
      0.002F, std::nextafter(0.002F, 1.0F), 0.1F, 0.15F, 0.2F, NAN, INFINITY, -1};
  const std::vector<uint8_t> mask = {1, 1, 1, 0, 1, 1, 1, 1};
  const DepthReference prepared =
      PrepareDepthReference(UploadImage(stored, {8, 1}), UploadImage(mask, {8, 1}), {0.002F, 0.2F},
                            *context_)
          .value();
  EXPECT_EQ(prepared.valid_pixel_count, 2);
  EXPECT_EQ(prepared.median, (double{stored[1]} + 0.1F) / 2);
  // Only the second and third pixels contribute to the sums.
  const std::vector<float> prediction = {1, stored[1], 0.2F, 1, 1, 1, 1, 1};
  const DepthPair pair{prepared, {prediction.data(), {8, 1}}};
  EXPECT_EQ(ComputeDepthSums({&pair, 1}, {Alignment::kNone, false, 1e-3F, 150}, *context_)
                .value()[0]
                .terms[kAbsoluteRelative],
            1);
}

TEST_P(DepthKernelTest, ReferenceMedianIsExactForAnyCount) {
  for (int count = 1; count < 60000; count += 1 + count / 2) {
    const Depth depth = MakeSurface({count, 1});
    EXPECT_EQ(
        PrepareDepthReference(UploadImage(depth.values, depth.size), {}, {1e-3F, 150}, *context_)
            ->median,
        model::ComputeMedian({depth.values.begin(), depth.values.end()}))
        << count;
  }
}

TEST_P(DepthKernelTest, PassesSelfTest) { EXPECT_EQ(CheckAgainstCpu(*backend_), absl::OkStatus()); }

}  // namespace
}  // namespace endoeval
