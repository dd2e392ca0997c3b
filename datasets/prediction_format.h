// The files that hold each kind of prediction, and their limits.
#pragma once

#include "datasets/file_match_options.h"
#include "datasets/reference.h"
#include "io/frame_file.h"
#include "scoring/metric_set.h"

namespace endoeval {

// On a server, a prediction has at most this many times the pixels of its reference.
inline constexpr size_t kMaxPixelRatio = 16;

struct PredictionFormat {
  FileMatchOptions match_options;
  std::optional<Content> content;  // Not set for tables of numbers.
  std::string description;         // Of one file, for the manifest.
  // The kernels' time on one core, for one condition. Determines whether a GPU is faster.
  double nanoseconds_per_pixel = 0;
};

// Fails if an option that describes the files is invalid.
absl::StatusOr<PredictionFormat> GetPredictionFormat(const MetricSet& metric_set);

// Returns the maximum size in bytes of the prediction for `frame`.
uint64_t GetMaxFileSize(const MetricSet& metric_set, const SequenceInfo& sequence,
                        const FrameInfo& frame);

}  // namespace endoeval
