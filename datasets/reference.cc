#include "datasets/reference.h"

#include "absl/strings/escaping.h"
#include "base/checksum.h"
#include "base/sha256.h"
#include "io/lpips_weights.h"

namespace endoeval {

std::vector<FrameIndex> ListFrameIndices(const ReferenceIndex& index) {
  std::vector<FrameIndex> frame_indices;
  for (int sequence = 0; sequence < index.sequences_size(); ++sequence) {
    for (int frame = 0; frame < index.sequences(sequence).frames_size(); ++frame) {
      frame_indices.push_back({sequence, frame});
    }
  }
  return frame_indices;
}

size_t GetMaxPixelCount(const ReferenceIndex& index) {
  size_t max_pixel_count = 0;
  for (const SequenceInfo& sequence : index.sequences()) {
    for (const FrameInfo& frame : sequence.frames())
      max_pixel_count = std::max(max_pixel_count, GetFrameSize(frame).pixel_count());
  }
  return max_pixel_count;
}

// SHA-256 of the pixels themselves would take longer than scoring them.
std::string ComputeFrameHash(const PreparedFrame& frame) {
  return ComputeXxh128(frame.data) + ComputeXxh128(frame.mask);
}

absl::StatusOr<PreparedFrame> Reference::Read(FrameIndex frame_index, Arena& arena) {
  ASSIGN_OR_RETURN(PreparedFrame frame, PrepareFrame(frame_index, arena));
  const SequenceInfo& sequence = index_.sequences(frame_index.sequence);
  frame.size = sequence.image_width() > 0 ? Size{sequence.image_width(), sequence.image_height()}
                                          : GetFrameSize(GetFrameInfo(frame_index));
  if (index_.digest().empty()) {
    FrameInfo& info =
        *index_.mutable_sequences(frame_index.sequence)->mutable_frames(frame_index.frame);
    info.set_valid(frame.valid_count);
    info.set_valid_inner(frame.inner_valid_count);
    info.set_median(frame.median);
    info.set_hash(ComputeFrameHash(frame));
  }
  return frame;
}

absl::StatusOr<std::shared_ptr<const LpipsNetwork>> Reference::GetLpipsNetwork() {
  const std::scoped_lock lock(lpips_mutex_);
  if (lpips_network_ || !index_.settings().has_lpips_network()) return lpips_network_;
  const FileRegion region = GetLpipsRegion();
  absl::StatusOr<std::shared_ptr<const LpipsNetwork>> network = ReadLpipsWeights(region);
  if (network.ok() && (*network)->sha256 == index_.settings().lpips_sha256())
    return lpips_network_ = *network;
  if (index_.lpips_size() > 0 && (network.ok() || IsInputError(network.status())))
    return MakeDataLossError(region.name,
                             ": corrupt file: the LPIPS weights do not match their digest");
  RETURN_IF_ERROR(network.status());
  return MakeInputError(region.name,
                        ": the LPIPS weights have changed; pass --lpips-weights to accept that");
}

absl::Status Reference::Finish() {
  if (!index_.digest().empty()) return absl::OkStatus();
  Sha256 digest;
  bool has_valid_frame = false;
  for (const SequenceInfo& sequence : index_.sequences()) {
    // A single sequence is named after its directory, which may be moved or renamed.
    digest.AddField(index_.sequences_size() > 1 ? sequence.name() : "");
    for (const FrameInfo& frame : sequence.frames()) {
      digest.AddField(
          absl::StrCat(frame.name(), "/", frame.width(), "x", frame.height(), "/", frame.hash()));
      has_valid_frame |= frame.valid() > 0;
    }
  }
  if (!has_valid_frame)
    return MakeInputError("the reference has nothing to score: ", GetEmptyReason());
  RETURN_IF_ERROR(ValidateFrames());
  index_.set_digest(absl::BytesToHexString(digest.Finish()));
  return absl::OkStatus();
}

}  // namespace endoeval
