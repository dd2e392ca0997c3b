#include "authoring/corrupt_set.h"

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <map>
#include <opencv2/imgproc.hpp>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "authoring/clean_images.h"
#include "authoring/corruptions.h"
#include "base/sha256.h"
#include "io/image_writer.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

TensorView MakeTensorView(const cv::Mat& rgb) {
  return {rgb.data, ElementType::kUint8, {rgb.cols, rgb.rows}, 3};
}

absl::StatusOr<std::vector<Corruption>> SelectCorruptions(const std::vector<std::string>& names) {
  std::vector<Corruption> selected;
  std::vector<std::string> known_names;
  for (const Corruption& corruption : ListCorruptions()) {
    const std::string& name = known_names.emplace_back(corruption.name);
    if (names.empty() || absl::c_linear_search(names, name)) selected.push_back(corruption);
  }
  for (const std::string& name : names) {
    if (!absl::c_linear_search(known_names, name))
      return MakeInputError("unknown corruption '", name, "'; expected one of ",
                            absl::StrJoin(known_names, ", "));
  }
  return selected;
}

// Records the seed and size in `.corrupt`, so that outputs of different options are never mixed and
// an unrelated non-empty directory is never written to.
absl::Status PrepareOutputDirectory(const CorruptOptions& options) {
  const std::string settings = absl::StrCat(
      "--seed ", options.seed, options.size ? " --size " + FormatSize(*options.size) : "",
      options.size == Size{320, 256} ? "" : " and strengths that fit the size");
  const fs::path marker_path = options.output_directory / ".corrupt";
  std::error_code error;
  if (absl::StartsWith(
          (fs::weakly_canonical(fs::absolute(options.output_directory), error) / "").string(),
          (fs::canonical(options.image_directory, error) / "").string())) {
    return MakeInputError(options.output_directory.string(),
                          ": the output directory must not be inside the image directory");
  }
  if (!fs::exists(options.output_directory, error) || fs::is_empty(options.output_directory, error))
    return ReplaceFile(marker_path, AsBytes(settings));
  const absl::StatusOr<std::string> previous_settings = ReadSmallFile(marker_path);
  if (!previous_settings.ok())
    return MakeInputError(options.output_directory.string(),
                          ": the directory is not empty and is not the output of an earlier run; "
                          "pass a new directory");
  if (*previous_settings != settings)
    return MakeInputError(options.output_directory.string(), ": the directory was created with ",
                          *previous_settings, "; pass the same options or a new directory");
  return absl::OkStatus();
}

absl::StatusOr<cv::Mat> ReadCleanImage(const CleanImage& input, const std::optional<Size>& size,
                                       Arena& arena) {
  const Arena::Scope scope(arena);
  ASSIGN_OR_RETURN(const TensorView array, input.frame.Read(arena));
  ASSIGN_OR_RETURN(const ImageView<uint8_t> rgb,
                   AnnotateStatus(input.frame.name, ConvertToImage(array, arena)));
  const Size output_size = size.value_or(rgb.size);
  cv::Mat image;
  cv::resize(cv::Mat(rgb.size.height, rgb.size.width, CV_8UC3, const_cast<uint8_t*>(rgb.data)),
             image, {output_size.width, output_size.height}, 0, 0, cv::INTER_AREA);
  return image;
}

cv::Mat CorruptImage(const CorruptOptions& options, const CleanImage& input, const cv::Mat& clean,
                     const Corruption& corruption, int severity) {
  uint64_t seed = 0;
  std::memcpy(&seed,
              Sha256::ComputeDigest(absl::StrCat(options.seed, "/", std::string(corruption.name),
                                                 "/", severity, "/", input.name))
                  .data(),
              sizeof seed);
  return ApplyCorruption(corruption, clean, severity, seed);
}

bool IsValidImageFile(const fs::path& path) {
  return OpenFrameFile(MakeFileRegion(path), {Content::kImage}).ok();
}

// The clean file is the validity marker of its corrupted versions: if the image has changed, they
// are deleted before the clean file is replaced.
absl::Status WriteImageVariants(const CorruptOptions& options, const CleanImage& input,
                                const cv::Mat& clean, const std::vector<Corruption>& selected,
                                std::atomic<size_t>& written_count) {
  const auto get_output_path = [&](const Corruption& corruption, int severity) {
    return options.output_directory / corruption.name / absl::StrCat(severity) / input.name;
  };
  const fs::path clean_path = options.output_directory / kCleanCondition / input.name;
  if (const std::string png = EncodePng(MakeTensorView(clean));
      ReadSmallFile(clean_path, uint64_t{1} << 30).value_or("") != png) {
    for (const Corruption& corruption : ListCorruptions()) {
      for (int severity = 1; severity <= kSeverityCount; ++severity)
        unlink(get_output_path(corruption, severity).c_str());
    }
    RETURN_IF_ERROR(ReplaceFile(clean_path, AsBytes(png)));
    ++written_count;
  }
  for (const Corruption& corruption : selected) {
    for (int severity = 1; severity <= kSeverityCount; ++severity) {
      if (IsValidImageFile(get_output_path(corruption, severity))) continue;
      RETURN_IF_ERROR(
          WritePng(get_output_path(corruption, severity),
                   MakeTensorView(CorruptImage(options, input, clean, corruption, severity))));
      ++written_count;
    }
  }
  return absl::OkStatus();
}

// Writes one row per corruption: the clean image labelled with the name, then each severity.
absl::Status WriteContactSheet(const CorruptOptions& options, const CleanImage& input,
                               const cv::Mat& clean, const std::vector<Corruption>& selected) {
  const cv::Size tile_size(200, std::clamp(200 * clean.rows / clean.cols, 30, 400));
  cv::Mat sheet(tile_size.height * static_cast<int>(selected.size()),
                tile_size.width * (1 + kSeverityCount), CV_8UC3);
  for (int row = 0; row < std::ssize(selected); ++row) {
    for (int severity = 0; severity <= kSeverityCount; ++severity) {
      cv::Mat cell =
          sheet(cv::Rect({severity * tile_size.width, row * tile_size.height}, tile_size));
      cv::resize(
          severity == 0 ? clean : CorruptImage(options, input, clean, selected[row], severity),
          cell, tile_size, 0, 0, cv::INTER_AREA);
      for (const int intensity : {0, 255}) {
        cv::putText(cell, severity == 0 ? std::string(selected[row].name) : absl::StrCat(severity),
                    {6, 20}, cv::FONT_HERSHEY_SIMPLEX, 0.55, cv::Scalar::all(intensity),
                    intensity == 0 ? 4 : 1, cv::LINE_AA);
      }
    }
  }
  return WritePng(options.sheet_path, MakeTensorView(sheet));
}

}  // namespace

absl::StatusOr<size_t> WriteCorruptedSet(const CorruptOptions& options, const Progress& progress) {
  ASSIGN_OR_RETURN(const std::vector<Corruption> selected, SelectCorruptions(options.corruptions));
  ASSIGN_OR_RETURN(const std::vector<CleanImage> inputs,
                   FindCleanImages(options.image_directory, options.glob));
  RETURN_IF_ERROR(PrepareOutputDirectory(options));
  cv::setNumThreads(0);  // Parallelism is per image.
  size_t max_pixel_count = 0;
  for (const CleanImage& input : inputs)
    max_pixel_count =
        std::max(max_pixel_count, options.size.value_or(input.frame.file->size()).pixel_count());
  std::atomic<size_t> written_count = 0;
  const auto write_image = [&](size_t i, Arena& arena) -> absl::Status {
    ASSIGN_OR_RETURN(const cv::Mat clean, ReadCleanImage(inputs[i], options.size, arena));
    if (i == 0 && !options.sheet_path.empty())
      RETURN_IF_ERROR(WriteContactSheet(options, inputs[i], clean, selected));
    return WriteImageVariants(options, inputs[i], clean, selected, written_count);
  };
  RETURN_IF_ERROR(ForEachFrame(inputs.size(), ComputeThreadCount(64 * max_pixel_count), progress,
                               write_image, [&] {
                                 for (const CleanImage& input : inputs)
                                   input.frame.file->CancelReads();
                               }));
  return written_count.load();
}

}  // namespace endoeval
