#include "metrics/pose_pairing.h"

#include "absl/strings/str_join.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using testing::HasError;

std::vector<Pose> MakePoses(const std::vector<double>& frames) {
  std::vector<Pose> poses;
  poses.reserve(frames.size());
  for (const double frame : frames) poses.push_back({frame});
  return poses;
}

// "reference:prediction" for each scored row, with "-" where it is not registered.
absl::StatusOr<std::string> FormatPairs(const std::vector<double>& reference,
                                        const std::vector<double>& predicted,
                                        bool is_chained = false) {
  const std::vector<Pose> poses = MakePoses(predicted);
  ASSIGN_OR_RETURN(
      const PosePairs pairs,
      PairPoses(MakePoses(reference), {poses, DetectPoseIndex(poses), is_chained}, {}));
  std::vector<std::string> parts;
  parts.reserve(pairs.reference.size());
  for (size_t i = 0; i < pairs.reference.size(); ++i) {
    parts.push_back(absl::StrCat(
        pairs.reference[i].frame, ":",
        pairs.predicted[i] != nullptr ? absl::StrCat(pairs.predicted[i]->frame) : "-"));
  }
  return absl::StrJoin(parts, " ");
}

TEST(PosePairing, PairsNearestTimestampWithinTenMilliseconds) {
  EXPECT_EQ(FormatPairs({0.1, 0.3, 0.5}, {0.095, 0.102, 0.31, 0.511}).value(),
            "0.1:0.102 0.3:0.31 0.5:-");
}

TEST(PosePairing, DropsReferenceRowsOnlyBetweenClosePredictions) {
  EXPECT_EQ(FormatPairs({0.05, 0.1, 0.15, 0.2, 0.25, 0.35, 0.4}, {0.1, 0.2, 0.35}).value(),
            "0.05:- 0.1:0.1 0.2:0.2 0.25:- 0.35:0.35 0.4:-");
}

TEST(PosePairing, UnpairedPredictionsRemoveNoDistantRows) {
  std::vector<double> predicted = {0.1};
  for (int i = 0; i < 20; ++i) predicted.push_back(0.125 + 0.05 * i);
  EXPECT_EQ(FormatPairs({0.1, 0.3, 0.5, 0.7}, predicted).value(), "0.1:0.1 0.5:- 0.7:-");
}

TEST(PosePairing, RejectsOtherClockOrIndexType) {
  EXPECT_TRUE(HasError(FormatPairs({0.1, 0.2}, {7.1, 7.2}), "no timestamp within"));
  EXPECT_TRUE(HasError(FormatPairs({0.0, 0.5, 1.0}, {0, 1, 2}), "the reference has timestamps"));
  EXPECT_TRUE(HasError(FormatPairs({0, 1, 2}, {0.0, 0.5, 1.0}), "the reference has frame numbers"));
  EXPECT_TRUE(HasError(FormatPairs({2, 5, 8}, {0, 1, 2}), "misnumbered"));
}

TEST(PosePairing, DropsExtraFramesAndEndsRelativeRowsOnTheLastFrame) {
  EXPECT_EQ(FormatPairs({2, 5}, {1, 2, 3, 5, 6}).value(), "2:2 5:5");
  EXPECT_EQ(FormatPairs({2, 5, 20}, {2, 5, 8}, /*is_chained=*/true).value(), "2:2 5:5 20:20");
}

}  // namespace
}  // namespace endoeval
