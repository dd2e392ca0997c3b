#include "authoring/recording.h"

#include <opencv2/imgproc.hpp>

#include "absl/strings/numbers.h"
#include "datasets/layout.h"
#include "io/video.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

absl::Status AddVideo(const fs::path& path, Recording& recording) {
  ASSIGN_OR_RETURN(const auto video,
                   AnnotateStatus(path, OpenStereoVideo(path, StereoPart::kBothInGray)));
  std::vector<FrameRef>& frames = recording.files.emplace_back();
  for (int i = 0; i < video->frame_count(); ++i) frames.push_back({path, video, i});
  for (int i = 0; i < video->frame_count() && recording.files.size() == 1; ++i)
    recording.frame_numbers.push_back(i);
  if (frames.size() == recording.frame_numbers.size()) return absl::OkStatus();
  return MakeInputError(path.string(), ": expected ", recording.frame_numbers.size(),
                        " frames, as in Endoscope 1's video, got ", frames.size(),
                        "; the videos must be synchronized");
}

absl::Status AddImageDirectory(const fs::path& directory, Recording& recording) {
  ASSIGN_OR_RETURN(const std::vector<FileRegion> images,
                   ListFrameFiles(directory, GetExtensions(Content::kImage)));
  if (images.empty())
    return MakeInputError(directory.string(),
                          ": no image found; pass a directory with endoscope1.mp4 and "
                          "endoscope2.mp4, or with endoscope{1,2}/{L,R}/");
  std::vector<int64_t> frame_numbers;
  std::vector<FrameRef>& frames = recording.files.emplace_back();
  for (const FileRegion& image : images) {
    const bool has_number = absl::SimpleAtoi(FindLastNumber(GetStem(image.name)).value_or(""),
                                             &frame_numbers.emplace_back());
    if (!has_number ||
        (frame_numbers.size() > 1 && frame_numbers.back() == frame_numbers.end()[-2]))
      return MakeInputError(image.name, ": the file name must contain a unique frame number");
    ASSIGN_OR_RETURN(auto file, OpenMatchedFile(image, {}, Content::kImage));
    frames.push_back({image.name, std::move(file), 0});
  }
  if (recording.files.size() == 1) recording.frame_numbers = frame_numbers;
  return frame_numbers == recording.frame_numbers
             ? absl::OkStatus()
             : MakeInputError(directory.string(), ": expected the same frames as endoscope1/L");
}

}  // namespace

absl::StatusOr<Recording> OpenRecording(const fs::path& sequence_directory) {
  Recording recording;
  // Prefers the raw videos: the markers are inpainted in the release's processed videos.
  for (const char* suffix : {"_raw.mp4", ".mp4"}) {
    if (std::error_code error;
        !fs::exists(sequence_directory / absl::StrCat("endoscope1", suffix), error))
      continue;
    recording.is_stacked = true;
    for (const int endoscope : {1, 2})
      RETURN_IF_ERROR(
          AddVideo(sequence_directory / absl::StrCat("endoscope", endoscope, suffix), recording));
    return recording;
  }
  for (const char* view : {"endoscope1/L", "endoscope1/R", "endoscope2/L", "endoscope2/R"})
    RETURN_IF_ERROR(AddImageDirectory(sequence_directory / view, recording));
  return recording;
}

absl::StatusOr<std::vector<ImageView<uint8_t>>> ReadViews(const Recording& recording,
                                                          size_t frame_index, Arena& arena) {
  std::vector<ImageView<uint8_t>> views;
  for (const std::vector<FrameRef>& frames : recording.files) {
    ASSIGN_OR_RETURN(const TensorView array, frames[frame_index].Read(arena));
    if (recording.is_stacked) {
      const Size view_size{array.size.width, array.size.height / 2};
      for (const size_t offset : {size_t{0}, view_size.pixel_count()})
        views.push_back({static_cast<const uint8_t*>(array.data) + offset, view_size});
      continue;
    }
    ASSIGN_OR_RETURN(const ImageView<uint8_t> rgb,
                     AnnotateStatus(frames[frame_index].name, ConvertToImage(array, arena)));
    const cv::Mat grey(rgb.size.height, rgb.size.width, CV_8U,
                       arena.AllocateArray<uint8_t>(rgb.size.pixel_count()));
    cv::cvtColor(cv::Mat(grey.size(), CV_8UC3, const_cast<uint8_t*>(rgb.data)), grey,
                 cv::COLOR_RGB2GRAY);
    views.push_back({grey.data, rgb.size});
  }
  return views;
}

}  // namespace endoeval
