#include "authoring/color_matching.h"

#include <cmath>
#include <format>

#include "absl/cleanup/cleanup.h"
#include "datasets/overlap.h"
#include "datasets/pixel_frames.h"
#include "io/image_writer.h"
#include "report/text_table.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

using NamedFrames = std::vector<std::pair<std::string, PixelFrame>>;
constexpr const char* kEndoscopeNames[] = {"endoscope1", "endoscope2"};

// Integer sums, so that the statistics do not depend on the order of the frames.
struct ChannelSums {
  int64_t count = 0, sum = 0, square_sum = 0;

  double ComputeMean() const { return static_cast<double>(sum) / static_cast<double>(count); }
  double ComputeDeviation() const {
    return std::sqrt(std::max(0.0, static_cast<double>(square_sum) / static_cast<double>(count) -
                                       std::pow(ComputeMean(), 2)));
  }
};

// Maps a level v of Endoscope 1 to gain * v + offset.
struct ChannelFit {
  double gain, offset;
};

// Calls visit(index, image, mask, arena) for each frame, on all cores. `mask` is 0 on tools, or
// null.
absl::Status VisitImages(const NamedFrames& frames, Size size, const auto& visit) {
  const auto visit_frame = [&](size_t index, Arena& arena) -> absl::Status {
    const PixelFrame& frame = frames[index].second;
    if (frame.pixels.file->size() != size)
      return MakeInputError(frame.pixels.name, ": expected ", FormatSize(size),
                            " as in the sequence's first frame, got ",
                            FormatSize(frame.pixels.file->size()));
    ASSIGN_OR_RETURN(const ReferenceImage stored, frame.Read(arena));
    ASSIGN_OR_RETURN(const ImageView<uint8_t> image,
                     AnnotateStatus(frame.pixels.name, ConvertToImage(stored.pixels, arena)));
    return visit(index, image.data,
                 stored.mask ? static_cast<const uint8_t*>(stored.mask->data) : nullptr, arena);
  };
  return ForEachFrame(frames.size(), ComputeThreadCount(32 * size.pixel_count()), nullptr,
                      visit_frame, [&] {
                        for (const auto& [name, frame] : frames) frame.CancelReads();
                      });
}

absl::StatusOr<NamedFrames> FindFrames(LayoutKind kind, const fs::path& sequence, int endoscope) {
  ASSIGN_OR_RETURN(NamedFrames frames,
                   FindLeftImages(kind, sequence, "", kEndoscopeNames[endoscope]));
  if (frames.empty())
    return MakeInputError(sequence.string(), ": no left views of ", kEndoscopeNames[endoscope]);
  return frames;
}

absl::StatusOr<std::array<ChannelSums, 3>> SumSharedPixels(
    const NamedFrames& frames, Size size, std::span<const PixelCorrespondence> correspondences,
    int endoscope) {
  std::vector<std::array<ChannelSums, 3>> frame_sums(frames.size());
  RETURN_IF_ERROR(VisitImages(
      frames, size, [&](size_t index, const uint8_t* image, const uint8_t* mask, Arena& /*arena*/) {
        std::array<ChannelSums, 3> sums;
        for (const PixelCorrespondence& pixels : correspondences) {
          if (mask != nullptr && mask[pixels[endoscope]] == 0) continue;
          for (int channel = 0; channel < 3; ++channel) {
            const int64_t level = image[3 * pixels[endoscope] + channel];
            sums[channel] = {sums[channel].count + 1, sums[channel].sum + level,
                             sums[channel].square_sum + level * level};
          }
        }
        frame_sums[index] = sums;
        return absl::OkStatus();
      }));
  std::array<ChannelSums, 3> totals;
  for (const auto& sums : frame_sums) {
    for (int c = 0; c < 3; ++c)
      totals[c] = {totals[c].count + sums[c].count, totals[c].sum + sums[c].sum,
                   totals[c].square_sum + sums[c].square_sum};
  }
  return totals;
}

absl::StatusOr<std::array<ChannelFit, 3>> FitChannels(LayoutKind kind, const fs::path& sequence,
                                                      const OverlapInputs& geometry) {
  const std::vector<PixelCorrespondence> correspondences = ComputeCorrespondences(geometry);
  std::array<ChannelSums, 3> sums[2];
  for (const int endoscope : {0, 1}) {
    ASSIGN_OR_RETURN(const NamedFrames frames, FindFrames(kind, sequence, endoscope));
    ASSIGN_OR_RETURN(sums[endoscope],
                     SumSharedPixels(frames, geometry.image_size, correspondences, endoscope));
    if (sums[endoscope][0].count == 0)
      return MakeInputError(sequence.string(), ": the endoscopes share no pixel outside the tools");
  }
  std::array<ChannelFit, 3> fits{};
  for (int c = 0; c < 3; ++c) {
    const double deviation = sums[0][c].ComputeDeviation();
    const double gain = deviation > 1e-3 ? sums[1][c].ComputeDeviation() / deviation : 1;
    fits[c] = {gain, sums[1][c].ComputeMean() - gain * sums[0][c].ComputeMean()};
  }
  return fits;
}

// The files from which the overlap mask is computed.
absl::Status WriteGeometry(const OverlapInputs& geometry, const fs::path& directory) {
  const auto& [frame, t, q] = geometry.first_to_second;
  const std::string poses = std::format("0 0 0 0 0 0 0 1\n1 {} {} {} {} {} {} {}\n", t[0], t[1],
                                        t[2], q[0], q[1], q[2], q[3]);
  RETURN_IF_ERROR(ReplaceFile(directory / "pose.txt", AsBytes(poses)));
  RETURN_IF_ERROR(ReplaceFile(directory / "K.txt",
                              AsBytes(FormatIntrinsics({{"K1_L", geometry.intrinsics.first},
                                                        {"K2_L", geometry.intrinsics.second}}))));
  return WriteNpy(directory / "endoscope2/depthL/frame_000000.npy",
                  {geometry.depth.data, ElementType::kFloat32, geometry.depth.size});
}

absl::Status WriteFrames(const NamedFrames& frames, Size size,
                         const std::array<ChannelFit, 3>& fits, const fs::path& directory) {
  uint8_t levels[3][256];
  for (int c = 0; c < 3; ++c) {
    for (int level = 0; level < 256; ++level)
      levels[c][level] = static_cast<uint8_t>(
          std::lround(std::clamp(fits[c].gain * level + fits[c].offset, 0.0, 255.0)));
  }
  return VisitImages(
      frames, size,
      [&](size_t index, const uint8_t* image, const uint8_t* mask, Arena& arena) -> absl::Status {
        const std::string name = frames[index].first + ".png";
        auto* output = arena.AllocateArray<uint8_t>(3 * size.pixel_count());
        for (size_t i = 0; i < 3 * size.pixel_count(); i += 3) {
          for (int c = 0; c < 3; ++c) output[i + c] = levels[c][image[i + c]];
        }
        RETURN_IF_ERROR(
            WritePng(directory / "endoscope1/L" / name, {output, ElementType::kUint8, size, 3}));
        if (mask == nullptr) return absl::OkStatus();
        for (size_t i = 0; i < size.pixel_count(); ++i) output[i] = mask[i] == 0 ? 255 : 0;
        return WritePng(directory / "endoscope1/toolL" / name, {output, ElementType::kUint8, size});
      });
}

absl::StatusOr<std::array<ChannelFit, 3>> MatchSequence(LayoutKind kind,
                                                        const SequenceDirectory& sequence,
                                                        const fs::path& directory) {
  ASSIGN_OR_RETURN(const NamedFrames frames, FindFrames(kind, sequence.path, 0));
  if (frames[0].second.masks.empty() &&
      std::ranges::contains(sequence.labels, "tools_present=true"))
    return MakeInputError(sequence.path.string(),
                          ": tools_present is set, but there are no tool masks; add them, or "
                          "exclude it with --select");
  const Size size = frames[0].second.pixels.file->size();
  Arena arena;
  ASSIGN_OR_RETURN(const OverlapInputs geometry,
                   ReadOverlapInputs(sequence.path, kind, size, size, arena));
  ASSIGN_OR_RETURN(const auto fits, FitChannels(kind, sequence.path, geometry));
  RETURN_IF_ERROR(WriteGeometry(geometry, directory));
  RETURN_IF_ERROR(WriteFrames(frames, size, fits, directory));
  return fits;
}

}  // namespace

absl::StatusOr<std::string> MatchColors(const ReferenceSource& source,
                                        const fs::path& output_directory,
                                        const Progress& progress) {
  std::error_code error;
  if (fs::exists(output_directory, error) &&
      !(fs::is_directory(output_directory, error) && fs::is_empty(output_directory, error)))
    return MakeInputError(output_directory.string(), ": expected a new or empty directory");
  ASSIGN_OR_RETURN(const Layout layout,
                   FindLayout(source, [](const std::string& /*name*/) { return true; }));
  if (layout.kind == LayoutKind::kPlain)
    return MakeInputError(source.path(), ": expected one of iMED's layouts, with both endoscopes");
  // A partial output would be a valid reference with fewer frames.
  absl::Cleanup remove_output = [&] {
    for (const fs::directory_entry& entry : fs::directory_iterator(output_directory, error))
      fs::remove_all(entry, error);
  };
  TextTable table{{{"sequence", "channel", "gain", "offset"}}};
  for (size_t i = 0; i < layout.sequences.size(); ++i) {
    const SequenceDirectory& sequence = layout.sequences[i];
    ASSIGN_OR_RETURN(const auto fits,
                     MatchSequence(layout.kind, sequence, output_directory / sequence.name));
    for (int c = 0; c < 3; ++c) {
      table.rows.push_back({sequence.name, std::array{"red", "green", "blue"}[c],
                            MakeNumberCell(std::format("{:.6f}", fits[c].gain)),
                            MakeNumberCell(std::format("{:.4f}", fits[c].offset))});
    }
    if (progress) progress(i + 1, layout.sequences.size());
  }
  RETURN_IF_ERROR(ReplaceFile(output_directory / "colors.csv", AsBytes(table.FormatCsv())));
  std::move(remove_output).Cancel();
  return table.FormatText();
}

}  // namespace endoeval
