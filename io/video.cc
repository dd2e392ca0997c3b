#include "io/video.h"

#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/process.h"
#include "io/ordered_reader.h"

namespace endoeval {
namespace {

// Forces the MP4 demuxer and the file protocol: a playlist with an .mp4 extension would make ffmpeg
// open other files or URLs.
absl::StatusOr<Process> StartFfmpegTool(const std::string& program,
                                        const std::filesystem::path& path,
                                        const std::vector<std::string>& output_arguments) {
  std::vector<std::string> arguments = {program, "-v", "error", "-protocol_whitelist",
                                        "file",  "-f", "mp4"};
  if (program == "ffmpeg")
    arguments.insert(arguments.end(), {"-nostdin", "-xerror", "-noautorotate"});
  arguments.insert(arguments.end(), {"-i", "file:" + path.string()});
  arguments.insert(arguments.end(), output_arguments.begin(), output_arguments.end());
  return AnnotateStatus("video decoding requires ffmpeg", Process::Start(arguments));
}

class VideoFile final : public FrameFile {
 public:
  VideoFile(std::filesystem::path path, int frame_count, Size size, StereoPart part)
      : FrameFile(frame_count, size, /*is_lossy=*/true),
        path_(std::move(path)),
        is_left_only_(part == StereoPart::kLeftInRgb) {}

  absl::StatusOr<TensorView> Read(int frame, Arena& arena) override {
    const int channel_count = is_left_only_ ? 3 : 1;
    const std::span output(arena.AllocateArray<uint8_t>(channel_count * size().pixel_count()),
                           channel_count * size().pixel_count());
    RETURN_IF_ERROR(ordered_reader_.ReadInOrder(
        frame, [&](int next_frame) { return ReadNextFrame(next_frame, output); }));
    return TensorView{output.data(), ElementType::kUint8, size(), channel_count};
  }

  void CancelReads() override { ordered_reader_.CancelReads(); }

 private:
  absl::Status ReadNextFrame(int frame, std::span<uint8_t> output) {
    if (frame == 0) {
      ASSIGN_OR_RETURN(
          ffmpeg_,
          StartFfmpegTool("ffmpeg", path_,
                          {"-map", "0:v:0", "-fps_mode", "passthrough", "-vf",
                           is_left_only_ ? "crop=iw:ih/2:0:0:exact=1" : "null", "-f", "rawvideo",
                           "-pix_fmt", is_left_only_ ? "rgb24" : "gray", "pipe:1"}));
    }
    if (ffmpeg_->Read(output) != output.size()) {
      return MakeInputError("corrupt or truncated video: cannot decode frame ", frame, " of ",
                            frame_count());
    }
    if (frame + 1 == frame_count()) ffmpeg_.reset();
    return absl::OkStatus();
  }

  std::filesystem::path path_;
  bool is_left_only_;
  OrderedReader ordered_reader_{frame_count()};
  std::optional<Process> ffmpeg_;
};

}  // namespace

FrameFileOr OpenStereoVideo(const std::filesystem::path& path, StereoPart part) {
  ASSIGN_OR_RETURN(Process probe,
                   StartFfmpegTool("ffprobe", path,
                                   {"-select_streams", "v:0", "-show_entries",
                                    "stream=width,height,nb_frames:packet=flags", "-of", "csv"}));
  const std::string probe_output = probe.ReadAll();
  uint64_t width = 0, height = 0, declared_frame_count = 0, packet_count = 0;
  int frame_count = 0;
  for (const absl::string_view line : absl::StrSplit(probe_output, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ',');
    if (fields[0] == "packet" && fields.size() > 1) {
      ++packet_count;
      // A video that was trimmed without re-encoding keeps packets that are marked for discarding.
      frame_count += static_cast<int>(fields[1].find('D') == absl::string_view::npos);
    } else if (fields[0] == "stream" && fields.size() > 3 && absl::SimpleAtoi(fields[1], &width) &&
               absl::SimpleAtoi(fields[2], &height) &&
               !absl::SimpleAtoi(fields[3], &declared_frame_count)) {
      declared_frame_count = 0;  // A fragmented MP4 has no frame count.
    }
  }
  if (probe.Wait() != 0 || frame_count == 0 || packet_count < declared_frame_count)
    return MakeInputError("corrupt, truncated or not an MP4 video");
  if (height % 2 != 0)
    return MakeInputError("expected two vertically stacked views with an even total height, got ",
                          width, "x", height);
  ASSIGN_OR_RETURN(const Size size,
                   ValidateSize(width, part == StereoPart::kLeftInRgb ? height / 2 : height));
  return std::make_shared<VideoFile>(path, frame_count, size, part);
}

}  // namespace endoeval
