// Pictures of one frame. They hold the reference's pixels, so no server creates one.
#pragma once

#include <string>

#include "metrics/frame.h"

namespace endoeval {

struct Panel {
  std::string title;
  std::string image_url;  // A data URL; empty if the panel is absent.
  // For colour-mapped values: the data URL of the colour scale, and the values at its ends.
  std::string scale_url = {};
  float low = 0, high = 0;
};

absl::StatusOr<Panel> DrawImage(const std::string& title, const ImageView<uint8_t>& rgb);

// REQUIRES for both: `pair` is a depth map or an image as `kind` says, and is not missing.
absl::StatusOr<Panel> DrawReference(FrameKind kind, const FramePair& pair);
// Returns the prediction and its error. Their titles start with `title_prefix`.
absl::StatusOr<std::array<Panel, 2>> DrawPrediction(FrameKind kind, const FramePair& pair,
                                                    const DepthOptions& options,
                                                    const std::string& title_prefix, Arena& arena);

}  // namespace endoeval
