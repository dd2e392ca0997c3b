// Each metric on inputs whose values follow by hand from docs/protocols.md.
#include <cmath>
#include <numbers>
#include <random>

#include "tests/support/session_fixture.h"

namespace endoeval {
namespace {

using MetricTest = testing::SessionFixture;
using ::testing::ElementsAre;
using testing::HasError;
using ::testing::HasSubstr;

void ExpectMetrics(const MetricMap& actual, const std::map<std::string, double>& expected,
                   double tolerance = 1e-6) {
  for (const auto& [name, value] : expected) EXPECT_NEAR(actual.at(name), value, tolerance) << name;
}

TEST_F(MetricTest, ComputesDepthErrorsAfterMedianScaling) {
  // The scale is 10, so the predictions become 15, 20 and 15 for references 15, 10 and 20.
  const v1::Result result =
      ScoreFrames(
          "depth",
          {{{}, ReferenceImage{MakeDepth({15, 10, 20, 0})}, MakeDepth({1.5F, 2, 1.5F, 99})}})
          .value();
  ExpectMetrics(result.metrics(),
                {{"abs_rel", (1 + 0.25) / 3},
                 {"sq_rel", (10 + 1.25) / 3},
                 {"rmse", std::sqrt(125.0 / 3)},
                 {"rmse_log", std::hypot(std::numbers::ln2, std::log(0.75)) / std::numbers::sqrt3},
                 {"a1", 1.0 / 3},
                 {"a2", 2.0 / 3},
                 {"a3", 2.0 / 3}});
}

TEST_F(MetricTest, DiagnosesInverseDepth) {
  const std::vector<FrameInput> frames = {
      {{}, ReferenceImage{MakeDepth({1, 2, 4})}, MakeDepth({4, 2, 1})}};
  EXPECT_THAT(ScoreFrames("depth", frames)->warnings(),
              ElementsAre(HasSubstr("try inverse_depth")));
  options_.prediction.set_inverse_depth(true);
  EXPECT_EQ(ScoreFrames("depth", frames)->metrics().at("abs_rel"), 0);
  EXPECT_THAT(ScoreFrames("depth", frames)->warnings(), ElementsAre());
}

TEST_F(MetricTest, ComputesPsnrAndSsimOfUniformImages) {
  options_.settings.set_ssim("wang");
  const v1::Result result = ScoreFrames("nvs", {{{},
                                                 ReferenceImage{MakeImage({12, 12}, 102, 102, 102)},
                                                 MakeImage({12, 12}, 51, 51, 51)}})
                                .value();
  ExpectMetrics(
      result.metrics(),
      {{"psnr", -20 * std::log10(0.2)}, {"ssim", (2 * 0.4 * 0.2 + 1e-4) / (0.16 + 0.04 + 1e-4)}},
      4e-5);
}

TEST_F(MetricTest, ScoresMissingImageAsZeroOnlyIfAllowed) {
  const TensorView image = MakeImage({4, 4}, 200, 50, 10);
  const std::vector<FrameInput> frames = {{{"s", 0}, ReferenceImage{image}, image},
                                          {{"s", 1}, ReferenceImage{image}, {}}};
  EXPECT_TRUE(HasError(ScoreFrames("nvs", frames), "prediction s/1"));
  options_.prediction.set_allow_missing(true);
  ExpectMetrics(ScoreFrames("nvs", frames)->metrics(), {{"psnr", 40}, {"ssim", 0.5}});
}

TEST_F(MetricTest, DiagnosesBgrOrderAndRequiresOverlapMask) {
  const std::vector<FrameInput> frames = {
      {{}, ReferenceImage{MakeImage({4, 4}, 200, 50, 10)}, MakeImage({4, 4}, 10, 50, 200)}};
  EXPECT_THAT(ScoreFrames("nvs", frames)->warnings(), ElementsAre(HasSubstr("BGR")));
  EXPECT_TRUE(HasError(ScoreFrames("imed-nvs", frames), "use overlap=none"));
}

TEST_F(MetricTest, ComputesDers) {
  options_.settings.set_align("none");
  options_.settings.add_corruptions("smoke");
  std::vector<FrameInput> frames = {
      {{}, ReferenceImage{MakeDepth({16})}, MakeDepth({17}), "clean"}};
  for (const char* condition : {"smoke/1", "smoke/2", "smoke/3", "smoke/4", "smoke/5"})
    frames.push_back({{}, ReferenceImage{MakeDepth({16})}, MakeDepth({18}), condition});
  const double clean_log = std::log(17.0 / 16), corrupted_log = std::log(18.0 / 16);
  const double error = 2 + 4 + 2 + corrupted_log / clean_log;
  const double robustness = (1.0 / 16 + 3.0 / 16 + 1 + corrupted_log - clean_log) / 7;
  const v1::Result result = ScoreFrames("scared-robustness", frames).value();
  ExpectMetrics(result.metrics(),
                {{"clean_abs_rel", 1.0 / 16},
                 {"corrupted_abs_rel", 2.0 / 16},
                 {"ders", error * std::exp(-robustness)},
                 {"ders_script", error}},
                1e-5);
  EXPECT_EQ(result.corruptions(0).severities(5).metrics().at("rmse"), 2);
  EXPECT_EQ(result.severity_descriptions_size(), 7);
}

TEST_F(MetricTest, ComputesTrajectoryErrorsAfterSimilarityAlignment) {
  // The prediction is the reference's square, scaled by 3, with alternate corners 3 above and
  // below its plane. The fitted scale is 2/9, which leaves errors of sqrt(2)/3 and 2/3.
  Trajectory reference, prediction;
  for (const auto& [x, y] : {std::pair{1.0, 1.0}, {-1.0, 1.0}, {-1.0, -1.0}, {1.0, -1.0}}) {
    const auto frame = static_cast<double>(reference.poses.size());
    reference.poses.push_back({frame, {x, y, 0}});
    prediction.poses.push_back({frame, {3 * x, 3 * y, 3 * x * y}, {0, 0, 0, 2}});
  }
  const v1::Result result = ScoreFrames("pose", {{{"s"}, reference, prediction}}).value();
  ExpectMetrics(result.metrics(), {{"ate", std::sqrt(6.0) / 3},
                                   {"ate_rmse", std::sqrt(6.0) / 3},
                                   {"registered", 1},
                                   {"rpe_trans_1", std::sqrt(20.0) / 3},
                                   {"rpe_rot_1", 0}});
  EXPECT_FALSE(result.metrics().contains("rpe_trans_10"));

  prediction.poses[1].rotation[0] = NAN;
  EXPECT_EQ(ScoreFrames("pose", {{{"s"}, reference, prediction}})->metrics().at("registered"),
            0.75);
  std::swap(prediction.poses[0], prediction.poses[2]);
  EXPECT_TRUE(HasError(ScoreFrames("pose", {{{"s"}, reference, prediction}}),
                       "pose 1: frames must be finite and increasing"));
}

TEST_F(MetricTest, ComputesRotationErrorFromMatches) {
  // The matches come from a pure translation, and the reference claims a roll of 10 degrees.
  const Matrix3 k = {500, 0, 320, 0, 500, 240, 0, 0, 1};
  const double half_angle = 5 * std::numbers::pi / 180;
  const ReferenceRig rig{{{k, k}, {0, 0, std::sin(half_angle), std::cos(half_angle)}, 1},
                         {640, 480}};
  std::mt19937 random(2);
  Matches matches;
  for (int i = 0; i < 100; ++i) {
    const auto x = static_cast<float>(random() % 500), y = static_cast<float>(random() % 480);
    matches.pairs.push_back({x, y, x + static_cast<float>(20 + random() % 100), y});
  }
  const auto session = ScoringSession::Create("imed-matching").value();
  ASSERT_OK(session->AddFrames(
      std::array<FrameInput, 3>{
          {{{"a", 0}, rig, matches}, {{"a", 1}, rig, Matches()}, {{"b", 0}, rig, Matches()}}},
      *backend_));
  const v1::Result result = session->ComputeResult().value();
  ExpectMetrics(
      result.sequences(0).metrics(),
      {{"rot_err", 95}, {"rot_err_std", 85}, {"drift", 0}, {"inliers", 50}, {"inlier_rate", 0.5}},
      1e-3);
  EXPECT_THAT(session->ListBlankSequences(), ElementsAre("b"));
}

}  // namespace
}  // namespace endoeval
