#include <google/protobuf/util/message_differencer.h>

#include "absl/strings/str_format.h"
#include "proto/message_chunking.h"
#include "report/comparison.h"
#include "report/json.h"
#include "report/text_table.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using testing::HasError;
using ::testing::HasSubstr;

// Returns a result with PSNR 30 in all eight sequences, except 30 - `drop` in "s3".
v1::Result MakePsnrResult(double drop, int frame_count = 20) {
  v1::Result result;
  result.set_protocol("nvs");
  result.set_rank_by("psnr");
  v1::Metric& metric = *result.add_metric_descriptions();
  metric.set_name("psnr");
  metric.set_higher_is_better(true);
  metric.set_decimals(2);
  metric.set_absolute_tolerance(2e-4);
  (*result.mutable_metrics())["psnr"] = 30 - drop / 8;
  for (int sequence_index = 0; sequence_index < 8; ++sequence_index) {
    v1::Sequence& sequence = *result.add_sequences();
    sequence.set_name(absl::StrCat("s", sequence_index));
    (*sequence.mutable_metrics())["psnr"] = sequence_index == 3 ? 30 - drop : 30;
    for (int frame_index = 0; frame_index < frame_count; ++frame_index) {
      sequence.add_frames()->set_name(absl::StrCat("f", frame_index));
      *sequence.mutable_frames(frame_index)->mutable_metrics() = sequence.metrics();
    }
  }
  return result;
}

absl::StatusOr<v1::Comparison> CompareTwoResults(const v1::Result& base, const v1::Result& result,
                                                 const std::vector<std::string>& tolerances) {
  return CompareResults({&base, 1}, {&result, 1}, {tolerances});
}

TEST(CompareResultsTest, ReportsRegressedSequence) {
  const v1::Comparison comparison =
      CompareTwoResults(MakePsnrResult(0), MakePsnrResult(4), {}).value();
  EXPECT_TRUE(
      HasError(CheckRegression(comparison),
               "psnr changed from 30.00 to 29.50 (-0.5, tolerance 0.0002); worst sequence: s3",
               kExitRegression));
  EXPECT_EQ(comparison.worst_frames(0).name(), "s3/f0");
  // A resample of eight sequences contains s3 zero times with probability 34%, and more than three
  // times with probability 1%.
  EXPECT_EQ(comparison.metrics(0).interval().high(), 0);
  EXPECT_EQ(comparison.metrics(0).interval().low(), -1.5);
  const std::string junit = FormatComparison("junit", comparison);
  EXPECT_THAT(junit, HasSubstr(R"(tests="1" failures="1")"));
  EXPECT_THAT(junit,
              HasSubstr(R"(name="psnr"><failure message="psnr changed from 30.00 to 29.50)"));
}

TEST(CompareResultsTest, AcceptsImprovementsAndChangesWithinTolerance) {
  EXPECT_FALSE(CompareTwoResults(MakePsnrResult(4), MakePsnrResult(0), {})->regressed());
  EXPECT_FALSE(CompareTwoResults(MakePsnrResult(0), MakePsnrResult(1e-3), {})->regressed());
  EXPECT_FALSE(CompareTwoResults(MakePsnrResult(0), MakePsnrResult(4), {"psnr=0.5"})->regressed());
  EXPECT_FALSE(CompareTwoResults(MakePsnrResult(0), MakePsnrResult(4), {"psnr=2%"})->regressed());
  EXPECT_TRUE(CompareTwoResults(MakePsnrResult(0), MakePsnrResult(4), {"psnr=1%"})->regressed());
}

TEST(CompareResultsTest, RejectsIncomparableResultsAndInvalidTolerances) {
  v1::Result other = MakePsnrResult(0);
  other.set_reference_digest("other");
  EXPECT_TRUE(HasError(CompareTwoResults(MakePsnrResult(0), other, {}), "different references"));
  other.mutable_settings()->set_ssim("wang");
  EXPECT_TRUE(HasError(CompareTwoResults(MakePsnrResult(0), other, {}), "ssim"));
  EXPECT_TRUE(HasError(CompareTwoResults(MakePsnrResult(0), MakePsnrResult(0, 19), {}),
                       "different frames"));
  EXPECT_TRUE(HasError(CompareTwoResults(MakePsnrResult(0), MakePsnrResult(0), {"pnsr=1"}),
                       "cannot gate on 'pnsr'"));
  EXPECT_TRUE(HasError(CompareTwoResults(MakePsnrResult(0), MakePsnrResult(0), {"psnr=-1"}),
                       "METRIC=0.002"));
}

TEST(TextTableTest, EscapesUserTextInEveryFormat) {
  const TextTable table{
      {{"Team", "Score"}, {"=1+1,\"x\" | <b> & 5%_\\\033", MakeNumberCell("-3")}}};
  EXPECT_EQ(table.FormatCsv(), "Team,Score\r\n\"'=1+1,\"\"x\"\" | <b> & 5%_\\?\",-3\r\n");
  EXPECT_THAT(table.FormatMarkdown(), HasSubstr(R"(| =1+1,"x" \| \<b\> \& 5%\_\\? | -3 |)"));
  EXPECT_THAT(
      table.FormatLatex(),
      HasSubstr(R"(\textbar{} \textless{}b\textgreater{} \& 5\%\_\textbackslash{}? & -3 \\)"));
}

TEST(TextTableTest, AlignsByCharactersNotBytes) {
  EXPECT_EQ((TextTable{{{"δδδ", "n"}, {"a", MakeNumberCell("10")}}}.FormatText()),
            "δδδ   n\na    10\n");
}

TEST(TextTableTest, DisplaysOmitEmptyOptionalColumnsAndCsvHasUnroundedFields) {
  const std::vector<double> values = {0.126, 0.5};
  TextTable table{.rows = {}, .group_starts = {2}, .leading_data_names = {"high"}};
  table.AddColumn("Unused", {{"unused"}, /*is_optional=*/true}, values,
                  [](double /*value*/) { return ""; });
  table.AddColumn("Range", {{"low", "high"}}, values, [](double value) {
    Cell cell = MakeNumberCell(absl::StrFormat("%.1f ± 1", value), {absl::StrCat(value), "9"});
    cell.is_best = value < 0.2;
    return cell;
  });
  EXPECT_EQ(table.FormatCsv(), "high,unused,low\r\n9,,0.126\r\n9,,0.5\r\n");
  EXPECT_EQ(table.FormatText(), "  Range\n0.1 ± 1*\n0.5 ± 1\n");
  EXPECT_EQ(table.FormatMarkdown(), "| Range |\n| ---: |\n| **0.1 ± 1** |\n| 0.5 ± 1 |\n");
  EXPECT_THAT(table.FormatLatex(), HasSubstr(R"(\textbf{0.1 $\pm$ 1} \\
\midrule
0.5 $\pm$ 1 \\)"));
}

TEST(JsonTest, SortsMapKeys) {
  v1::Frame frame;
  for (const char* name : {"c", "a", "d", "b"}) (*frame.mutable_metrics())[name] = 0;
  EXPECT_THAT(ToJson(frame), HasSubstr("\"a\": 0,\n  \"b\": 0,\n  \"c\": 0,\n  \"d\": 0\n"));
}

v1::Frame MakeFrame(const std::string& name, double psnr) {
  v1::Frame frame;
  frame.set_name(name);
  (*frame.mutable_metrics())["psnr"] = psnr;
  return frame;
}

TEST(JsonTest, FormatsListsAsIndentedObject) {
  const std::vector<v1::Frame> frames = {MakeFrame("a\"δ", 0.1 + 0.2)}, no_frames;
  EXPECT_EQ(FormatJsonLists({{"frames", frames}, {"empty", no_frames}}), R"({
 "frames": [
  {
   "name": "a\"\u03b4",
   "metrics": {
    "psnr": 0.30000000000000004
   }
  }
 ],
 "empty": []
}
)");
}

TEST(JsonTest, FormatsListWithInvalidUtf8) {
  for (const char* bytes : {"\xFF", "\xC0\xAF", "\xE0\x82\xA9", "\xE0\x83\xA9", "\xED\xA0\x80",
                            "\xED\xB0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    const std::vector<v1::Frame> frames = {MakeFrame(absl::StrCat("a", bytes), 30)};
    EXPECT_THAT(FormatJsonList("frames", frames), HasSubstr(R"("psnr": 30)"));
  }
}

absl::StatusOr<v1::Frame> ReadFrameJson(const std::string& text) {
  const testing::TemporaryDirectory directory;
  directory.Write("frame.json", text);
  v1::Frame frame;
  RETURN_IF_ERROR(ReadJson(directory / "frame.json", frame));
  return frame;
}

TEST(JsonTest, RejectsNullRegardlessOfWhitespace) {
  for (const char* text :
       {R"({"metrics":{"psnr":null}})", "{\"metrics\": {\"psnr\" :\n  null}}", R"({"x":[null]})"})
    EXPECT_TRUE(HasError(ReadFrameJson(text), "unexpected null")) << text;
}

TEST(JsonTest, AcceptsNullInsideStringAndUnknownFields) {
  EXPECT_EQ(ReadFrameJson(R"({"name": "\": null", "unknown": 1})").value().name(), "\": null");
}

TEST(JsonTest, RejectsMalformedInput) {
  for (const char* text : {"", R"({"metrics": {"psnr": null,}})", "{\"name\": \"\xFF\"}",
                           R"({"metrics": {"psnr": 1e999}})", R"({"metrics": {"psnr": "x"}})"})
    EXPECT_TRUE(HasError(ReadFrameJson(text), "invalid JSON")) << text;
}

TEST(MessageChunkingTest, SplitsLargeResultBelowSizeLimitAndMergesLosslessly) {
  v1::Result original = MakePsnrResult(1);
  *original.mutable_sequences(3) = MakePsnrResult(1, 170'000).sequences(3);
  ASSERT_GT(original.ByteSizeLong(), 4 << 20);
  v1::Result merged;
  SendInChunks(original, "sequences", [&](const google::protobuf::Message& chunk) {
    EXPECT_LT(chunk.ByteSizeLong(), 3 << 20);
    MergeChunk(chunk, "sequences", merged);
    return true;
  });
  ASSERT_EQ(merged.sequences_size(), 8);
  ASSERT_EQ(merged.sequences(3).frames_size(), 170'000);
  EXPECT_EQ(merged.sequences(3).frames(169'999).name(), "f169999");
  EXPECT_EQ(merged.sequences(3).frames(169'999).metrics().at("psnr"), 29);
  EXPECT_EQ(merged.sequences(4).name(), "s4");
  EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(merged, original));
}

}  // namespace
}  // namespace endoeval
