// A frame as a caller supplies it, and as a Metric receives it.
#pragma once

#include <variant>

#include "kernels/depth.h"
#include "kernels/views.h"
#include "metrics/geometry.h"
#include "metrics/pose_pairing.h"

namespace endoeval {

// What a protocol compares. A whole trajectory is one frame.
enum class FrameKind { kDepth, kImage, kTrajectory, kMatches };

inline bool HasPixels(FrameKind kind) {
  return kind == FrameKind::kDepth || kind == FrameKind::kImage;
}

// A depth map or an image, before the settings' scale, crop and downscale apply.
struct ReferenceImage {
  TensorView pixels;
  // Pixels are scored where `mask` is positive and `exclude_mask` is not. Each has the size and
  // device of `pixels`.
  std::optional<TensorView> mask = {}, exclude_mask = {};
  // As `mask`, but of the scored size. Required for images unless the setting `overlap` is "none".
  std::optional<TensorView> overlap_mask = {};
};

struct ReferenceRig {
  RigFrame rig;
  Size image_size;  // The size to which the intrinsics refer.
};

using ReferenceData = std::variant<ReferenceImage, Trajectory, ReferenceRig>;

// std::monostate is a missing prediction, which needs the option allow_missing.
using PredictionData = std::variant<std::monostate, TensorView, Trajectory, Matches>;

// A reference frame in the form that metrics read and prepared files store. It owns no memory.
struct PreparedFrame {
  // By FrameKind: floats that are 0 where invalid, RGB bytes, Poses, or one RigFrame.
  std::span<const uint8_t> data;
  std::span<const uint8_t> mask;  // Of an image. Empty if every pixel is scored.
  int64_t valid_count = 0;        // Of pixels or poses. If it is 0, the frame is not scored.
  int64_t inner_valid_count = 0;  // The valid pixels of an image that SSIM's border includes.
  double median = 0;              // Of the valid depths.
  Size size;                      // The scored size; for matches, the images' size or 0.
  CacheKey key;
  Device device = Device::kHost;

  template <class T>
  std::span<const T> GetValues() const {
    return {reinterpret_cast<const T*>(data.data()), data.size() / sizeof(T)};
  }

  template <class T>
  void SetValues(std::span<const T> values) {
    data = {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
  }
};

struct PreparedMatches {
  std::vector<PixelPair> stored_pairs;  // As supplied.
  std::vector<PixelPair> pairs;         // In pixels of the reference's images.
  std::optional<Size> image_size;       // Of those images, if it is known.
};

// Diagnosis checks for common input errors, such as inverted depth or BGR order. Its warnings
// depend on the reference, so a server uses kNone. kFull adds checks that score the frame again.
enum class Diagnosis { kNone, kQuick, kFull };

// One prediction and its reference. The accessor for the protocol's FrameKind is the valid one.
struct FramePair {
  PreparedFrame reference;
  std::variant<std::monostate, ImageView<float>, ImageView<uint8_t>, PosePairs, PreparedMatches>
      prediction;
  Diagnosis diagnosis = Diagnosis::kNone;  // kNone for data on a GPU.

  // Only an image can be missing. A missing trajectory has no registered pose.
  bool IsMissing() const { return std::holds_alternative<std::monostate>(prediction); }

  DepthPair GetDepthPair() const;
  // REQUIRES: !IsMissing().
  ViewPair GetViewPair() const;
  const PosePairs& GetPosePairs() const { return std::get<PosePairs>(prediction); }
  const PreparedMatches& GetMatches() const { return std::get<PreparedMatches>(prediction); }
};

inline DepthPair FramePair::GetDepthPair() const {
  return {{{reference.GetValues<float>().data(), reference.size, reference.key, reference.device},
           reference.valid_count,
           reference.median},
          std::get<ImageView<float>>(prediction)};
}

inline ViewPair FramePair::GetViewPair() const {
  const auto make_view = [&](std::span<const uint8_t> bytes) {
    return ImageView<uint8_t>{bytes.empty() ? nullptr : bytes.data(), reference.size, reference.key,
                              reference.device};
  };
  return {make_view(reference.data), std::get<ImageView<uint8_t>>(prediction),
          make_view(reference.mask)};
}

}  // namespace endoeval
