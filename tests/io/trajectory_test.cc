#include "io/trajectory.h"

#include <numbers>
#include <numeric>
#include <random>

#include "absl/strings/str_join.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using testing::HasError;
using ::testing::Pointwise;

absl::StatusOr<Trajectory> ParseTrajectory(const std::string& text,
                                           const TrajectoryOptions& options = {}) {
  const testing::TemporaryDirectory scratch;
  return ReadTrajectory(scratch.Write("poses", text), options);
}

// Frame 4 at (7, 8, 9), rotated by 180 degrees about x.
::testing::AssertionResult IsExamplePose(const absl::StatusOr<Trajectory>& trajectory,
                                         double frame = 4) {
  if (!trajectory.ok()) return ::testing::AssertionFailure() << trajectory.status();
  const Pose& pose = trajectory->poses.at(0);
  if (pose.frame == frame && pose.position == std::array{7.0, 8.0, 9.0} &&
      std::abs(pose.rotation[0]) == 1)
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << FormatPose(pose);
}

TEST(Trajectory, SortsNormalizesAndMarksNonFiniteRowsUnknown) {
  const std::vector<Pose> poses =
      ParseTrajectory("5.000e+00 1 2 3 0 0 0 2\n2 nan 0 0 0 0 0 1\n").value().poses;
  ASSERT_EQ(poses.size(), 2);
  EXPECT_FALSE(poses[0].IsKnown());
  EXPECT_THAT(poses[1].rotation, ElementsAre(0, 0, 0, 1));
}

TEST(Trajectory, RecognizesCommonColumnNames) {
  for (const char* header :
       {"image_id,t_x,t_y,t_z,rot_w,rot_x,rot_y,rot_z",
        "idx,pose.pos.x,pose.pos.y,pose.pos.z,ori.w,ori.x,ori.y,ori.z",
        "pose_idx,pose_x,pose_y,pose_z,pose_rw,pose_rx,pose_ry,pose_rz",
        "seq_index,x,y,z,w_quat,x_quat,y_quat,z_quat",
        "index,x (mm),y (mm),z (mm),quat_w,quat_x,quat_y,quat_z", "k,cam_x,cam_y,cam_z,q0,qx,qy,qz",
        "Frame No,X_mm,Y_mm,Z_mm,Qr,Qi,Qj,Qk", "# tx ty tz qw qx qy qz",
        "Frame,Pos X,Pos Y,Pos Z,Quat W,Quat X,Quat Y,Quat Z",
        "# <frame> <tx> <ty> <tz> <qw> <qx> <qy> <qz>", "# `frame tx/mm ty/mm tz[µm] qw qx qy qz`.",
        "# 1:frame 2:tx 3:ty 4:tz 5:qw 6:qx 7:qy 8:qz",
        "# frame, position (x y z), quaternion (w x y z)", "# frame t_xyz q_wxyz",
        "# each row is (n tx ty tz qw qx qy qz) in mm"}) {
    EXPECT_TRUE(IsExamplePose(ParseTrajectory(std::string(header) + "\n4,7,8,9,0,1,0,0\n")))
        << header;
  }
}

TEST(Trajectory, UsesDefaultOrderUnderTitlesAndUnknownNames) {
  for (const char* header :
       {"a,b,c,d,e,f,g,h", "# x points right and y down, in mm", "0,1,2,3,4,5,6,7"})
    EXPECT_TRUE(IsExamplePose(ParseTrajectory(std::string(header) + "\n4,7,8,9,1,0,0,0\n")))
        << header;
}

TEST(Trajectory, ReadsFrameFromFileNameColumn) {
  EXPECT_TRUE(IsExamplePose(ParseTrajectory(
      "name,x,y,z,qx,qy,qz,qw\nv2/f_10.png,0,0,0,0,0,0,1\nv2/f_4.png,7,8,9,1,0,0,0\n")));
}

TEST(Trajectory, RequiresUniqueValuesInFrameColumn) {
  EXPECT_TRUE(
      IsExamplePose(ParseTrajectory("index,name,x,y,z,qx,qy,qz,qw\n0,4.png,7,8,9,1,0,0,0\n")));
  EXPECT_TRUE(IsExamplePose(ParseTrajectory("x,y,z,qx,qy,qz,qw,inliers\n7,8,9,1,0,0,0,4\n"), 0));
  EXPECT_TRUE(IsExamplePose(
      ParseTrajectory("x,y,z,qx,qy,qz,qw,camera_id\n7,8,9,1,0,0,0,1\n0,0,0,1,0,0,0,1\n"), 0));
  EXPECT_TRUE(
      HasError(ParseTrajectory(
                   "name,x,y,z,qx,qy,qz,qw\n4_cam1.png,7,8,9,1,0,0,0\n5_cam1.png,7,8,9,1,0,0,0\n"),
               "file names"));
  EXPECT_TRUE(HasError(
      ParseTrajectory("residual,x,y,z,qx,qy,qz,qw\n0.7,7,8,9,1,0,0,0\n0.2,7,8,9,1,0,0,0\n"),
      "first column"));
  EXPECT_TRUE(
      HasError(ParseTrajectory("0.5 7 8 9 0.1 0.2 0.3\n0.6 7 8 9 0.1 0.2 0.3\n"), "7 numbers"));
}

TEST(Trajectory, RejectsHeaderOfOtherQuantities) {
  const std::string row = "\n4 7 8 9 0 1 0 0\n";
  EXPECT_TRUE(HasError(ParseTrajectory("frame x y z roll pitch yaw valid" + row), "roll"));
  EXPECT_TRUE(
      HasError(ParseTrajectory("# format: frame x y z roll pitch yaw valid" + row), "roll"));
  EXPECT_TRUE(
      HasError(ParseTrajectory("frame tx ty tz rx ry rz\n4 7 8 9 0 1 0\n"), "order is unclear"));
  EXPECT_TRUE(HasError(ParseTrajectory("frame x y z qx qy qz qw\nframe x y z qw qx qy qz" + row),
                       "two header lines"));
  EXPECT_TRUE(HasError(ParseTrajectory("frame,x,y,z,qw,qx,qy,qz\n4,7,8,9,0,1,0,\n"),
                       "unclear which of them"));
  EXPECT_TRUE(HasError(ParseTrajectory("frame x y z q0 q1 q2 q3" + row), "--quaternion-order"));
  EXPECT_TRUE(IsExamplePose(ParseTrajectory("frame x y z q0 q1 q2 q3" + row,
                                            {.quaternion_order = QuaternionOrder::kWxyz})));
}

TEST(Trajectory, PoseIsIndependentOfHeaderOrderAndFormat) {
  using Column = std::pair<std::string, std::string>;
  std::mt19937 random(14);
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return std::string(choices.begin()[random() % choices.size()]);
  };
  for (int trial = 0; trial < 300; ++trial) {
    const std::string t = pick({"t", "", "pos_", "translation."}),
                      q = pick({"q", "quat_", "Orientation."});
    const std::string unit = pick({"", " [mm]", "(m)", "_mm"}),
                      separator = pick({" ", ",", ", ", "\t", ";"});
    std::vector<Column> columns = {{pick({"frame", "frame_idx", "timestamp"}), "4"},
                                   {absl::StrCat(t, "x", unit), "7"},
                                   {absl::StrCat(t, "y", unit), "8"},
                                   {absl::StrCat(t, "z", unit), "9"},
                                   {q + "x", "1"},
                                   {q + "y", "0"},
                                   {q + "z", "0"},
                                   {q + "w", "0"}};
    if (random() % 2 == 0)
      columns.insert(columns.end(), {{"state", "tracked"}, {"confidence", "0.5"}});
    std::ranges::shuffle(columns, random);
    const auto join = [&](std::string Column::* part) {
      return absl::StrJoin(columns, separator,
                           [&](std::string* text, const Column& c) { *text += c.*part; });
    };
    std::string text = pick({"", "Results of run 7\n", "# x points right\n\n"});
    text += pick({"", "# ", "#", "# format: ", "# columns = "});
    text += join(&Column::first);
    text += pick({"", "  # camera to world", " (camera to world)"}) + "\n";
    text += pick({"", "-,mm,mm,mm,-,-,-,-\n", "# generated by a script\n"});
    text += join(&Column::second) + "\n";
    ASSERT_TRUE(IsExamplePose(ParseTrajectory(text))) << text;
  }
}

TEST(Trajectory, ReadsEverySupportedColumnCount) {
  EXPECT_TRUE(IsExamplePose(ParseTrajectory("7 8 9 1 0 0 0\n"), 0));
  EXPECT_TRUE(IsExamplePose(
      ParseTrajectory("7 8 9 0 1 0 0\n", {.quaternion_order = QuaternionOrder::kWxyz}), 0));
  EXPECT_TRUE(IsExamplePose(ParseTrajectory("1 0 0 7 0 -1 0 8 0 0 -1 9\n"), 0));
  EXPECT_TRUE(IsExamplePose(ParseTrajectory("4 1 0 0 7 0 -1 0 8 0 0 -1 9 0 0 0 1\n")));
  EXPECT_TRUE(IsExamplePose(ParseTrajectory("1 0 0 0 0 -1 0 0 0 0 -1 0 7 8 9 1\n"), 0));
  EXPECT_TRUE(IsExamplePose(ParseTrajectory(
      "frame r11 r12 r13 r21 r22 r23 r31 r32 r33 tx ty tz\n4 1 0 0 0 -1 0 0 0 -1 7 8 9\n")));
  EXPECT_EQ(ParseTrajectory("7 8 9 1 0 0 0\n")->index, PoseIndex::kRowNumber);
  EXPECT_EQ(ParseTrajectory("0.5 7 8 9 1 0 0 0\n")->index, PoseIndex::kSeconds);
}

TEST(Trajectory, InvertsWorldToCameraRowsAndColmapLists) {
  EXPECT_TRUE(
      IsExamplePose(ParseTrajectory("4 -7 8 9 1 0 0 0\n", {PoseConvention::kWorldToCamera})));
  const std::string image = "31 0 1 0 0 -7 8 9 1 left/frame_0004.png\n";
  EXPECT_TRUE(IsExamplePose(ParseTrajectory(image + "\n")));
  EXPECT_TRUE(IsExamplePose(
      ParseTrajectory("# Image list\n#   IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME\n" +
                      image + "1.5 2.5 -1 3 4 17 5 6 -1 7 8 -1\n")));
}

TEST(Trajectory, ChainsRelativeRows) {
  // A quarter turn about z, then a step of 1 along the camera's own x.
  constexpr double kHalfRoot = std::numbers::sqrt2 / 2;
  const std::vector<Pose> poses =
      ParseTrajectory("0 0 0 0 0 -1 1\n-1 0 0 0 0 0 1\n", {PoseConvention::kRelative})
          .value()
          .poses;
  ASSERT_EQ(poses.size(), 3);
  EXPECT_THAT(poses[2].position, Pointwise(DoubleNear(1e-12), {0, 1, 0}));
  EXPECT_THAT(poses[2].rotation, Pointwise(DoubleNear(1e-12), {0.0, 0.0, kHalfRoot, kHalfRoot}));
}

TEST(Trajectory, AcceptsDuplicateTimestampOnlyInReference) {
  const std::string text = "0.5 7 8 9 1 0 0 0\n0.5 7 8 9.1 1 0 0 0\n";
  EXPECT_TRUE(IsExamplePose(ParseTrajectory(text, {.is_reference = true}), 0.5));
  EXPECT_TRUE(HasError(ParseTrajectory(text), "two rows"));
}

TEST(Trajectory, RejectsInvalidRows) {
  EXPECT_TRUE(
      HasError(ParseTrajectory("2 0 0 0 0 0 0 1\n2 0 0 0 0 0 0 1\n"), "two rows for frame 2"));
  EXPECT_TRUE(HasError(ParseTrajectory("1 0 0 0 0 0 0 0\n"), "line 1: quaternion of zeros"));
  EXPECT_TRUE(HasError(ParseTrajectory("4 0 1 0 0 7 8 9\n"), "quaternion before the translation"));
  EXPECT_TRUE(HasError(ParseTrajectory("4 7 8 9 30 20 10\n"), "7 numbers"));
  EXPECT_TRUE(HasError(ParseTrajectory("4 7 8 9 1 0 0 0 0.5\n"), "9 numbers"));
  EXPECT_TRUE(HasError(ParseTrajectory("4 7 x 9 1 0 0 0\n"), "'x' on line 1"));
  EXPECT_TRUE(HasError(ParseTrajectory("-1 0 0 7 0 1 0 8 0 0 1 9\n"), "not a rotation"));
  EXPECT_TRUE(HasError(ParseTrajectory("1 0 0 7 0 1 0 8 0 0 1 9 7 8 9 1\n"), "0 0 0 1"));
}

}  // namespace
}  // namespace endoeval
