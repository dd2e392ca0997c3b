// A set of prediction files: matched with a reference's frames, validated and read.
#pragma once

#include "datasets/file_matcher.h"
#include "datasets/prediction_format.h"

namespace endoeval {

// A server applies tighter limits, and no diagnosis, whose warnings depend on the reference.
enum class ScoringMode { kOffline, kServer };

// Call Match(), then Open(), then Read(). Each reports all the input errors that it can detect. A
// `frame` is an index into frame_indices(). The const methods are thread-safe.
class PredictionFiles {
 public:
  // Uses only names and sizes. `reference` must outlive the result.
  static absl::StatusOr<PredictionFiles> Match(const ReferenceIndex& reference,
                                               const v1::PredictionOptions& options,
                                               const Listing& listing, ScoringMode mode);

  const MetricSet& metric_set() const { return metric_set_; }
  const ReferenceIndex& reference() const { return *reference_; }
  ScoringMode mode() const { return mode_; }
  const std::vector<FrameIndex>& frame_indices() const { return frame_indices_; }
  // The order in which the frames must be read, because stacks may be compressed.
  const std::vector<int>& frame_order() const { return match_.frame_order; }

  // The matched files, as indices into the listing.
  std::vector<int> GetMatchedFileIndices() const { return match_.GetListingIndices(); }

  // Verifies stored files. It is called `part_count` times for a file, each time before one of its
  // frames is read; or once, with a `part_count` of 1, if the file's header is invalid.
  using Verifier = std::function<absl::Status(size_t file, int part_count, Arena& arena)>;
  void set_verifier(Verifier verifier) { verifier_ = std::move(verifier); }

  // Takes the matched files in the order of GetMatchedFileIndices(), and validates their headers.
  absl::Status Open(std::vector<FileRegion> regions);
  // For files that arrive over time: opens some of them, each with its position in
  // GetMatchedFileIndices().
  absl::Status AddFiles(std::vector<std::pair<size_t, FileRegion>> regions);
  // True if the prediction's file is open, or if the prediction is missing.
  bool IsReadable(int frame, int condition) const;

  // The checks of Open() that need no image library, and so can run in the server's own process.
  absl::Status CheckHeaders(const std::vector<FileRegion>& regions) const;

  // Returns null if the prediction is missing.
  const FileRegion* GetRegion(int frame, int condition) const;
  // A tensor is allocated in `arena`. Errors do not name the file.
  absl::StatusOr<PredictionData> Read(int frame, int condition, Arena& arena) const;
  absl::Status Verify(int frame, int condition, Arena& arena) const;
  void Prefetch(int frame) const;
  void CancelReads() const;

  // The reference's pixels, once for each condition.
  size_t CountScoredPixels() const;
  // The threads whose frames fit in the memory budget.
  int ChooseThreadCount() const;
  // Roughly the seconds that one core would spend in the kernels.
  double EstimateKernelSeconds() const;
  // Roughly the seconds that this machine's cores would spend in the kernels, less those that they
  // would spend on copies for a GPU.
  double EstimateGpuSavings() const;

 private:
  PredictionFiles(const ReferenceIndex& reference, MetricSet metric_set, PredictionFormat format,
                  ScoringMode mode);

  const FrameInfo& GetFrameInfo(int frame) const;
  std::span<const Slot> GetSlots(int frame) const;
  absl::Status CheckFileSize(const ListedFile& file, const MatchedFile& matched) const;
  FrameFileOr OpenFile(const FileRegion& region, const MatchedFile& matched) const;
  FrameFileOr OpenOrVerifyFile(size_t file, const FileRegion& region) const;

  const ReferenceIndex* reference_;
  MetricSet metric_set_;
  PredictionFormat format_;
  ScoringMode mode_;
  std::vector<FrameIndex> frame_indices_;
  endoeval::Match match_;
  Verifier verifier_;
  // For each matched file.
  std::vector<std::optional<FileRegion>> regions_;  // Unset until the file is opened.
  std::vector<std::shared_ptr<FrameFile>> files_;   // Null for tables of numbers.
  std::vector<int> slot_counts_;
};

}  // namespace endoeval
