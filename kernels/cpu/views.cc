// A tile of the image is split into vertical strips, one for each SIMD lane. Neighbouring pixels
// then lie in neighbouring vectors, not neighbouring lanes, and the blur is the same along rows and
// down columns: load twenty aligned vectors, and get ten results from registers.
#include "kernels/cpu/views.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/views.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace endoeval::cpu::HWY_NAMESPACE {
namespace {

constexpr int kChannelCount = 3;
constexpr int kRunLength = kSsimTapCount - 1;  // Results from one set of loads.
constexpr int kMaxStripWidth = 2 * kRunLength;

// One image row as strips: sample i of every strip is one vector.
class StripRow {
 public:
  // Strip n takes `count` bytes from row[start + n * step] on. Bytes outside the row are 0.
  void LoadStrips(const uint8_t* row, int row_size, int start, int step, int count) {
    const int span = (kLanes - 1) * step + count + kByteLanes;
    const uint8_t* line = line_;
    if (start >= 0 && start + span <= row_size) {
      line = row + start;
    } else {
      const int padding = std::max(0, -start);
      std::memset(line_, 0, span);
      std::memcpy(line_ + padding, row + start + padding,
                  std::min(span, row_size - start) - padding);
    }
    // A tile's rows are too short and too far apart for the hardware prefetcher.
    for (int i = 0; i < span; i += 64)
      __builtin_prefetch(row + start + 2 * ptrdiff_t{row_size} + i, 0, 2);
    for (ptrdiff_t i = 0; i < count; i += kByteLanes) {
      ByteVector strips[kLanes];
#pragma GCC unroll 16
      for (ptrdiff_t n = 0; n < kLanes; ++n) strips[n] = LoadU(kByte, line + n * step + i);
      TransposeBytes<kLanes>(strips);
#pragma GCC unroll 16
      for (ptrdiff_t n = 0; n < kLanes; ++n)
        Store(strips[n], kByte, samples_ + kLanes * i + n * kByteLanes);
    }
  }

  HWY_INLINE Floats LoadVector(size_t i) const {
    const size_t chunk = i / kByteLanes, block = i % kByteLanes / 16, position = i % 16 * kLanes;
    const uint8_t* bytes =
        samples_ + (chunk * kLanes + position / 16) * kByteLanes + block * 16 + position % 16;
    return ConvertTo(
        kFloat, PromoteTo(RebindToSigned<FloatTag>(), Load(Rebind<uint8_t, FloatTag>(), bytes)));
  }

 private:
  static constexpr size_t kMaxSampleCount =
      kChannelCount * (kMaxStripWidth + kRunLength) + kByteLanes;
  HWY_ALIGN uint8_t samples_[kLanes * kMaxSampleCount];
  uint8_t line_[kLanes * kMaxSampleCount];
};

// Ten rows, blurred along the row.
struct Band {
  Floats moments[kChannelCount][kMaxStripWidth][kSsimMomentCount][kRunLength];
  Floats mask[kRunLength][kMaxStripWidth];
};

// Scores the columns from `left` on, kStripWidth for each lane.
template <int kStripWidth>
class Tile {
 public:
  Tile(const ViewPair& pair, const SsimOptions& options, int left)
      : pair_(pair), options_(options), size_(pair.reference.size), left_(left) {}

  HWY_NOINLINE void AddSums(Band* bands, ViewSums& sums) {
    for (int top = -kRunLength, band_index = 0; top < size_.height;
         top += kRunLength, band_index ^= 1) {
      for (int row = 0; row < kRunLength; ++row)
        BlurRow(top + kSsimRadius + row, bands[band_index], row);
      if (top >= 0) SumSsim(bands[band_index ^ 1], bands[band_index], top);
    }
    sums.squared_error += squared_error_.GetTotal();
    sums.ssim += ssim_.GetTotal();
  }

 private:
  // 1 in the lanes whose column `i` lies at least `border` pixels inside the image.
  HWY_INLINE Floats MakeInsideMask(int i, int border) const {
    const Floats x = MulAdd(Iota(kFloat, 0), Set(kFloat, kStripWidth),
                            Set(kFloat, static_cast<float>(left_ + i)));
    return IfThenElseZero(And(x >= Set(kFloat, static_cast<float>(border)),
                              x < Set(kFloat, static_cast<float>(size_.width - border))),
                          Set(kFloat, 1.0F));
  }

  HWY_INLINE void ReadMask(int y, Floats* mask) {
    if (pair_.mask.data == nullptr) {
      for (int i = 0; i < kStripWidth; ++i) mask[i] = MakeInsideMask(i, 0);
      return;
    }
    prediction_row_.LoadStrips(pair_.mask.data + static_cast<size_t>(y) * size_.width, size_.width,
                               left_, kStripWidth, kStripWidth);
    for (int i = 0; i < kStripWidth; ++i) mask[i] = prediction_row_.LoadVector(i);
  }

  HWY_NOINLINE void BlurRow(int y, Band& band, int row) {
    if (y < 0 || y >= size_.height) {
      for (auto& channel : band.moments) {
        for (int i = 0; i < kStripWidth; ++i) {
          for (auto& moment : channel[i]) moment[row] = Zero(kFloat);
        }
      }
      return;
    }
    ReadMask(y, band.mask[row]);
    const int row_size = kChannelCount * size_.width;
    const auto load_strips = [&](StripRow& strips, const uint8_t* image) HWY_ATTR {
      strips.LoadStrips(image + static_cast<size_t>(y) * row_size, row_size,
                        kChannelCount * (left_ - kSsimRadius), kChannelCount * kStripWidth,
                        kChannelCount * (kStripWidth + kRunLength));
    };
    load_strips(prediction_row_, pair_.prediction.data);
    load_strips(reference_row_, pair_.reference.data);

    // Integers below 2^24 throughout, so the squared error is exact.
    Floats squared_error = Zero(kFloat);
#pragma GCC unroll 3
    for (int channel = 0; channel < kChannelCount; ++channel) {
      Floats line[kSsimMomentCount][kStripWidth + kRunLength];
#pragma GCC unroll 50
      for (int i = 0; i < kStripWidth + kRunLength; ++i) {
        const Floats a = prediction_row_.LoadVector(kChannelCount * i + channel),
                     b = reference_row_.LoadVector(kChannelCount * i + channel);
        const Floats s = a + b, t = a - b;
        line[kMeanS][i] = s;
        line[kMeanT][i] = t;
        line[kSquareS][i] = s * s;
        line[kSquareT][i] = t * t;
      }
      Floats channel_error = Zero(kFloat);
      for (int i = 0; i < kStripWidth; ++i) {
        channel_error = MulAdd(line[kSquareT][kSsimRadius + i], band.mask[row][i], channel_error);
      }
      squared_error = squared_error + channel_error;
#pragma GCC unroll 1
      for (int moment = 0; moment < kSsimMomentCount; ++moment) {
#pragma GCC unroll 40
        for (int i = 0; i < kStripWidth; ++i) {
          band.moments[channel][i][moment][row] = BlurTaps(kFloat, line[moment] + i);
        }
      }
    }
    squared_error_.Add(squared_error);
  }

  // Rows `top` to `top` + 9, which lie in the middle of the two bands.
  HWY_NOINLINE void SumSsim(const Band& upper, const Band& lower, int top) {
    const int first_row = std::max(0, options_.border - top);
    const int end_row = std::min(kRunLength, size_.height - options_.border - top);
    const Floats* masks[kRunLength];
    for (int row = 0; row < kRunLength; ++row) {
      masks[row] =
          row < kSsimRadius ? upper.mask[row + kSsimRadius] : lower.mask[row - kSsimRadius];
    }
    const float epsilon = options_.epsilon;
    for (int channel = 0; channel < kChannelCount; ++channel) {
      for (int i = 0; i < kStripWidth; ++i) {
        Floats blurred[kSsimMomentCount][kRunLength];
#pragma GCC unroll 1
        for (int moment = 0; moment < kSsimMomentCount; ++moment) {
          Floats column[2 * kRunLength];
#pragma GCC unroll 10
          for (int row = 0; row < kRunLength; ++row) {
            column[row] = upper.moments[channel][i][moment][row];
            column[kRunLength + row] = lower.moments[channel][i][moment][row];
          }
#pragma GCC unroll 10
          for (int row = 0; row < kRunLength; ++row)
            blurred[moment][row] = BlurTaps(kFloat, column + row);
        }
        Floats sum = Zero(kFloat);
        for (int row = first_row; row < end_row; ++row) {
          const Floats ssim = ComputeSsim(kFloat, blurred[kMeanS][row], blurred[kMeanT][row],
                                          blurred[kSquareS][row], blurred[kSquareT][row], epsilon);
          sum = MulAdd(ssim, masks[row][i], sum);
        }
        ssim_.Add(sum * MakeInsideMask(i, options_.border));
      }
    }
  }

  const ViewPair& pair_;
  const SsimOptions& options_;
  Size size_;
  int left_;
  DoubleSum squared_error_, ssim_;
  StripRow prediction_row_, reference_row_;
};

}  // namespace

int64_t CountMaskedPixels(const ImageView<uint8_t>& mask, const Rectangle& region) {
  int64_t count = 0;
  for (int y = region.top; y < region.top + region.size.height; ++y) {
    const uint8_t* row = mask.data + static_cast<size_t>(y) * mask.size.width + region.left;
    count += std::accumulate(row, row + region.size.width, 0);
  }
  return count;
}

ViewSums ScoreViews(const ViewPair& pair, const SsimOptions& options, Arena& arena,
                    int thread_count) {
  constexpr int kTileWidth = kLanes * kMaxStripWidth;
  const Arena::Scope scope(arena);
  auto* bands = arena.AllocateArray<Band>(size_t{2} * thread_count);
  const int width = pair.reference.size.width;
  std::vector<ViewSums> tile_sums((width + kTileWidth - 1) / kTileWidth);
  RunInParallel(tile_sums.size(), thread_count, [&](size_t tile, int thread_index) HWY_ATTR {
    const int left = static_cast<int>(tile) * kTileWidth;
    Band* thread_bands = bands + ptrdiff_t{2} * thread_index;
    if (width - left > kLanes * kRunLength) {
      Tile<kMaxStripWidth>(pair, options, left).AddSums(thread_bands, tile_sums[tile]);
    } else {
      Tile<kRunLength>(pair, options, left).AddSums(thread_bands, tile_sums[tile]);
    }
  });
  ViewSums sums;
  for (const ViewSums& tile : tile_sums)
    sums = {sums.squared_error + tile.squared_error, sums.ssim + tile.ssim};
  return sums;
}

}  // namespace endoeval::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace endoeval::cpu {

int64_t CountMaskedPixels(const ImageView<uint8_t>& mask, const Rectangle& region) {
  return ENDOEVAL_DISPATCH(CountMaskedPixels)(mask, region);
}

ViewSums ScoreViews(const ViewPair& pair, const SsimOptions& options, Arena& arena,
                    int thread_count) {
  return ENDOEVAL_DISPATCH(ScoreViews)(pair, options, arena, thread_count);
}

}  // namespace endoeval::cpu
#endif
