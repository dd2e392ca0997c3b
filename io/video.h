// Video decoding, streamed from an ffmpeg process.
#pragma once

#include "io/frame_file.h"

namespace endoeval {

// The top half of each frame is the left view, and the bottom half the right.
enum class StereoPart { kLeftInRgb, kBothInGray };

FrameFileOr OpenStereoVideo(const std::filesystem::path& path,
                            StereoPart part = StereoPart::kLeftInRgb);

}  // namespace endoeval
