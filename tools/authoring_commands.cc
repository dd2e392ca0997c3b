#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "authoring/color_matching.h"
#include "authoring/corrupt_set.h"
#include "authoring/demo_data.h"
#include "authoring/track.h"
#include "base/text.h"
#include "io/frame_file.h"
#include "metrics/corruption_names.h"
#include "report/charts.h"
#include "report/html.h"
#include "report/progress.h"
#include "tools/commands.h"

namespace endoeval {
namespace {

struct AuthoringArguments {
  std::string input_path, output_directory, corruptions, seed = "0", size, glob, sheet_path,
                                                         calibration_directory, dictionary;
  std::vector<std::string> select;
  std::optional<double> marker_mm, baseline_mm;
};

absl::Status RunCorrupt(const AuthoringArguments& arguments) {
  uint64_t seed = 0, width = 0, height = 0;
  if (!absl::SimpleAtoi(arguments.seed, &seed))
    return MakeInputError("--seed: expected a non-negative integer, got '", arguments.seed, "'");
  CorruptOptions options{arguments.input_path,
                         arguments.output_directory,
                         absl::StrSplit(arguments.corruptions, ',', absl::SkipEmpty()),
                         absl::StrCat(seed),
                         {},
                         arguments.glob,
                         arguments.sheet_path};
  if (!arguments.size.empty()) {
    const std::pair<std::string, std::string> dimensions =
        absl::StrSplit(arguments.size, absl::MaxSplits('x', 1));
    if (!absl::SimpleAtoi(dimensions.first, &width) ||
        !absl::SimpleAtoi(dimensions.second, &height))
      return MakeInputError("--size: expected WIDTHxHEIGHT, such as 320x256, got '", arguments.size,
                            "'");
    ASSIGN_OR_RETURN(options.size, AnnotateStatus("--size", ValidateSize(width, height)));
  }
  ASSIGN_OR_RETURN(const size_t written_count,
                   WriteCorruptedSet(options, MakeFrameProgress("corrupting")));
  return PrintOutput(
      absl::StrCat("Wrote ", FormatCount(static_cast<int64_t>(written_count), "file"), ".\n"));
}

std::string RenderTrackPage(const TrackReport& report) {
  std::vector<Figure> figures;
  const auto add_plot = [&](const std::string& caption, auto get_value) {
    Series line;
    for (const TrackPoint& point : report.points) {
      if (!std::isnan(get_value(point)))
        line.points.push_back({point.frame, get_value(point),
                               point.is_measured ? "" : absl::StrCat("frame ", point.frame)});
    }
    figures.push_back({caption, "By frame. Dots mark interpolated frames.",
                       RenderLineChart(caption, {line}, Axis::kIntegers)});
  };
  for (size_t axis = 0; axis < 3; ++axis) {
    add_plot(absl::StrCat("Endoscope 2's ", std::array{"x", "y", "z"}[axis], " (mm)"),
             [&](const TrackPoint& point) { return point.position[axis]; });
  }
  add_plot("Uncertainty (mm)", [](const TrackPoint& point) { return point.uncertainty_mm; });
  return RenderPage(
      "Tracked path", "",
      absl::StrCat("<p>", EscapeMarkup(report.summary), "</p>", RenderFigures(figures)),
      PageKind::kSelfContained);
}

absl::Status RunTrack(const AuthoringArguments& arguments) {
  TrackOptions options{arguments.input_path, arguments.output_directory,
                       arguments.calibration_directory, arguments.dictionary};
  options.marker_mm = arguments.marker_mm.value_or(options.marker_mm);
  options.baseline_mm = arguments.baseline_mm.value_or(options.baseline_mm);
  ASSIGN_OR_RETURN(const TrackReport report, TrackSequence(options, MakeFrameProgress("tracking")));
  RETURN_IF_ERROR(
      ReplaceFile(options.output_directory / "track.html", AsBytes(RenderTrackPage(report))));
  return PrintOutput(report.summary + "\n");
}

absl::Status RunMatchColors(const AuthoringArguments& arguments) {
  ReferenceSource source;
  source.set_path(arguments.input_path);
  source.mutable_select()->Assign(arguments.select.begin(), arguments.select.end());
  ASSIGN_OR_RETURN(const std::string constants, MatchColors(source, arguments.output_directory,
                                                            MakeFrameProgress("matching colours")));
  return PrintOutput(SanitizeText(constants, /*keep_lines=*/true));
}

absl::Status RunDemoData(const AuthoringArguments& arguments) {
  int seed = 0;
  if (!absl::SimpleAtoi(arguments.seed, &seed) || seed < 0 || seed > kMaxDemoSeed)
    return MakeInputError("--seed must be in [0, ", kMaxDemoSeed, "], got '", arguments.seed, "'");
  return WriteDemoData(arguments.output_directory, seed);
}

}  // namespace

void DeclareAuthoringCommands(Command program) {
  Command corrupt = program.AddSubcommand(
      "corrupt", "Write the clean and corrupted images of a robustness benchmark");
  AuthoringArguments& corrupt_arguments = corrupt.SetHandler(RunCorrupt);
  corrupt
      .AddOption("IMAGES", &corrupt_arguments.input_path,
                 "An iMED layout, or a directory of colour images")
      .SetRequired();
  corrupt
      .AddOption("OUT", &corrupt_arguments.output_directory,
                 "A new directory, or the output directory of a run to resume")
      .SetRequired();
  corrupt
      .AddOption("--seed", &corrupt_arguments.seed, "Random seed; equal seeds give identical files")
      .SetValueName("N");
  corrupt
      .AddOption("--corruptions", &corrupt_arguments.corruptions,
                 absl::StrCat("Subset of the ", kCorruptionNames.size(), " corruptions"))
      .SetValueName("A,B");
  corrupt
      .AddOption("--size", &corrupt_arguments.size,
                 "Resize before corrupting; corruption strengths scale with the size")
      .SetValueName("WxH");
  corrupt
      .AddOption("--glob", &corrupt_arguments.glob, "Use only the files that match: '*_color.png'")
      .SetValueName("GLOB");
  corrupt
      .AddOption("--sheet", &corrupt_arguments.sheet_path,
                 "Also write a contact sheet of the first image")
      .SetValueName("FILE.png");
  corrupt.SetExamples(
      {"endoeval-server corrupt --size 320x256 --sheet sheet.png frames/ corrupted/"});

  Command track = program.AddSubcommand(
      "track", "Compute reference poses from marker cubes visible to both endoscopes");
  AuthoringArguments& track_arguments = track.SetHandler(RunTrack);
  track
      .AddOption("SEQUENCE", &track_arguments.input_path,
                 "A directory with two stacked-stereo videos, or endoscope{1,2}/{L,R}/")
      .SetRequired();
  track
      .AddOption("OUT", &track_arguments.output_directory,
                 "Output directory for the poses, in the input format of `import`")
      .SetRequired();
  track
      .AddOption("--dictionary", &track_arguments.dictionary,
                 "A file in OpenCV's format, or a name such as DICT_6X6_250")
      .SetValueName("FILE|NAME")
      .SetRequired();
  track
      .AddOption("--calibration", &track_arguments.calibration_directory,
                 "A directory with {L,R,SL,SR}_calibration_chessboard.yaml (default: K.txt, or the "
                 "release's)")
      .SetValueName("DIR");
  track
      .AddOption("--marker-size", &track_arguments.marker_mm,
                 "Side length of a marker (default 5.7)")
      .SetValueName("MM");
  track
      .AddOption("--lens-distance", &track_arguments.baseline_mm,
                 "Stereo baseline of an endoscope (default 4.1)")
      .SetValueName("MM");
  track.SetExamples(
      {"endoeval-server track --dictionary mip_36h12.yaml imed/session_001/liver/circular "
       "poses/circular"});

  Command match = program.AddSubcommand(
      "match-colors", "Write a views reference whose colours match those of Endoscope 2");
  AuthoringArguments& match_arguments = match.SetHandler(RunMatchColors);
  match.AddOption("REFERENCE", &match_arguments.input_path, "An iMED layout with static cameras")
      .SetRequired();
  match.AddOption("OUT", &match_arguments.output_directory, "A new or empty directory")
      .SetRequired();
  match
      .AddOption("--select", &match_arguments.select,
                 "Only sequences with this label, or sequence=NAME; may be repeated")
      .SetValueName("LABEL=A,B");
  match.SetExamples({"endoeval-server match-colors --select task=nvs imed matched"});

  Command demo = program.AddSubcommand(
      "demo-data", "Write a small synthetic data set, with predictions for every task");
  AuthoringArguments& demo_arguments = demo.SetHandler(RunDemoData);
  demo.AddOption("--seed", &demo_arguments.seed,
                 "Each seed gives other sequences, as for a second phase")
      .SetValueName("N");
  demo.AddOption("DIRECTORY", &demo_arguments.output_directory, "A new or empty directory")
      .SetRequired();
}

}  // namespace endoeval
