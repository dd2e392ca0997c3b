#include "authoring/markers.h"

#include <algorithm>
#include <opencv2/aruco.hpp>
#include <opencv2/calib3d.hpp>
#include <unsupported/Eigen/NonLinearOptimization>
#include <unsupported/Eigen/NumericalDiff>

namespace endoeval {
namespace {

// Inlier thresholds on the plane z = 1, where 0.001 is about one pixel: for a single-marker
// hypothesis, and for a refined transform.
constexpr double kHypothesisThreshold = 0.03;
constexpr double kRefinedThreshold = 0.004;
constexpr int kResidualsPerMarker = 16;  // Four corners, two axes, two directions.

// Returns corner `i` in the order of ArUco and IPPE.
Eigen::Vector3d GetMarkerCorner(int i, double marker_mm) {
  return Eigen::Vector3d(i == 0 || i == 3 ? -1 : 1, i < 2 ? 1 : -1, 0) * marker_mm / 2;
}

// `parameters` is a rotation vector followed by a translation.
Eigen::Isometry3d MakeTransform(const Eigen::Vector<double, 6>& parameters) {
  return Eigen::Translation3d(parameters.tail<3>()) *
         Eigen::AngleAxisd(parameters.head<3>().norm(), parameters.head<3>().normalized());
}

class ArucoDetector final : public MarkerDetector {
 public:
  ArucoDetector(cv::Ptr<cv::aruco::Dictionary> dictionary, double marker_mm)
      : dictionary_(std::move(dictionary)) {
    parameters_->cornerRefinementMethod = cv::aruco::CORNER_REFINE_SUBPIX;
    for (int i = 0; i < 4; ++i)
      object_points_.emplace_back(GetMarkerCorner(i, marker_mm).x(),
                                  GetMarkerCorner(i, marker_mm).y(), 0);
  }

  MarkerDetections DetectMarkers(const ImageView<uint8_t>& grey, const Lens& lens) const override {
    std::vector<int> ids;
    std::vector<std::vector<cv::Point2f>> detected_corners;
    cv::aruco::detectMarkers(
        cv::Mat(grey.size.height, grey.size.width, CV_8U, const_cast<uint8_t*>(grey.data)),
        dictionary_, detected_corners, ids, parameters_);
    MarkerDetections detections;
    for (size_t i = 0; i < ids.size(); ++i) {
      std::vector<cv::Point2d> corners(detected_corners[i].begin(), detected_corners[i].end());
      cv::undistortPoints(corners, corners, cv::Matx33d(lens.k.data()), lens.distortion,
                          cv::noArray(), cv::noArray(), {cv::TermCriteria::COUNT, 20, 0});
      std::vector<cv::Mat> rotations, translations;
      const int solution_count =
          cv::solvePnPGeneric(object_points_, corners, cv::Matx33d::eye(), cv::noArray(), rotations,
                              translations, false, cv::SOLVEPNP_IPPE_SQUARE);
      if (solution_count != 2 || std::count(ids.begin(), ids.end(), ids[i]) > 1) continue;
      MarkerDetection& detection = detections[ids[i]];
      for (int corner = 0; corner < 4; ++corner)
        detection.corners[corner] = {corners[corner].x, corners[corner].y};
      for (int solution = 0; solution < 2; ++solution) {
        detection.poses[solution] = MakeTransform(
            (Eigen::Vector<double, 6>() << Eigen::Vector3d(rotations[solution].ptr<double>()),
             Eigen::Vector3d(translations[solution].ptr<double>()))
                .finished());
      }
    }
    return detections;
  }

 private:
  cv::Ptr<cv::aruco::Dictionary> dictionary_;
  cv::Ptr<cv::aruco::DetectorParameters> parameters_ = cv::aruco::DetectorParameters::create();
  std::vector<cv::Point3d> object_points_;
};

struct SharedMarker {
  const MarkerDetection *one, *two;
  double marker_mm;

  Eigen::Vector<double, kResidualsPerMarker> ComputeResiduals(
      const Eigen::Isometry3d& one_to_two) const {
    const Eigen::Isometry3d marker_to_two = one_to_two * one->poses[0],
                            marker_to_one = one_to_two.inverse() * two->poses[0];
    Eigen::Vector<double, kResidualsPerMarker> residuals;
    for (Eigen::Index i = 0; i < 4; ++i) {
      const Eigen::Vector3d corner = GetMarkerCorner(static_cast<int>(i), marker_mm);
      residuals.segment<4>(4 * i) << (marker_to_two * corner).hnormalized() - two->corners[i],
          (marker_to_one * corner).hnormalized() - one->corners[i];
    }
    return residuals;
  }
  double ComputeRmsError(const Eigen::Isometry3d& one_to_two) const {
    return ComputeResiduals(one_to_two).norm() / std::sqrt(kResidualsPerMarker / 2);
  }
};

std::vector<SharedMarker> SelectInliers(std::vector<SharedMarker> markers,
                                        const Eigen::Isometry3d& transform, double threshold) {
  std::erase_if(markers, [&](const SharedMarker& marker) {
    return !(marker.ComputeRmsError(transform) < threshold);
  });
  return markers;
}

// Functor for Eigen's LevenbergMarquardt. The parameters are an increment to `initial_transform`,
// offset by 1 because NumericalDiff's step is proportional to a parameter's magnitude.
struct ReprojectionFunctor {
  using Scalar = double;
  using InputType = Eigen::VectorXd;
  using ValueType = Eigen::VectorXd;
  using JacobianType = Eigen::MatrixXd;
  // NOLINTNEXTLINE(readability-identifier-naming)
  enum { InputsAtCompileTime = Eigen::Dynamic, ValuesAtCompileTime = Eigen::Dynamic };

  const std::vector<SharedMarker>* markers;
  Eigen::Isometry3d initial_transform;

  static int inputs() { return 6; }
  int values() const { return kResidualsPerMarker * static_cast<int>(markers->size()); }
  Eigen::Isometry3d GetTransform(const InputType& x) const {
    return MakeTransform(x.array() - 1) * initial_transform;
  }
  int operator()(const InputType& x, ValueType& residuals) const {
    for (Eigen::Index i = 0; i < std::ssize(*markers); ++i)
      residuals.segment<kResidualsPerMarker>(kResidualsPerMarker * i) =
          (*markers)[i].ComputeResiduals(GetTransform(x));
    return 0;
  }
};

Eigen::Isometry3d RefineTransform(const std::vector<SharedMarker>& markers,
                                  const Eigen::Isometry3d& initial_transform) {
  Eigen::NumericalDiff<ReprojectionFunctor> problem(
      ReprojectionFunctor{&markers, initial_transform});
  Eigen::VectorXd x = Eigen::VectorXd::Ones(6);
  Eigen::LevenbergMarquardt<decltype(problem)>(problem).minimize(x);
  return problem.GetTransform(x);
}

}  // namespace

absl::StatusOr<std::unique_ptr<MarkerDetector>> MarkerDetector::Open(const std::string& dictionary,
                                                                     double marker_mm) {
  int dictionary_id = 0;  // Follows OpenCV's enumeration.
  for (const char* bits : {"4X4", "5X5", "6X6", "7X7"}) {
    for (const int count : {50, 100, 250, 1000}) {
      if (dictionary == absl::StrCat("DICT_", bits, "_", count))
        return std::make_unique<ArucoDetector>(cv::aruco::getPredefinedDictionary(dictionary_id),
                                               marker_mm);
      ++dictionary_id;
    }
  }
  if (dictionary.starts_with("DICT_") && !std::filesystem::exists(dictionary)) {
    return MakeInputError(
        dictionary,
        ": unknown dictionary name: expected one of DICT_4X4_50 to DICT_7X7_1000; export other "
        "dictionaries to a file, as described in authoring.md");
  }
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(dictionary));
  const auto custom_dictionary = cv::makePtr<cv::aruco::Dictionary>();
  try {
    const cv::FileStorage file(text, cv::FileStorage::READ | cv::FileStorage::MEMORY);
    if (custom_dictionary->readDictionary(file.root()) && !custom_dictionary->bytesList.empty())
      return std::make_unique<ArucoDetector>(custom_dictionary, marker_mm);
  } catch (const cv::Exception&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  return MakeInputError(dictionary, ": not an ArUco dictionary in OpenCV's format");
}

std::optional<LensTransform> EstimateLensTransform(const MarkerDetections& one,
                                                   const MarkerDetections& two, double marker_mm) {
  std::vector<SharedMarker> shared_markers;
  for (const auto& [id, detection] : one) {
    if (two.contains(id)) shared_markers.push_back({&detection, &two.at(id), marker_mm});
  }
  // Exhaustive RANSAC: the marker count is small enough to test every hypothesis.
  Eigen::Isometry3d best_transform = Eigen::Isometry3d::Identity();
  double min_cost = HUGE_VAL;
  for (const SharedMarker& marker : shared_markers) {
    for (int pose_pair = 0; pose_pair < 4; ++pose_pair) {
      const Eigen::Isometry3d transform =
          marker.two->poses[pose_pair / 2] * marker.one->poses[pose_pair % 2].inverse();
      double cost = 0;
      for (const SharedMarker& other : shared_markers)
        cost += std::fmin(other.ComputeRmsError(transform), kHypothesisThreshold);
      if (cost < min_cost) std::tie(min_cost, best_transform) = std::pair(cost, transform);
    }
  }
  std::vector<SharedMarker> inliers;
  for (const double threshold : {kHypothesisThreshold, 2 * kRefinedThreshold, kRefinedThreshold}) {
    inliers = SelectInliers(shared_markers, best_transform, threshold);
    if (inliers.size() < 2) return std::nullopt;
    best_transform = RefineTransform(inliers, best_transform);
  }
  return LensTransform{best_transform, static_cast<int>(inliers.size())};
}

}  // namespace endoeval
