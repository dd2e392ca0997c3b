#include "tests/kernels/model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace endoeval::model {
namespace {

double ComputeMean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double SampleBilinear(const std::vector<double>& values, Size from, Size to, int x, int y) {
  const double u = std::clamp((x + 0.5) * from.width / to.width - 0.5, 0.0, from.width - 1.0);
  const double v = std::clamp((y + 0.5) * from.height / to.height - 0.5, 0.0, from.height - 1.0);
  const auto blend_row = [&](double row) {
    const auto get_value = [&](double column) {
      return values[static_cast<size_t>(row * from.width + column)];
    };
    return std::lerp(get_value(std::floor(u)), get_value(std::ceil(u)), u - std::floor(u));
  };
  return std::lerp(blend_row(std::floor(v)), blend_row(std::ceil(v)), v - std::floor(v));
}

void FitScaleAndShift(std::vector<double>& v, std::vector<double> target,
                      const DepthOptions& options) {
  for (double& value : target) value = options.is_inverse ? 1 / value : value;
  const double mean_v = ComputeMean(v), mean_target = ComputeMean(target);
  double covariance = 0, variance = 0;
  for (size_t i = 0; i < v.size(); ++i) {
    covariance += (v[i] - mean_v) * (target[i] - mean_target);
    variance += (v[i] - mean_v) * (v[i] - mean_v);
  }
  const bool constant = std::equal(v.begin() + 1, v.end(), v.begin());
  for (double& value : v) {
    value = mean_target + (constant ? 0 : covariance / variance * (value - mean_v));
    if (options.is_inverse) value = std::max(value, 1.0 / options.clamp_max);
  }
}

double ComputeSsimAt(const ViewPair& pair, int x, int y, int channel, double epsilon) {
  const Size size = pair.reference.size;
  double total = 0, a = 0, b = 0, aa = 0, bb = 0, ab = 0;
  for (int v = y - 5; v <= y + 5; ++v) {
    for (int u = x - 5; u <= x + 5; ++u) {
      const double weight = std::exp(-((u - x) * (u - x) + (v - y) * (v - y)) / (2 * 1.5 * 1.5));
      total += weight;
      if (u < 0 || v < 0 || u >= size.width || v >= size.height) continue;
      const int sample = 3 * (v * size.width + u) + channel;
      const double p = pair.prediction.data[sample] / 255.0,
                   g = pair.reference.data[sample] / 255.0;
      a += weight * p;
      b += weight * g;
      aa += weight * p * p;
      bb += weight * g * g;
      ab += weight * p * g;
    }
  }
  for (double* moment : {&a, &b, &aa, &bb, &ab}) *moment /= total;
  return (2 * a * b + 1e-4) * (2 * (ab - a * b) + 9e-4) /
         ((a * a + b * b + 1e-4) * (aa - a * a + bb - b * b + 9e-4) + epsilon);
}

// Halves the middle axis of an array of shape (outer, length, inner).
std::vector<uint8_t> HalveAxis(const std::vector<uint8_t>& input, int outer, int length,
                               int inner) {
  std::vector<uint8_t> output;
  for (int o = 0; o < outer; ++o) {
    for (int center = 0; center < length; center += 2) {
      for (int i = 0; i < inner; ++i) {
        double sum = 0, weights = 0;
        for (int k = std::max(0, center - 1); k <= std::min(length - 1, center + 2); ++k) {
          const double weight = 2 - std::abs(k - center - 0.5);
          sum += weight * input[(o * length + k) * inner + i];
          weights += weight;
        }
        output.push_back(static_cast<uint8_t>(std::floor(sum / weights + 0.5)));
      }
    }
  }
  return output;
}

}  // namespace

double ComputeMedian(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

DepthSums ScoreDepth(const Depth& reference, const Depth& prediction, const DepthOptions& options) {
  DepthSums sums;
  std::vector<double> limited, g, p;
  for (const float value : prediction.values) {
    limited.push_back(
        std::isnan(value)
            ? 1e-9
            : std::clamp<double>(value, options.alignment == Alignment::kScaleShift ? -1e9 : 1e-9,
                                 1e9));
    sums.limited_count += static_cast<int>(limited.back() != value);
  }
  for (int i = 0; i < std::ssize(reference.values); ++i) {
    if (reference.values[i] == 0) continue;
    g.push_back(reference.values[i]);
    p.push_back(SampleBilinear(limited, prediction.size, reference.size, i % reference.size.width,
                               i / reference.size.width));
  }
  if (g.empty()) return sums;
  if (options.alignment == Alignment::kScaleShift) FitScaleAndShift(p, g, options);
  for (double& value : p) value = options.is_inverse ? 1 / value : value;
  const double scale =
      options.alignment == Alignment::kMedian ? ComputeMedian(g) / ComputeMedian(p) : 1;
  for (size_t i = 0; i < g.size(); ++i) {
    const double depth = std::clamp<double>(p[i] * scale, options.clamp_min, options.clamp_max);
    sums.terms[kAbsoluteRelative] += std::abs(depth - g[i]) / g[i];
    sums.terms[kSquaredRelative] += std::pow(depth - g[i], 2) / g[i];
    sums.terms[kSquared] += std::pow(depth - g[i], 2);
    sums.terms[kSquaredLog] += std::pow(std::log(depth / g[i]), 2);
    for (int k = 0; k < 3; ++k)
      sums.terms[kBeyond1 + k] +=
          std::max(depth / g[i], g[i] / depth) < std::pow(1.25, k + 1) ? 0 : 1;
  }
  return sums;
}

ViewSums ScoreViews(const ViewPair& pair, const SsimOptions& options) {
  const Size size = pair.reference.size;
  ViewSums sums;
  for (int sample = 0; sample < 3 * size.width * size.height; ++sample) {
    const int x = sample / 3 % size.width, y = sample / 3 / size.width;
    if (pair.mask.data != nullptr && pair.mask.data[sample / 3] == 0) continue;
    sums.squared_error += std::pow(pair.prediction.data[sample] - pair.reference.data[sample], 2);
    if (std::min({x, y, size.width - 1 - x, size.height - 1 - y}) >= options.border)
      sums.ssim += ComputeSsimAt(pair, x, y, sample % 3, options.epsilon);
  }
  return sums;
}

std::vector<uint8_t> HalveImage(const std::vector<uint8_t>& rgb, Size size) {
  return HalveAxis(HalveAxis(rgb, size.height, size.width, 3), 1, size.height, 3 * size.width / 2);
}

}  // namespace endoeval::model
