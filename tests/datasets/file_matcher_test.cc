#include "datasets/file_matcher.h"

#include <random>
#include <set>

#include "absl/strings/str_join.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using testing::HasError;
using Names = std::vector<std::string>;

ReferenceIndex MakeIndex(const Names& sequences, const Names& frames = {"frame_02", "frame_05"}) {
  ReferenceIndex index;
  for (const std::string& name : sequences) {
    SequenceInfo& sequence = *index.add_sequences();
    sequence.set_name(name);
    for (const std::string& frame : frames) sequence.add_frames()->set_name(frame);
  }
  return index;
}

// Returns the file of each frame, as "a/0.npy a/1.npy", or "s.npy[1]" within a stack.
absl::StatusOr<std::string> MatchWithOptions(const ReferenceIndex& index, const Names& names,
                                             FileMatchOptions options,
                                             Origin origin = Origin::kDirectory) {
  options.task_directory = "depth";
  options.extensions = {".npy", ".npz", ".png"};
  Listing listing{origin, {}};
  for (const std::string& name : names) listing.files.push_back({name, 1});
  ASSIGN_OR_RETURN(const Match match, MatchFiles(listing, index, options));
  return absl::StrJoin(match.slots, " ", [&](std::string* output, const Slot& slot) {
    const MatchedFile& file = match.files[slot.file];
    absl::StrAppend(output, names[file.listing_index],
                    file.stack_frame_count > 0 ? absl::StrCat("[", slot.index, "]") : "");
  });
}

absl::StatusOr<std::string> MatchNames(const ReferenceIndex& index, const Names& names,
                                       Origin origin = Origin::kDirectory,
                                       const Names& conditions = {""}) {
  return MatchWithOptions(index, names, {.conditions = conditions}, origin);
}

TEST(FileMatcherTest, MatchesByStemThenNumberThenPosition) {
  EXPECT_EQ(MatchNames(MakeIndex({"a"}), {"frame_05.npy", "frame_02.PNG"}).value(),
            "frame_02.PNG frame_05.npy");
  EXPECT_EQ(MatchNames(MakeIndex({"a"}), {"v2_0005_d.npy", "v2_2_d.npy"}).value(),
            "v2_2_d.npy v2_0005_d.npy");
  EXPECT_EQ(MatchNames(MakeIndex({"a"}), {"a/00001.npy", "a/00000.npy"}).value(),
            "a/00000.npy a/00001.npy");
}

TEST(FileMatcherTest, PrefersTaskDirectoryAndSkipsIgnoredFiles) {
  EXPECT_EQ(MatchNames(MakeIndex({"a"}), {"a/0.png", "a/1.png", "a/depth/0.npy", "a/depth/1.npy",
                                          "a/depth/._0.npy", "a/depth/log.txt", "b/7.npy"})
                .value(),
            "a/depth/0.npy a/depth/1.npy");
}

TEST(FileMatcherTest, IgnoresPathsWithEmptyComponent) {
  EXPECT_FALSE(MatchWithOptions(MakeIndex({"a"}), {"c//p.npy"}, {.glob = "*.npy"}).ok());
}

TEST(FileMatcherTest, AcceptsStackPerSequencePerReferenceAndPerCondition) {
  EXPECT_EQ(MatchNames(MakeIndex({"a", "b"}), {"a.npz", "b/0.npy", "b/1.npy"}).value(),
            "a.npz[0] a.npz[1] b/0.npy b/1.npy");
  EXPECT_EQ(MatchNames(MakeIndex({"a", "b"}), {"e20.npy"}, Origin::kFile).value(),
            "e20.npy[0] e20.npy[1] e20.npy[2] e20.npy[3]");
  EXPECT_EQ(MatchNames(MakeIndex({"a"}), {"clean/0.npy", "clean/1.npy", "fog/1.npy"},
                       Origin::kDirectory, {"clean", "fog/1"})
                .value(),
            "clean/0.npy fog/1.npy[0] clean/1.npy fog/1.npy[1]");
}

TEST(FileMatcherTest, StripsWrapperDirectoryOnlyInArchives) {
  EXPECT_EQ(MatchNames(MakeIndex({"a"}), {"out/a/0.npy", "out/a/1.npy"}, Origin::kArchive).value(),
            "out/a/0.npy out/a/1.npy");
  EXPECT_EQ(MatchNames(MakeIndex({"a"}), {"README.txt", "out/0.npy", "out/1.npy"}, Origin::kArchive)
                .value(),
            "out/0.npy out/1.npy");
  EXPECT_TRUE(HasError(MatchNames(MakeIndex({"a", "b"}), {"a/0.npy", "a/1.npy"}, Origin::kArchive),
                       "no file for: b"));
  EXPECT_TRUE(HasError(MatchNames(MakeIndex({"a"}), {"out/a/0.npy", "out/a/1.npy"}),
                       "found no file for any frame"));
}

TEST(FileMatcherTest, RejectsNumbersAmbiguousWithPositions) {
  EXPECT_TRUE(HasError(MatchNames(MakeIndex({"a"}, {"f1", "f2", "f3"}), {"1.npy", "2.npy"}),
                       "frame numbers or positions"));
}

TEST(FileMatcherTest, ReportsAllErrorKindsInOneStatus) {
  const auto result = MatchNames(
      MakeIndex({"a", "b", "c"}),
      {"a/frame_02.npy", "a/frame_02.png", "b/frame_02.npy", "b/frame_05.npy", "b/extra.npy"});
  for (const char* expected_text :
       {"a/frame_02.npy and a/frame_02.png", "b/extra.npy", "no file for: a/frame_05, c"})
    EXPECT_TRUE(HasError(result, expected_text));
}

TEST(FileMatcherTest, PrefersUniqueTaskDirectoryAtAnyDepth) {
  const Names nested = {"a/test/run1/depth/0.npy", "a/test/run1/depth/1.npy",
                        "a/test/run1/gt/0.npy", "a/test/run1/gt/1.npy", "a/loss.png"};
  EXPECT_EQ(MatchNames(MakeIndex({"a"}), nested).value(),
            "a/test/run1/depth/0.npy a/test/run1/depth/1.npy");
  EXPECT_EQ(
      MatchNames(MakeIndex({"gt"}), {"gt/0.npy", "gt/1.npy", "depth/0.npy", "depth/1.npy"}).value(),
      "depth/0.npy depth/1.npy");

  Names two_runs = nested;
  two_runs.insert(two_runs.end(), {"a/test/run2/depth/0.npy", "a/test/run2/depth/1.npy"});
  EXPECT_TRUE(HasError(MatchNames(MakeIndex({"a"}), two_runs),
                       "a/test/run1/depth and a/test/run2/depth; --prediction-glob"));
  EXPECT_EQ(MatchWithOptions(MakeIndex({"a"}), two_runs, {.glob = "run2"}).value(),
            "a/test/run2/depth/0.npy a/test/run2/depth/1.npy");
  EXPECT_EQ(MatchWithOptions(MakeIndex({"a"}), two_runs, {.glob = "gt"}).value(),
            "a/test/run1/gt/0.npy a/test/run1/gt/1.npy");
}

TEST(FileMatcherTest, RejectsCompleteFilesAlongsideNestedTaskDirectory) {
  EXPECT_TRUE(HasError(MatchNames(MakeIndex({"a"}),
                                  {"a/0.npy", "a/1.npy", "a/vis/depth/0.png", "a/vis/depth/1.png"}),
                       "several candidates"));
}

TEST(FileMatcherTest, ExcludesFilesOfOtherSequences) {
  EXPECT_TRUE(HasError(MatchNames(MakeIndex({"a", "a/b"}), {"a/b/depth/0.npy", "a/b/depth/1.npy"}),
                       "no file for: a"));
  ReferenceIndex selected = MakeIndex({"a"});
  selected.mutable_source()->add_select("sequence=a");
  EXPECT_TRUE(HasError(MatchNames(selected, {"b/depth/0.npy", "b/depth/1.npy"}), "found no file"));
}

TEST(FileMatcherTest, AcceptsImedAliasesAndRejectsDuplicates) {
  const ReferenceIndex index =
      MakeIndex({"session_1/liver/zoom", "test/session_2_pig_gut_zoom_in"});
  EXPECT_EQ(
      MatchNames(index, {"session_1_liver_zoom.npy", "session_2_pig_gut_zoom_in.npy"}).value(),
      "session_1_liver_zoom.npy[0] session_1_liver_zoom.npy[1] session_2_pig_gut_zoom_in.npy[0] "
      "session_2_pig_gut_zoom_in.npy[1]");
  EXPECT_TRUE(HasError(
      MatchNames(index, {"test/session_1_liver_zoom.npy", "train/session_1_liver_zoom.npy"}),
      "several candidates"));
}

TEST(FileMatcherTest, RequiresFrameOrderWhenSortOrdersDiffer) {
  ReferenceIndex index = MakeIndex({"a"}, {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10"});
  EXPECT_TRUE(MatchNames(index, {"a.npy"}).ok());  // The reference is itself a stack.
  index.mutable_sequences(0)->set_has_file_per_frame(true);
  EXPECT_TRUE(HasError(MatchNames(index, {"a.npy"}), "--frame-order"));
  EXPECT_TRUE(HasError(MatchNames(MakeIndex({"s2", "s10"}), {"all.npy"}), "--frame-order"));

  const ReferenceIndex unpadded = MakeIndex({"a"}, {"f9", "f10"});
  EXPECT_EQ(MatchNames(unpadded, {"9.npy", "10.npy"}).value(), "9.npy 10.npy");
  EXPECT_TRUE(HasError(MatchNames(unpadded, {"00.npy", "01.npy"}), "--frame-order"));
  EXPECT_EQ(
      MatchWithOptions(unpadded, {"00.npy", "01.npy"}, {.frame_order = FrameOrder::kLexicographic})
          .value(),
      "01.npy 00.npy");
}

TEST(FileMatcherTest, IgnoresExtraMasksWithoutMatchingByPosition) {
  const ReferenceIndex index = MakeIndex({"a"}, {"f2", "f3"});
  EXPECT_EQ(
      MatchWithOptions(index, {"0.png", "1.png", "2.png", "3.png"}, {.is_mask = true}).value(),
      "2.png 3.png");
  EXPECT_TRUE(HasError(MatchWithOptions(index, {"0.png", "1.png", "2.png"}, {.is_mask = true}),
                       "no file for: f3"));
}

TEST(FrameOrderTest, ComparesDigitRunsNumerically) {
  const Names sorted = {
      "1_2", "1_10", "02_1", "2_1", "99999999999999999999", "100000000000000000000",
      "f",   "f9",   "f010"};
  for (size_t a = 0; a < sorted.size(); ++a) {
    for (size_t b = 0; b < sorted.size(); ++b)
      EXPECT_EQ(IsNaturallyBefore(sorted[a], sorted[b]), a < b) << sorted[a] << " " << sorted[b];
  }
}

// A random reference with a random valid layout of predictions.
class RandomLayout {
 public:
  explicit RandomLayout(int seed) : random_(seed) {
    options.frame_order = SampleIndex(2) == 0 ? FrameOrder::kNatural : FrameOrder::kLexicographic;
    const int sequence_count = 1 + SampleIndex(3);
    origin = SampleIndex(2) == 0 ? Origin::kDirectory : Origin::kArchive;
    const std::string root = origin == Origin::kArchive && SampleIndex(2) == 0 ? "results" : "";
    for (int sequence = 0; sequence < sequence_count; ++sequence) {
      SequenceInfo& info = *index.add_sequences();
      info.set_name(absl::StrCat("clip", 9 + sequence));
      AddSequence(info,
                  JoinPath(root, sequence_count == 1 && SampleIndex(2) == 0 ? "" : info.name()));
    }
    std::ranges::shuffle(names, random_);
  }

  ReferenceIndex index;
  FileMatchOptions options;
  Origin origin;
  Names names, expected;

 private:
  int SampleIndex(int count) { return static_cast<int>(random_() % count); }

  void AddSequence(SequenceInfo& info, const std::string& directory) {
    const bool has_two_numbers = SampleIndex(2) == 0;
    Names frames;  // In natural order.
    for (int i = 0, count = 2 + SampleIndex(5), first = 7 + SampleIndex(4); i < count; ++i)
      frames.push_back(has_two_numbers ? absl::StrCat(first + i / 2, "_", i % 2)
                                       : absl::StrCat("frame_", first + i));
    if (options.frame_order == FrameOrder::kLexicographic) std::ranges::sort(frames);
    Names index_order = frames;
    std::ranges::shuffle(index_order, random_);

    const std::string parent =
        JoinPath(directory, std::array{"", "depth", "test/ours_7/depth"}[SampleIndex(3)]);
    const int naming_style = SampleIndex(5);
    for (const std::string& frame : index_order) {
      info.add_frames()->set_name(frame);
      const auto position = std::ranges::find(frames, frame) - frames.begin();
      names.push_back(std::array{
          JoinPath(parent, frame + ".png"), JoinPath(parent, frame + "_raw_depth.npy"),
          JoinPath(parent, absl::StrCat("000", position, ".png")),
          JoinPath(directory, frame + "/depth.npy"), JoinPath(parent, "stack.npz")}[naming_style]);
      expected.push_back(naming_style == 4 ? absl::StrCat(names.back(), "[", position, "]")
                                           : names.back());
      if (naming_style == 4 && frame != index_order[0]) names.pop_back();
      if (naming_style == 3) names.push_back(JoinPath(directory, frame + "/mask.png"));
      names.push_back(JoinPath(directory, absl::StrCat("inputs/", frame, ".png")));
    }
  }

  std::mt19937 random_;
};

TEST(FileMatcherTest, MapsEachFrameToExpectedFileInRandomLayouts) {
  for (int seed = 0; seed < 1000; ++seed) {
    const RandomLayout input(seed);
    const auto match = MatchWithOptions(input.index, input.names, input.options, input.origin);
    ASSERT_EQ(match.value_or(match.status().ToString()), absl::StrJoin(input.expected, " "))
        << "seed " << seed;

    // The server repeats the match on the stored files only.
    std::set<std::string> matched_names;
    for (const std::string& name : input.expected)
      matched_names.insert(name.substr(0, name.find('[')));
    const auto second_match = MatchWithOptions(
        input.index, {matched_names.begin(), matched_names.end()}, input.options, input.origin);
    ASSERT_EQ(second_match.value_or(second_match.status().ToString()), *match) << "seed " << seed;
  }
}

}  // namespace
}  // namespace endoeval
