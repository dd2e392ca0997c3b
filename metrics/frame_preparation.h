// Validates a caller's data and converts it to what metrics read. Every input error arises here, so
// a Metric has none. Results are allocated in `context`, or refer to the caller's tensors.
#pragma once

#include "metrics/frame.h"
#include "metrics/scoring_options.h"

namespace endoeval {

// The most memory that a thread needs for one pixel: the stored value, its conversion, and scratch.
inline constexpr size_t kMaxBytesPerPixel = 20;

// The further memory that a thread needs for a frame of `size` if `settings` enable LPIPS.
size_t GetLpipsScratchBytes(const v1::Settings& settings, Size size);

absl::StatusOr<PreparedFrame> PrepareReference(FrameKind kind, const ReferenceData& reference,
                                               const ScoringOptions& options,
                                               const ExecutionContext& context);

absl::StatusOr<FramePair> PreparePair(FrameKind kind, const PreparedFrame& reference,
                                      PredictionData prediction, const ScoringOptions& options,
                                      const ExecutionContext& context);

// Returns the size at which a reference depth map or image of `stored_size` is scored.
absl::StatusOr<Size> ComputeScoredSize(Size stored_size, const ScoringOptions& options);

// The check of a depth map's or image's size that PreparePair() makes, for use on file headers.
absl::Status CheckPredictionSize(FrameKind kind, Size size, Size scored_size,
                                 const ScoringOptions& options);

// Fails if the protocol is in mm and the reference frames' `medians` suggest metres.
absl::Status CheckDepthUnit(std::vector<double> medians, const ScoringOptions& options);

}  // namespace endoeval
