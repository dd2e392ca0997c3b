#include "io/camera_files.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using ::testing::ElementsAre;
using testing::HasError;

absl::Status ParseNumbersOnly(const std::string& text) {
  ASSIGN_OR_RETURN(const Table table, ParseTable(text));
  for (size_t column = 0; column < table.column_count; ++column)
    RETURN_IF_ERROR(table.RequireNumbers(column));
  return absl::OkStatus();
}

TEST(Table, ParsesAllSeparatorsLineEndingsAndHeaders) {
  for (const char* text :
       {"1 2.5\n-3 4", "1,2.5\r\n-3,4\r\n\r\n", "\xEF\xBB\xBF  1\t2.5\r-3\t4\r",
        "x;y\n1;2,5\n;\n-3;+4\n", "\"1\",\"2,5\"\n\"-3\",\"4\"", "1, 2.5,\n-3, 4,\n",
        "Run 7 of the lab\n\n# x y\n1.0e0 25E-1 # good\n-3 4\n", ",x,y\n0,1,2.5\n1,-3,4\n",
        "1 2,5\n-3 4\n"}) {
    const Table table = ParseTable(text).value();
    EXPECT_EQ(table.column_count, 2) << text;
    EXPECT_THAT(table.values, ElementsAre(1, 2.5, -3, 4)) << text;
  }
}

TEST(Table, RejectsMalformedInputWithLineNumber) {
  EXPECT_TRUE(HasError(ParseNumbersOnly("1 2\n3 x\n"), "'x' on line 2"));
  EXPECT_TRUE(HasError(ParseNumbersOnly("1,2\n#DIV/0!,4\n"), "'#DIV/0!' on line 2"));
  EXPECT_TRUE(HasError(ParseNumbersOnly("1 x\n3 4\n"), "'x' on line 1"));
  EXPECT_TRUE(HasError(ParseNumbersOnly("1 2\n\n3 4 5\n"), "got 3 on line 3"));
  EXPECT_TRUE(HasError(ParseNumbersOnly("1 2 3\n4 5\n"), "got 2 on line 2"));
  EXPECT_TRUE(HasError(ParseNumbersOnly("1,033\t2.5\n"), "thousands"));
  EXPECT_TRUE(HasError(ParseNumbersOnly(std::string("\xFF\xFE"
                                                    "1\0",
                                                    4)),
                       "UTF-16"));
}

TEST(Intrinsics, ParsesAndValidatesNamedBlocks) {
  const auto parse_intrinsics = [](const char* text) {
    return ConvertToIntrinsics(ParseTable(text).value());
  };
  EXPECT_THAT(parse_intrinsics("# both\n\"# K2_L (3x3)\",,\n# a note\n9,0,4\n0,8,3\n0,0,1\n")
                  .value()["K2_L"],
              ElementsAre(9, 0, 4, 0, 8, 3, 0, 0, 1));
  EXPECT_TRUE(HasError(parse_intrinsics("# K1_L\n9 0 0\n0 8 0\n4 3 1\n"), "not a camera matrix"));
  EXPECT_TRUE(HasError(parse_intrinsics("# K1_L\n9 0 4\n0 8 3\n"), "three rows"));
}

}  // namespace
}  // namespace endoeval
