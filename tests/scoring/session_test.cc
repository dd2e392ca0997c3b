#include <cmath>
#include <thread>

#include "scoring/aggregation.h"
#include "tests/support/session_fixture.h"

namespace endoeval {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using testing::HasError;
using ::testing::HasSubstr;

class SessionTest : public testing::SessionFixture {
 protected:
  SessionTest() { options_.settings.set_align("none"); }

  // A frame whose Abs Rel is `error`.
  FrameInput MakeFrame(const FrameId& id, float error, float reference_depth = 64) {
    return {id, ReferenceImage{MakeDepth({reference_depth})}, MakeDepth({64 * (1 + error)})};
  }
};

TEST_F(SessionTest, AveragesOverFramesOrSequences) {
  const std::vector frames = {MakeFrame({"b", 0}, 1), MakeFrame({"a", 7}, 0.5F),
                              MakeFrame({"a", 3}, 0)};
  EXPECT_EQ(ScoreFrames("depth", frames)->metrics().at("abs_rel"), 0.5);
  options_.settings.set_average("sequences");
  const v1::Result result = ScoreFrames("depth", frames).value();
  EXPECT_EQ(result.metrics().at("abs_rel"), 0.625);
  EXPECT_EQ(result.sequences(0).name(), "a");
  EXPECT_EQ(result.sequences(0).frames(0).name(), "3");
  EXPECT_EQ(result.sequences(0).frames(1).metrics().at("abs_rel"), 0.5);
}

TEST_F(SessionTest, ResultIsIndependentOfThreadsAndOrder) {
  std::vector<FrameInput> frames;
  frames.reserve(200);
  for (int i = 0; i < 200; ++i)
    frames.push_back(MakeFrame({i % 3 == 0 ? "a" : "b", i}, std::sqrt(static_cast<float>(i))));
  const auto session = ScoringSession::Create("depth", options_).value();
  {
    std::vector<std::jthread> threads(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (int i = 199 - thread; i >= 0; i -= 4)
          EXPECT_EQ(session->AddFrame(frames[i], *backend_), absl::OkStatus());
      });
    }
  }
  EXPECT_EQ(session->ComputeResult()->DebugString(), ScoreFrames("depth", frames)->DebugString());
}

TEST_F(SessionTest, FailedCallLeavesSessionUnchanged) {
  const auto session = ScoringSession::Create("depth", options_).value();
  EXPECT_TRUE(HasError(session->ComputeResult(), "no frame was added"));
  ASSERT_OK(session->AddFrame(MakeFrame({"s", 0}, 0.25F), *backend_));
  const std::string expected = session->ComputeResult()->DebugString();
  const FrameInput valid_frame = MakeFrame({"s", 1}, NAN);
  FrameInput invalid_frame = MakeFrame({"s", 2}, 0);
  std::get<TensorView>(invalid_frame.prediction).channels = 5;
  EXPECT_TRUE(HasError(session->AddFrames(std::array{valid_frame, invalid_frame}, *backend_),
                       "prediction s/2: expected 1 to 4 channels, got 5"));
  EXPECT_TRUE(
      HasError(session->AddFrames(std::array{valid_frame, MakeFrame({"s", 0}, 1)}, *backend_),
               "s/0 was already added"));
  EXPECT_TRUE(HasError(session->AddFrames(std::array{valid_frame, valid_frame}, *backend_),
                       "s/1 was already added"));
  EXPECT_EQ(session->ComputeResult()->DebugString(), expected);
}

TEST_F(SessionTest, RejectsInvalidInputs) {
  const auto score_with = [&](auto modify) {
    FrameInput frame = MakeFrame({"s", 0}, 0);
    modify(frame);
    return ScoreFrames("depth", {frame});
  };
  EXPECT_TRUE(HasError(score_with([](FrameInput& frame) { frame.prediction = {}; }),
                       "expected a TensorView"));
  EXPECT_TRUE(HasError(score_with([](FrameInput& frame) { frame.reference = Trajectory(); }),
                       "expected a ReferenceImage"));
  EXPECT_TRUE(
      HasError(score_with([](FrameInput& frame) { frame.prediction = TensorView(); }), "got 0x0"));
  EXPECT_TRUE(HasError(score_with([](FrameInput& frame) { frame.condition = "smoke/1"; }),
                       "unknown condition"));
  EXPECT_TRUE(HasError(score_with([](FrameInput& frame) { frame.id.sequence = "\xFF"; }), "UTF-8"));
  EXPECT_TRUE(HasError(score_with([](FrameInput& frame) {
                         std::get<TensorView>(frame.prediction).device = Device::kCuda;
                       }),
                       "needs the cuda back end"));
  EXPECT_TRUE(HasError(score_with([&](FrameInput& frame) {
                         std::get<ReferenceImage>(frame.reference).mask = MakeDepth({1, 1});
                       }),
                       "mask: expected 1x1, got 2x1"));
}

TEST_F(SessionTest, NamesOptionsThroughFormatter) {
  options_.settings.set_align("mean");
  EXPECT_TRUE(HasError(ScoringSession::Create("depth", options_), "align must be one of"));
  options_.option_formatter = [](const std::string& name, const std::string& /*value*/) {
    return "<" + name + ">";
  };
  EXPECT_TRUE(HasError(ScoringSession::Create("nvs", options_), "<align> is not a setting of nvs"));
  options_.settings.clear_align();
  options_.prediction.set_scale(-1);
  EXPECT_TRUE(HasError(ScoringSession::Create("depth", options_), "<scale> must be a positive"));
  options_.prediction.set_pose_convention("relative");
  EXPECT_TRUE(HasError(ScoringSession::Create("pose", options_),
                       "<pose_convention> applies only to files"));
}

TEST_F(SessionTest, RejectsMetresUnderMillimetreProtocolUnlessScaleIsSet) {
  const std::vector frames = {MakeFrame({"s", 0}, 0, 0.064F)};
  EXPECT_TRUE(HasError(ScoreFrames("scared-depth", frames), "Set reference_scale"));
  options_.settings.set_reference_scale(1000);
  EXPECT_NEAR(ScoreFrames("scared-depth", frames)->metrics().at("abs_rel"), 0, 1e-6);
}

TEST_F(SessionTest, OnlyFullResultRevealsEmptyFrames) {
  const auto session = ScoringSession::Create("depth", options_).value();
  ASSERT_OK(session->AddFrame(MakeFrame({"a", 0}, NAN, 0), *backend_));
  EXPECT_TRUE(HasError(session->ComputeResult(), "nothing to score"));
  ASSERT_OK(
      session->AddFrames(std::array{MakeFrame({"b", 0}, 0.5F), MakeFrame({"c", 0}, 1)}, *backend_));
  const Outcome outcome = session->FinishScoring().value();
  EXPECT_THAT(outcome.result().warnings(), ElementsAre(HasSubstr("1 predicted value")));
  EXPECT_THAT(ComputeFullResult(outcome)->warnings(), Contains(HasSubstr("a/0")));
  const v1::Result subset =
      ComputeResultOver(outcome, [](const std::string& name) { return name == "c"; }).value();
  EXPECT_EQ(subset.metrics().at("abs_rel"), 1);
  EXPECT_EQ(subset.sequences_size(), 1);
  EXPECT_EQ(subset.warnings_size(), 1);
}

TEST_F(SessionTest, RequiresEveryConditionWithOneReference) {
  options_.settings.add_corruptions("smoke");
  const auto session = ScoringSession::Create("scared-robustness", options_).value();
  FrameInput frame = MakeFrame({"s", 0}, 0.125F);
  frame.condition = "clean";
  ASSERT_OK(session->AddFrame(frame, *backend_));
  EXPECT_TRUE(HasError(session->ComputeResult(), "no prediction for condition smoke/1"));
  frame = MakeFrame({"s", 0}, 0.125F, 65);
  frame.condition = "smoke/1";
  EXPECT_TRUE(HasError(session->AddFrame(frame, *backend_), "with another reference"));
}

TEST(FrameBatcherTest, BoundsMemoryForAnyFrameCount) {
  const MetricSet metric_set =
      MetricSet::Create("depth", {(*FindProtocol("depth"))->settings}).value();
  Arena arena;
  FrameBatcher batcher(metric_set, arena);
  constexpr Size kSize{512, 512};
  for (int index = 0; index < 40; ++index) {
    const std::span values(arena.AllocateArray<float>(kSize.pixel_count()), kSize.pixel_count());
    std::ranges::fill(values, 1);
    PreparedFrame reference{.valid_count = std::ssize(values), .median = 1, .size = kSize};
    reference.SetValues<float>(values);
    ASSERT_OK(batcher.BeginFrame({"s", index}, "", reference, Diagnosis::kNone));
    ASSERT_OK(batcher.AddPrediction(0, TensorView{values.data(), ElementType::kFloat32, kSize}));
    ASSERT_OK(batcher.EndFrame());
  }
  EXPECT_EQ(batcher.Finish()->frames.size(), 40);
  EXPECT_LE(arena.GetCapacity(), size_t{8} << 20);
}

}  // namespace
}  // namespace endoeval
