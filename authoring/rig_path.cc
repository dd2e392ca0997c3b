#include "authoring/rig_path.h"

#include <algorithm>
#include <numbers>
#include <span>

namespace endoeval {
namespace {

using Kind = TrackedFrame::Kind;

constexpr double kJumpThresholdMm = 7, kJumpThresholdDegrees = 3;  // Per frame.
constexpr ptrdiff_t kWindowSize = 15;
constexpr int64_t kMaxGapLength = 30;  // In frames: 0.5 s.

Eigen::Quaterniond GetRotation(const Eigen::Isometry3d& transform) {
  return Eigen::Quaterniond(transform.linear());
}

double ComputeDistanceMm(const Eigen::Isometry3d& a, const Eigen::Isometry3d& b) {
  return (a.translation() - b.translation()).norm();
}
double ComputeAngleDegrees(const Eigen::Isometry3d& a, const Eigen::Isometry3d& b) {
  return GetRotation(a).angularDistance(GetRotation(b)) * 180 / std::numbers::pi;
}

Eigen::Isometry3d InterpolateTransform(const Eigen::Isometry3d& a, const Eigen::Isometry3d& b,
                                       double fraction) {
  return Eigen::Translation3d((1 - fraction) * a.translation() + fraction * b.translation()) *
         GetRotation(a).slerp(fraction, GetRotation(b));
}

TrackedFrame FuseEstimates(const FrameEstimates& estimates, double baseline_mm) {
  TrackedFrame frame{estimates.frame, Kind::kInterpolated};
  if (!estimates.left && !estimates.right) return frame;
  frame.kind = Kind::kMeasured;
  frame.marker_count = std::max(estimates.left ? estimates.left->inlier_count : 0,
                                estimates.right ? estimates.right->inlier_count : 0);
  if (estimates.left) frame.one_to_two = estimates.left->one_to_two;
  if (!estimates.right) return frame;
  const Eigen::Translation3d right_to_left(baseline_mm, 0, 0);
  const Eigen::Isometry3d right =
      right_to_left * estimates.right->one_to_two * right_to_left.inverse();
  if (estimates.left) {
    frame.uncertainty_mm = ComputeDistanceMm(frame.one_to_two, right) / 2;
    frame.uncertainty_degrees = ComputeAngleDegrees(frame.one_to_two, right) / 2;
  }
  frame.one_to_two = estimates.left ? InterpolateTransform(frame.one_to_two, right, 0.5) : right;
  return frame;
}

bool IsJump(const TrackedFrame& a, const TrackedFrame& b) {
  const auto frame_distance = static_cast<double>(std::abs(a.frame - b.frame));
  return ComputeDistanceMm(a.one_to_two, b.one_to_two) > kJumpThresholdMm * frame_distance ||
         ComputeAngleDegrees(a.one_to_two, b.one_to_two) > kJumpThresholdDegrees * frame_distance;
}

// Splits the measurements into runs at each jump and validates them outwards from the longest run,
// so that an outlier in the first frame has no effect. A run that jumps from the last accepted run
// is rejected, unless it has at least kWindowSize frames, which indicates real motion.
void RejectJumps(std::vector<TrackedFrame>& frames) {
  std::vector<std::vector<TrackedFrame*>> runs;
  for (TrackedFrame& frame : frames) {
    if (frame.kind != Kind::kMeasured) continue;
    if (runs.empty() || IsJump(*runs.back().back(), frame)) runs.emplace_back();
    runs.back().push_back(&frame);
  }
  const auto longest_index =
      std::ranges::max_element(runs,
                               [](const auto& a, const auto& b) { return a.size() < b.size(); }) -
      runs.begin();
  for (const ptrdiff_t step : {-1, 1}) {
    for (ptrdiff_t accepted_index = longest_index, i = longest_index + step;
         i >= 0 && i < std::ssize(runs); i += step) {
      const bool is_jump = IsJump(*runs[std::min(accepted_index, i)].back(),
                                  *runs[std::max(accepted_index, i)].front());
      if (!is_jump || std::ssize(runs[i]) >= kWindowSize) accepted_index = i;
      for (TrackedFrame* frame : runs[i])
        frame->kind = accepted_index == i ? Kind::kMeasured : Kind::kRejected;
    }
  }
}

void InterpolateGaps(std::vector<TrackedFrame>& frames) {
  const auto is_measured = [](const TrackedFrame& frame) { return frame.kind == Kind::kMeasured; };
  for (auto gap_begin = frames.begin(); gap_begin != frames.end();) {
    const auto gap_end = std::find_if(gap_begin, frames.end(), is_measured);
    const bool can_interpolate = gap_begin != frames.begin() && gap_end != frames.end() &&
                                 gap_end->frame - gap_begin[-1].frame <= kMaxGapLength;
    for (TrackedFrame& frame : std::span(gap_begin, gap_end)) {
      frame.uncertainty_mm = frame.uncertainty_degrees = NAN;
      if (!can_interpolate) {
        frame.kind = Kind::kLost;
        continue;
      }
      const double fraction = static_cast<double>(frame.frame - gap_begin[-1].frame) /
                              static_cast<double>(gap_end->frame - gap_begin[-1].frame);
      frame.one_to_two =
          InterpolateTransform(gap_begin[-1].one_to_two, gap_end->one_to_two, fraction);
    }
    gap_begin = std::find_if_not(gap_end, frames.end(), is_measured);
  }
}

// Savitzky-Golay filter of degree 1: fits a line to `window` and evaluates it at `frame`.
// Quaternions are sign-aligned with that of `frame`. The uncertainty is the RMS left-right
// disagreement in `window`, and increases with the fraction of interpolated frames.
TrackedFrame SmoothFrame(TrackedFrame frame, std::span<const TrackedFrame> window) {
  Eigen::MatrixXd times(window.size(), 2), values(window.size(), 7);
  Eigen::Array2d squared_sum = Eigen::Array2d::Zero();
  double stereo_frame_count = 0;
  for (Eigen::Index i = 0; i < times.rows(); ++i) {
    const TrackedFrame& other = window[i];
    const Eigen::Quaterniond rotation = GetRotation(other.one_to_two);
    times.row(i) << 1, static_cast<double>(other.frame - frame.frame);
    values.row(i) << other.one_to_two.translation().transpose(),
        rotation.coeffs().transpose() *
            std::copysign(1, rotation.dot(GetRotation(frame.one_to_two)));
    if (std::isnan(other.uncertainty_mm)) continue;
    squared_sum += Eigen::Array2d(other.uncertainty_mm, other.uncertainty_degrees).square();
    ++stereo_frame_count;
  }
  const Eigen::Vector<double, 7> fitted = times.colPivHouseholderQr().solve(values).row(0);
  frame.one_to_two =
      Eigen::Translation3d(fitted.head<3>()) * Eigen::Quaterniond(fitted.tail<4>()).normalized();
  const Eigen::Array2d uncertainty =
      (squared_sum * static_cast<double>(window.size())).sqrt() / stereo_frame_count;
  frame.uncertainty_mm = uncertainty[0];
  frame.uncertainty_degrees = uncertainty[1];
  return frame;
}

}  // namespace

std::vector<TrackedFrame> TrackRig(const std::vector<FrameEstimates>& estimates,
                                   double baseline_mm) {
  std::vector<TrackedFrame> frames;
  frames.reserve(estimates.size());
  for (const FrameEstimates& frame : estimates) frames.push_back(FuseEstimates(frame, baseline_mm));
  RejectJumps(frames);
  InterpolateGaps(frames);
  // A smoothing window never spans a lost frame or an accepted jump.
  const auto is_discontinuity = [](const TrackedFrame& a, const TrackedFrame& b) {
    return a.kind == Kind::kLost || b.kind == Kind::kLost || IsJump(a, b);
  };
  std::vector<TrackedFrame> trajectory;
  for (auto first = frames.begin(); first != frames.end();) {
    const auto last = std::adjacent_find(first, frames.end(), is_discontinuity);
    const std::span<const TrackedFrame> run(first, last == frames.end() ? last : last + 1);
    const ptrdiff_t window_size = std::min(kWindowSize, std::ssize(run));
    for (ptrdiff_t i = 0; i < std::ssize(run); ++i) {
      trajectory.push_back(SmoothFrame(
          run[i],
          run.subspan(std::clamp(i - kWindowSize / 2, ptrdiff_t{0}, std::ssize(run) - window_size),
                      window_size)));
    }
    first += std::ssize(run);
  }
  return trajectory;
}

}  // namespace endoeval
