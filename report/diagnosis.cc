#include "report/diagnosis.h"

#include <numeric>
#include <ranges>

#include "datasets/input_images.h"
#include "kernels/cpu/depth.h"
#include "metrics/frame_preparation.h"
#include "metrics/trajectory_error.h"
#include "report/depth_profile.h"
#include "report/method_figures.h"

namespace endoeval {
namespace {

// The pass is sequential, so depth profiles use every n-th frame, about this many in all.
constexpr size_t kProfiledFrameCount = 500;

using MethodIndices = std::ranges::iota_view<size_t, size_t>;

std::string AppendUnit(const std::string& label, const v1::Settings& settings) {
  return settings.unit().empty() ? label : absl::StrCat(label, " (", settings.unit(), ")");
}

class FileDiagnoser {
 public:
  FileDiagnoser(Reference& reference, const std::vector<DiagnosedMethod>& methods,
                const std::string& image_directory)
      : reference_(reference),
        methods_(methods),
        metric_set_(methods[0].files->metric_set()),
        kind_(metric_set_.frame_kind()),
        depth_options_(kind_ == FrameKind::kDepth ? metric_set_.options().GetDepthOptions()
                                                  : DepthOptions()),
        input_images_(reference.index(), kind_, image_directory),
        profiles_(methods.size()) {}

  absl::StatusOr<FileDiagnosis> DiagnoseFrames(const std::set<std::string>& frame_names) && {
    const PredictionFiles& files = *methods_[0].files;
    const int stride = static_cast<int>((files.frame_order().size() - 1) / kProfiledFrameCount + 1);
    for (const int frame : files.frame_order()) {
      const FrameIndex index = files.frame_indices()[frame];
      const std::string& sequence_name = reference_.index().sequences(index.sequence).name();
      const std::string name = JoinPath(sequence_name, reference_.GetFrameInfo(index).name());
      const bool is_drawn = HasPixels(kind_) && frame_names.contains(name);
      const bool is_profiled = kind_ == FrameKind::kDepth && index.frame % stride == 0;
      if (!is_drawn && !is_profiled && kind_ != FrameKind::kTrajectory) continue;
      const Arena::Scope scope(arena_);
      ASSIGN_OR_RETURN(const PreparedFrame prepared, reference_.Read(index, arena_));
      if (prepared.valid_count == 0) continue;
      if (kind_ == FrameKind::kTrajectory) {
        RETURN_IF_ERROR(AddTrajectoryFigure(sequence_name, prepared, frame));
        continue;
      }
      FramePicture* picture = is_drawn ? &diagnosis_.pictures[name] : nullptr;
      // One prediction is in memory at a time, unless all methods determine the worst condition.
      const size_t group_size = metric_set_.conditions().size() > 1 ? methods_.size() : 1;
      for (size_t first = 0; first < methods_.size(); first += group_size)
        RETURN_IF_ERROR(DiagnosePixels(prepared, frame, is_profiled,
                                       MethodIndices(first, first + group_size), picture));
      if (is_drawn) RETURN_IF_ERROR(DrawInput(index, *picture));
    }
    if (kind_ == FrameKind::kDepth) AddDepthFigures(stride);
    return std::move(diagnosis_);
  }

 private:
  // Reads the predictions of the `methods` with these indices.
  absl::StatusOr<std::vector<FramePair>> ReadPairs(const PreparedFrame& reference, int frame,
                                                   int condition, MethodIndices methods) {
    std::vector<FramePair> pairs;
    for (const size_t method : methods) {
      ASSIGN_OR_RETURN(PredictionData prediction,
                       methods_[method].files->Read(frame, condition, arena_));
      ASSIGN_OR_RETURN(pairs.emplace_back(), PreparePair(kind_, reference, std::move(prediction),
                                                         metric_set_.options(), arena_));
    }
    return pairs;
  }

  // Profiles the first condition, which is the clean one. Draws the worst, unless `picture` is
  // null.
  absl::Status DiagnosePixels(const PreparedFrame& reference, int frame, bool is_profiled,
                              MethodIndices methods, FramePicture* picture) {
    const FrameIndex index = methods_[0].files->frame_indices()[frame];
    const int condition_count =
        picture != nullptr ? static_cast<int>(metric_set_.conditions().size()) : 1;
    double max_error = -1;
    for (int condition = 0; condition < condition_count; ++condition) {
      const Arena::Scope scope(arena_);
      ASSIGN_OR_RETURN(const std::vector<FramePair> pairs,
                       ReadPairs(reference, frame, condition, methods));
      double error = 0;
      for (const auto& [pair, method] : std::views::zip(pairs, methods)) {
        if (is_profiled && condition == 0)
          profiles_[method].AddFrame(index.sequence, index.frame, pair.GetDepthPair(),
                                     depth_options_, arena_);
        if (condition_count > 1)
          error +=
              cpu::ScoreDepth(pair.GetDepthPair(), depth_options_, arena_).terms[kAbsoluteRelative];
      }
      if (picture == nullptr || error <= max_error) continue;
      max_error = error;
      picture->condition = metric_set_.conditions()[condition];
      for (const auto& [pair, method] : std::views::zip(pairs, methods))
        RETURN_IF_ERROR(DrawPair(pair, method, *picture));
    }
    return absl::OkStatus();
  }

  absl::Status DrawPair(const FramePair& pair, size_t method, FramePicture& picture) {
    picture.predictions.resize(methods_.size());
    if (pair.IsMissing()) return absl::OkStatus();
    if (picture.reference.image_url.empty()) {
      ASSIGN_OR_RETURN(picture.reference, DrawReference(kind_, pair));
    }
    const std::string& label = methods_[method].label;
    ASSIGN_OR_RETURN(
        picture.predictions[method],
        DrawPrediction(kind_, pair, depth_options_, label.empty() ? "" : label + ": ", arena_));
    return absl::OkStatus();
  }

  // An unreadable input image is only a warning, because no score depends on it.
  absl::Status DrawInput(FrameIndex index, FramePicture& picture) {
    const absl::StatusOr<ImageView<uint8_t>> image = input_images_.ReadImage(index, arena_);
    if (!image.ok())
      diagnosis_.warnings.push_back(
          absl::StrCat("the report lacks an input image: ", image.status().message()));
    if (!image.ok() || image->data == nullptr) return absl::OkStatus();
    const std::string title =
        absl::StrCat("Input", picture.condition.empty() ? "" : ", clean",
                     metric_set_.options().settings.has_crop() ? ", not cropped" : "");
    ASSIGN_OR_RETURN(picture.input, DrawImage(title, *image));
    return absl::OkStatus();
  }

  // Seen along the axis on which the reference moves the least.
  absl::Status AddTrajectoryFigure(const std::string& name, const PreparedFrame& reference,
                                   int frame) {
    ASSIGN_OR_RETURN(
        const std::vector<FramePair> pairs,
        ReadPairs(reference, frame, /*condition=*/0, MethodIndices(0, methods_.size())));
    const auto reference_path =
        reference.GetValues<Pose>() | std::views::transform(&Pose::position);
    std::array<size_t, 3> axes = {0, 1, 2};
    std::ranges::stable_sort(axes, std::greater(), [&](size_t axis) {
      const auto [low, high] =
          std::ranges::minmax(reference_path | std::views::transform([&](const auto& position) {
                                return position[axis];
                              }));
      return high - low;
    });
    std::vector<Series> lines;
    const auto add_line = [&](const std::string& label, const auto& path) {
      Series& line = lines.emplace_back(label);
      for (const auto& position : path)
        line.points.push_back({position[axes[0]], position[axes[1]]});
    };
    for (const auto& [pair, method] : std::views::zip(pairs, methods_)) {
      add_line(
          method.label.empty() ? "prediction" : method.label,
          ComputeAlignedPositions(pair.GetPosePairs().reference, pair.GetPosePairs().predicted));
    }
    // Last, so that it is drawn on top and the methods have the colours of the other figures.
    add_line("reference", reference_path);
    const v1::Settings& settings = metric_set_.options().settings;
    diagnosis_.trajectories.push_back(
        {name, "Predictions are aligned by a similarity transform.",
         RenderLineChart(
             "Trajectory", lines, Axis::kEqualAspectRatio, /*is_step_chart=*/false,
             {AppendUnit({"xyz"[axes[0]]}, settings), AppendUnit({"xyz"[axes[1]]}, settings)})});
    return absl::OkStatus();
  }

  template <class ListPoints>
  std::vector<Series> ListProfileCurves(ListPoints list_points) const {
    std::vector<Series> curves;
    for (const auto& [method, profile] : std::views::zip(methods_, profiles_))
      curves.push_back({method.label, list_points(profile)});
    return curves;
  }

  void AddDepthFigures(int stride) {
    const std::string note =
        absl::StrCat(metric_set_.conditions().size() > 1 ? "Clean images. " : "",
                     stride > 1 ? absl::StrCat("One frame in ", stride, ".") : "");
    const std::string caption = "Error by reference depth";
    diagnosis_.depth_figures.push_back(
        {caption, note,
         RenderLineChart(
             caption, ListProfileCurves([](const DepthProfile& profile) {
               return profile.ListErrorPoints();
             }),
             Axis::kReals, /*is_step_chart=*/false,
             {AppendUnit("Reference depth", metric_set_.options().settings), "Abs Rel ↓"})});
    // The units of different methods are unrelated, so each is divided by its median.
    const bool is_relative = methods_.size() > 1 && depth_options_.alignment != Alignment::kNone;
    const char* label = depth_options_.alignment == Alignment::kNone
                            ? "Ratio of medians"
                            : (is_relative ? "Fitted scale / its median" : "Fitted scale");
    for (int i = 0; i < std::min<int>(reference_.index().sequences_size(), kMaxPageChartCount);
         ++i) {
      const std::vector<Series> curves = ListProfileCurves([&](const DepthProfile& profile) {
        std::vector<Point> points = profile.ListScalePoints(i), sorted = points;
        if (!is_relative || points.empty()) return points;
        std::ranges::sort(sorted, {}, &Point::y);
        const double median =
            std::midpoint(sorted[(sorted.size() - 1) / 2].y, sorted[sorted.size() / 2].y);
        for (Point& point : points) point.y = median != 0 ? point.y / median : 0;
        return points;
      });
      if (std::ranges::all_of(curves, [](const Series& curve) { return curve.points.size() < 2; }))
        continue;
      diagnosis_.depth_figures.push_back(
          {reference_.index().sequences(i).name(), note,
           RenderLineChart("Scale by frame index", curves, Axis::kIntegers, /*is_step_chart=*/false,
                           {"Frame index", label})});
    }
  }

  Reference& reference_;
  const std::vector<DiagnosedMethod>& methods_;
  const MetricSet& metric_set_;
  const FrameKind kind_;
  const DepthOptions depth_options_;
  InputImages input_images_;
  std::vector<DepthProfile> profiles_;  // For each method.
  Arena arena_;
  FileDiagnosis diagnosis_;
};

}  // namespace

absl::StatusOr<FileDiagnosis> DiagnoseFiles(Reference& reference,
                                            const std::vector<DiagnosedMethod>& methods,
                                            const std::set<std::string>& frame_names,
                                            const std::string& image_directory) {
  return FileDiagnoser(reference, methods, image_directory).DiagnoseFrames(frame_names);
}

}  // namespace endoeval
