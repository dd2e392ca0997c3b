// The corruptions of SCARED-C (Wang et al., arXiv:2409.16063). docs/authoring.md lists their
// parameters.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "metrics/corruption_names.h"

namespace cv {
class Mat;
class RNG;
}  // namespace cv

namespace endoeval {

// Corruption parameters are defined for 320x256, the nominal size. Scaling selects how a corruption
// is applied at other sizes.
enum class Scaling {
  kNone,      // The effect is independent of the size.
  kResample,  // Applied at the nominal size; the result is resized bilinearly.
  kBlocks,    // As kResample, with nearest-neighbour upsampling.
  kResidual,  // As kBlocks, but only the residual is resized and added to the image.
};

struct Corruption {
  std::string_view name;
  // Maps 8-bit RGB to unclamped RGB on a scale of 0 to 255, of any element type. `severity_index`
  // is the severity minus 1.
  cv::Mat (*apply)(const cv::Mat& image, int severity_index, cv::RNG& random);
  Scaling scaling;
};

// Returns the corruptions in the order of kCorruptionNames.
std::span<const Corruption> ListCorruptions();

// The output is deterministic for a given `seed`. Thread-safe.
// REQUIRES: `image` is continuous 8-bit RGB, and `severity` is in [1, kSeverityCount].
cv::Mat ApplyCorruption(const Corruption& corruption, const cv::Mat& image, int severity,
                        uint64_t seed);

}  // namespace endoeval
