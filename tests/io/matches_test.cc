#include "io/matches.h"

#include "tests/support/file_bytes.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using ::testing::ElementsAre;
using testing::HasError;

absl::StatusOr<PixelPair> ParseFirstPair(const std::string& bytes) {
  const testing::TemporaryDirectory scratch;
  ASSIGN_OR_RETURN(const Matches matches, ReadMatches(scratch.Write("matches", bytes)));
  return matches.pairs.at(0);
}

std::string MakeNpy(const std::string& shape, const std::vector<double>& values) {
  return testing::MakeNpy("{'descr': '<f8', 'fortran_order': False, 'shape': " + shape + ", }",
                          testing::ToRawBytes(values));
}

TEST(Matches, FollowsHeaderOrRejectsAmbiguousOrder) {
  const auto parse = [](const std::string& header) {
    return ParseFirstPair(header + "\n1,2,3,4\n");
  };
  EXPECT_THAT(parse("kp0_y,kp0_x,kp1_y,kp1_x").value(), ElementsAre(2, 1, 4, 3));
  EXPECT_THAT(parse("u2,u1,v2,v1").value(), ElementsAre(2, 4, 1, 3));
  EXPECT_THAT(parse("# format: x2 y2 x1 y1 in pixels\npx,px,px,px").value(),
              ElementsAre(3, 4, 1, 2));
  for (const char* usual : {"a,b,c,d", "xy1_x,xy1_y,xy2_x,xy2_y", "col_a,col_b,col_c,col_d",
                            "src_x,src_y,dst_x,dst_y", "xl,yl,xr,yr", "x,y,x',y'"}) {
    EXPECT_EQ(parse(usual).value_or(PixelPair()), PixelPair({1, 2, 3, 4})) << usual;
  }
  for (const char* unclear :
       {"x_left,x_right,y_left,y_right", "x,y,dx,dy", "row_a,col_a,row_b,col_b"})
    EXPECT_TRUE(HasError(parse(unclear), "order is unclear")) << unclear;
}

TEST(Matches, IgnoresExtraColumns) {
  for (const char* text : {"1 2 3 4 0.9\n", "id,kind,x1,y1,score,x2,y2\n7,corner,1,2,0.9,3,4\n",
                           ",0,1,2,3\n0,1,2,3,4\n"})
    EXPECT_EQ(ParseFirstPair(text).value_or(PixelPair()), PixelPair({1, 2, 3, 4})) << text;
}

TEST(Matches, RejectsUnnamedIndexOrScoreAmongCoordinates) {
  std::string indexed, homogeneous;
  for (int i = 0; i < 6; ++i) {
    absl::StrAppend(&indexed, i, " 10 20 30 40\n");
    absl::StrAppend(&homogeneous, "10 20 1 30 40 1\n");
  }
  EXPECT_TRUE(HasError(ParseFirstPair(indexed), "name the columns"));
  EXPECT_TRUE(HasError(ParseFirstPair(homogeneous), "name the columns"));
}

TEST(Matches, ReadsPointPairsAndSuperGlueArrays) {
  EXPECT_THAT(ParseFirstPair(MakeNpy("(2, 2, 2)", {1, 2, 3, 4, 5, 6, 7, 8})).value(),
              ElementsAre(1, 2, 3, 4));
  const auto make_npz = [](double index) {
    return testing::MakeZip({{"keypoints0.npy", MakeNpy("(2, 2)", {9, 9, 1, 2})},
                             {"keypoints1.npy", MakeNpy("(2, 2)", {3, 4, 9, 9})},
                             {"matches.npy", MakeNpy("(2,)", {-1, index})}},
                            /*deflate=*/true);
  };
  EXPECT_THAT(ParseFirstPair(make_npz(0)).value(), ElementsAre(1, 2, 3, 4));
  EXPECT_TRUE(HasError(ParseFirstPair(make_npz(2)), "matches[1] = 2"));
}

}  // namespace
}  // namespace endoeval
