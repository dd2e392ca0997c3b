#include "datasets/prediction_files.h"

#include "base/parallel.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "datasets/frame_set.h"
#include "io/matches.h"
#include "io/trajectory.h"
#include "metrics/frame_preparation.h"

namespace endoeval {
namespace {

constexpr uint64_t kMaxHeaderSize = uint64_t{1} << 20;

// To copy one pixel into pinned memory: four bytes, at 10 GB/s.
constexpr double kCopyNanosecondsPerPixel = 0.4;

}  // namespace

PredictionFiles::PredictionFiles(const ReferenceIndex& reference, MetricSet metric_set,
                                 PredictionFormat format, ScoringMode mode)
    : reference_(&reference),
      metric_set_(std::move(metric_set)),
      format_(std::move(format)),
      mode_(mode),
      frame_indices_(ListFrameIndices(reference)) {}

absl::StatusOr<PredictionFiles> PredictionFiles::Match(const ReferenceIndex& reference,
                                                       const v1::PredictionOptions& options,
                                                       const Listing& listing, ScoringMode mode) {
  ASSIGN_OR_RETURN(MetricSet metric_set, CreateMetricSet(reference, options));
  ASSIGN_OR_RETURN(PredictionFormat format, GetPredictionFormat(metric_set));
  PredictionFiles files(reference, std::move(metric_set), std::move(format), mode);
  ASSIGN_OR_RETURN(files.match_, MatchFiles(listing, reference, files.format_.match_options));
  files.regions_.resize(files.match_.files.size());
  files.files_.resize(files.match_.files.size());
  files.slot_counts_.resize(files.match_.files.size());
  for (const Slot& slot : files.match_.slots) {
    if (slot.file >= 0) ++files.slot_counts_[slot.file];
  }
  // Offline, a file is read only as far as its header allows; but an archive's is unpacked first.
  if (mode == ScoringMode::kOffline && files.format_.content && listing.origin != Origin::kArchive)
    return files;
  std::vector<std::string> errors;
  for (const MatchedFile& matched : files.match_.files) {
    const absl::Status status = files.CheckFileSize(listing.files[matched.listing_index], matched);
    if (!status.ok()) errors.emplace_back(status.message());
  }
  RETURN_IF_ERROR(CombineErrors(errors));
  return files;
}

const FrameInfo& PredictionFiles::GetFrameInfo(int frame) const {
  return reference_->sequences(frame_indices_[frame].sequence).frames(frame_indices_[frame].frame);
}

std::span<const Slot> PredictionFiles::GetSlots(int frame) const {
  const size_t condition_count = metric_set_.conditions().size();
  return std::span(match_.slots).subspan(frame * condition_count, condition_count);
}

absl::Status PredictionFiles::CheckFileSize(const ListedFile& file,
                                            const MatchedFile& matched) const {
  uint64_t max_size = kMaxHeaderSize;
  for (int i = 0; i < std::max(1, matched.stack_frame_count); ++i) {
    const int frame = match_.frame_order[matched.first_position + i];
    max_size += GetMaxFileSize(metric_set_, reference_->sequences(frame_indices_[frame].sequence),
                               GetFrameInfo(frame));
  }
  if (file.size == 0 && format_.content) return MakeInputError(file.name, ": empty file");
  if (file.size <= max_size) return absl::OkStatus();
  const Size frame_size = GetFrameSize(GetFrameInfo(match_.frame_order[matched.first_position]));
  return MakeInputError(file.name, ": file size ", FormatByteCount(file.size),
                        " exceeds the maximum of ", FormatByteCount(max_size),
                        format_.content ? " for a reference of " + FormatSize(frame_size) : "");
}

FrameFileOr PredictionFiles::OpenFile(const FileRegion& region, const MatchedFile& matched) const {
  ASSIGN_OR_RETURN(auto file, OpenMatchedFile(region, matched, *format_.content));
  for (int i = 0; i < file->frame_count(); ++i) {
    const Size scored_size =
        GetFrameSize(GetFrameInfo(match_.frame_order[matched.first_position + i]));
    RETURN_IF_ERROR(
        AnnotateStatus(region.name, CheckPredictionSize(metric_set_.frame_kind(), file->size(),
                                                        scored_size, metric_set_.options())));
    if (mode_ == ScoringMode::kServer &&
        file->size().pixel_count() > kMaxPixelRatio * scored_size.pixel_count()) {
      return MakeInputError(
          region.name, ": size ", FormatSize(file->size()), " exceeds the maximum of ",
          kMaxPixelRatio, " times the pixels of the reference, which is ", FormatSize(scored_size));
    }
  }
  return file;
}

// A header that was damaged in storage must not be reported as the submitter's error.
FrameFileOr PredictionFiles::OpenOrVerifyFile(size_t file, const FileRegion& region) const {
  FrameFileOr opened = OpenFile(region, match_.files[file]);
  if (Arena arena; verifier_ && IsInputError(opened.status()))
    RETURN_IF_ERROR(verifier_(file, 1, arena));
  return opened;
}

absl::Status PredictionFiles::Open(std::vector<FileRegion> regions) {
  std::vector<std::pair<size_t, FileRegion>> indexed_regions;
  indexed_regions.reserve(regions.size());
  for (FileRegion& region : regions)
    indexed_regions.emplace_back(indexed_regions.size(), std::move(region));
  return AddFiles(std::move(indexed_regions));
}

absl::Status PredictionFiles::AddFiles(std::vector<std::pair<size_t, FileRegion>> regions) {
  return ValidateInParallel(regions.size(), [&](size_t i) -> absl::Status {
    auto& [file, region] = regions[i];
    if (format_.content) {
      ASSIGN_OR_RETURN(files_[file], OpenOrVerifyFile(file, region));
    }
    regions_[file] = std::move(region);
    return absl::OkStatus();
  });
}

bool PredictionFiles::IsReadable(int frame, int condition) const {
  const Slot& slot = GetSlots(frame)[condition];
  return slot.file < 0 || regions_[slot.file].has_value();
}

absl::Status PredictionFiles::CheckHeaders(const std::vector<FileRegion>& regions) const {
  return ValidateInParallel(format_.content ? regions.size() : 0, [&](size_t i) {
    return RequiresCodecToOpen(regions[i]) ? absl::OkStatus()
                                           : OpenOrVerifyFile(i, regions[i]).status();
  });
}

const FileRegion* PredictionFiles::GetRegion(int frame, int condition) const {
  const Slot& slot = GetSlots(frame)[condition];
  return slot.file >= 0 ? &*regions_[slot.file] : nullptr;
}

absl::StatusOr<PredictionData> PredictionFiles::Read(int frame, int condition, Arena& arena) const {
  const Slot& slot = GetSlots(frame)[condition];
  if (slot.file < 0) return PredictionData();
  if (format_.content) return files_[slot.file]->Read(slot.index, arena);
  if (metric_set_.frame_kind() == FrameKind::kMatches) return ReadMatches(*regions_[slot.file]);
  const v1::PredictionOptions& options = metric_set_.options().prediction;
  ASSIGN_OR_RETURN(const TrajectoryOptions trajectory_options,
                   ParseTrajectoryOptions(options.pose_convention(), options.quaternion_order(),
                                          /*is_reference=*/false));
  return ReadTrajectory(*regions_[slot.file], trajectory_options);
}

absl::Status PredictionFiles::Verify(int frame, int condition, Arena& arena) const {
  const Slot& slot = GetSlots(frame)[condition];
  return verifier_ && slot.file >= 0 ? verifier_(slot.file, slot_counts_[slot.file], arena)
                                     : absl::OkStatus();
}

void PredictionFiles::Prefetch(int frame) const {
  for (const Slot& slot : GetSlots(frame)) {
    if (slot.file >= 0 && slot.index == 0 && regions_[slot.file])
      PrefetchRegion(*regions_[slot.file]);
  }
}

void PredictionFiles::CancelReads() const {
  for (const auto& file : files_) {
    if (file) file->CancelReads();
  }
}

size_t PredictionFiles::CountScoredPixels() const {
  size_t pixel_count = 0;
  for (int frame = 0; frame < std::ssize(frame_indices_); ++frame)
    pixel_count += GetFrameSize(GetFrameInfo(frame)).pixel_count();
  return pixel_count * metric_set_.conditions().size();
}

int PredictionFiles::ChooseThreadCount() const {
  size_t max_pixel_count = 0;
  for (const auto& file : files_)
    max_pixel_count = std::max(max_pixel_count, file ? file->size().pixel_count() : 0);
  size_t lpips_bytes = 0;
  for (int frame = 0; frame < std::ssize(frame_indices_); ++frame)
    lpips_bytes = std::max(lpips_bytes, GetLpipsScratchBytes(reference_->settings(),
                                                             GetFrameSize(GetFrameInfo(frame))));
  return ComputeThreadCount((max_pixel_count + GetMaxPixelCount(*reference_)) * kMaxBytesPerPixel +
                            lpips_bytes);
}

double PredictionFiles::EstimateKernelSeconds() const {
  return static_cast<double>(CountScoredPixels()) * format_.nanoseconds_per_pixel * 1e-9;
}

double PredictionFiles::EstimateGpuSavings() const {
  size_t copied_pixel_count = 0;
  for (const auto& file : files_)
    copied_pixel_count += file ? file->size().pixel_count() * file->frame_count() : 0;
  const double copy_seconds =
      static_cast<double>(copied_pixel_count) * kCopyNanosecondsPerPixel * 1e-9;
  return (EstimateKernelSeconds() - copy_seconds) / ChooseThreadCount();
}

}  // namespace endoeval
