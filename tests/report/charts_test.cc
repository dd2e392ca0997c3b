#include "report/charts.h"

#include <gmock/gmock.h>

namespace endoeval {
namespace {

using ::testing::HasSubstr;

// The x axis spans pixels 20.4 to 342 and values -0.5 to 10.5: the data range plus a 5% margin.
TEST(DotChartTest, PositionsMarkerAndIntervalOnAxis) {
  const std::string svg = RenderDotChart("PSNR", {{"a", 5, 0, 10}});
  EXPECT_THAT(svg, HasSubstr(R"(cx="181.2" cy="13.0" r="3.5"><title>a: 5</title>)"));
  EXPECT_THAT(svg, HasSubstr(R"(<path class="whisker s0" d="M35.0 13.0L327.4 13.0"/>)"));
  EXPECT_THAT(svg, HasSubstr(R"(<text x="327.4" y="40.0" text-anchor="middle">10</text>)"));
}

TEST(DotChartTest, EscapesTitleAndTruncatesLongLabel) {
  const std::string svg = RenderDotChart("a<b", {{"session_001_scene_2_circular_1", 1, 1, 1}});
  EXPECT_THAT(svg, HasSubstr(R"(aria-label="a&lt;b")"));
  EXPECT_THAT(svg, HasSubstr(">session_001_s…2_circular_1</text>"));
}

// Both axes span values -0.5 to 10.5: x over pixels 50 to 342, and y over pixels 190 to 6.
TEST(LineChartTest, ConnectsPointsWithLinesOrSteps) {
  const std::vector<Series> series = {{"ours", {{0, 0}, {10, 10}}}};
  const std::string svg = RenderLineChart("PSNR", series, Axis::kIntegers);
  EXPECT_THAT(svg, HasSubstr(R"(d="M63.3 181.6L328.7 14.4")"));
  EXPECT_THAT(svg, HasSubstr(">ours</text>"));
  EXPECT_THAT(RenderLineChart("PSNR", series, Axis::kIntegers, /*is_step_chart=*/true),
              HasSubstr(R"(d="M63.3 181.6H328.7V14.4")"));
}

}  // namespace
}  // namespace endoeval
