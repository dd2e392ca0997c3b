#include "authoring/corruptions.h"

#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "io/codecs.h"

namespace endoeval {
namespace {

using cv::Mat;
using cv::RNG;
using SeverityParameters = std::array<double, kSeverityCount>;

constexpr SeverityParameters kNoiseSigmas = {0.08, 0.12, 0.18, 0.26, 0.38};
constexpr SeverityParameters kPhotonCounts = {60, 25, 12, 5, 3};

Mat ConvertToFloat(const Mat& image) {
  Mat float_image;
  image.convertTo(float_image, CV_32F);
  return float_image;
}

Mat BlurImage(const Mat& image, double sigma) {
  const int side = 2 * static_cast<int>(std::lround(4 * sigma)) + 1;
  Mat output;
  cv::GaussianBlur(image, output, {side, side}, sigma, sigma, cv::BORDER_REPLICATE);
  return output;
}

// Illumination and colour.

Mat ApplyBrightness(const Mat& image, int severity_index, RNG& /*random*/) {
  // Scaling all three channels by the same factor preserves hue and saturation.
  const auto value_offset = static_cast<float>(255 * 0.1 * (severity_index + 1));
  Mat output = ConvertToFloat(image);
  for (cv::Vec3f& pixel : std::span(output.ptr<cv::Vec3f>(), output.total())) {
    const float value = std::max({pixel[0], pixel[1], pixel[2]});
    pixel = value > 0 ? pixel * (std::min(value + value_offset, 255.0F) / value)
                      : cv::Vec3f::all(value_offset);
  }
  return output;
}

Mat ApplyContrast(const Mat& image, int severity_index, RNG& /*random*/) {
  const double gain = SeverityParameters{0.4, 0.3, 0.2, 0.1, 0.05}[severity_index];
  return ConvertToFloat(image) * gain + cv::mean(image) * (1 - gain);
}

Mat ApplyColorQuantization(const Mat& image, int severity_index, RNG& /*random*/) {
  return image & cv::Scalar::all(256 - (8 << severity_index));
}

// Noise.

Mat AddGaussianNoise(const Mat& float_image, double sigma, RNG& random) {
  Mat noise(float_image.rows, 3 * float_image.cols, CV_32F);
  random.fill(noise, RNG::NORMAL, 0, 255 * sigma);
  return float_image + noise.reshape(3);
}

// Returns Poisson(photon_count * x) / photon_count with x = get_intensity(value), sampled from a
// quantile table per 8-bit value.
Mat AddShotNoise(const Mat& image, double photon_count,
                 const std::function<double(int)>& get_intensity, RNG& random) {
  constexpr size_t kQuantileCount = 4096;
  std::vector<uint16_t> counts(256 * kQuantileCount);
  for (int value = 0; value < 256; ++value) {
    const double rate = photon_count * get_intensity(value);
    double probability = std::exp(-rate), cumulative_probability = probability;
    uint16_t* row = &counts[value * kQuantileCount];
    for (size_t count = 0, filled_count = 0; filled_count < kQuantileCount;) {
      const size_t quantile_end =
          std::min<size_t>(kQuantileCount, std::lround(cumulative_probability * kQuantileCount));
      std::fill(row + std::exchange(filled_count, quantile_end), row + quantile_end, count);
      probability *= rate / static_cast<double>(++count);
      cumulative_probability += probability;
    }
  }
  Mat output(image.size(), CV_32FC3);
  for (size_t i = 0; i < 3 * image.total(); ++i) {
    const float count = counts[image.data[i] * kQuantileCount + random.next() % kQuantileCount];
    output.ptr<float>()[i] = std::min(255.0F, count * static_cast<float>(255 / photon_count));
  }
  return output;
}

double NormalizeIntensity(int value) { return value / 255.0; }

Mat ApplyGaussianNoise(const Mat& image, int severity_index, RNG& random) {
  return AddGaussianNoise(ConvertToFloat(image), kNoiseSigmas[severity_index], random);
}

Mat ApplyShotNoise(const Mat& image, int severity_index, RNG& random) {
  return AddShotNoise(image, kPhotonCounts[severity_index], NormalizeIntensity, random);
}

Mat ApplyIsoNoise(const Mat& image, int severity_index, RNG& random) {
  return AddGaussianNoise(AddShotNoise(image, 25, NormalizeIntensity, random),
                          0.7 * kNoiseSigmas[severity_index], random);
}

Mat ApplyDark(const Mat& image, int severity_index, RNG& random) {
  double min_value = 0, max_value = 0;
  cv::minMaxLoc(image.reshape(1), &min_value, &max_value);
  const auto get_intensity = [&](int value) {
    return (0.6 - 0.1 * severity_index) *
           std::pow(
               std::clamp((value - min_value) / std::max(1.0, max_value - min_value), 0.0, 1.0), 2);
  };
  return AddGaussianNoise(
      AddShotNoise(image, 10 * kPhotonCounts[severity_index], get_intensity, random),
      0.1 * kNoiseSigmas[severity_index], random);
}

Mat ApplyImpulseNoise(const Mat& image, int severity_index, RNG& random) {
  const auto threshold = static_cast<uint32_t>(
      SeverityParameters{0.03, 0.06, 0.09, 0.17, 0.27}[severity_index] * 0x1p32);
  Mat output = image.clone();
  for (uint8_t& value : std::span(output.data, 3 * output.total())) {
    if (const uint32_t sample = random.next(); sample < threshold)
      value = sample < threshold / 2 ? 0 : 255;
  }
  return output;
}

// Blur.

Mat ApplyGaussianBlur(const Mat& image, int severity_index, RNG& /*random*/) {
  return BlurImage(ConvertToFloat(image), SeverityParameters{1, 2, 3, 4, 6}[severity_index]);
}

Mat ApplyDefocusBlur(const Mat& image, int severity_index, RNG& /*random*/) {
  const int radius = std::array{3, 4, 6, 8, 10}[severity_index];
  const int half_size = std::min(radius + 2, std::max(radius, 8));
  cv::Mat1f disk(2 * half_size + 1, 2 * half_size + 1);
  for (int i = 0; i < disk.rows * disk.cols; ++i)
    disk(i) = std::hypot(i / disk.cols - half_size, i % disk.cols - half_size) <= radius ? 1 : 0;
  disk /= cv::sum(disk)[0];
  const int side = radius == 10 ? 5 : 3;
  cv::GaussianBlur(disk, disk, {side, side}, severity_index == 0 ? 0.1 : 0.5);
  Mat output;
  cv::filter2D(ConvertToFloat(image), output, -1, disk);
  return output;
}

Mat ApplyMotionBlur(const Mat& image, int severity_index, RNG& random) {
  const int length = 2 * std::array{10, 15, 15, 15, 20}[severity_index] + 1;
  const double sigma = SeverityParameters{3, 5, 8, 12, 15}[severity_index];
  const double angle = random.uniform(-1.0, 1.0) * std::numbers::pi / 4;
  Mat padded, sum = Mat::zeros(image.size(), CV_32FC3);
  cv::copyMakeBorder(ConvertToFloat(image), padded, length, length, length, length,
                     cv::BORDER_REPLICATE);
  double weight_sum = 0;
  for (int i = 0; i < length; ++i) {
    const double weight = std::exp(-i * i / (2 * sigma * sigma));
    const cv::Point corner(length + cvRound(i * std::cos(angle)),
                           length + cvRound(i * std::sin(angle)));
    cv::scaleAdd(padded(cv::Rect(corner, image.size())), weight, sum, sum);
    weight_sum += weight;
  }
  return sum / weight_sum;
}

// Scales vertically by `zoom` about the centre row, then transposes. cv::warpAffine would quantize
// positions to 1/32 pixel.
Mat ZoomRows(const Mat& float_image, double zoom) {
  Mat output(float_image.size(), float_image.type());
  const double centre = (float_image.rows - 1) / 2.0;
  for (int y = 0; y < float_image.rows; ++y) {
    const double source_y = centre + (y - centre) / zoom;
    const int upper_row = static_cast<int>(source_y);
    cv::addWeighted(float_image.row(upper_row), upper_row + 1 - source_y,
                    float_image.row(std::min(upper_row + 1, float_image.rows - 1)),
                    source_y - upper_row, 0, output.row(y));
  }
  return output.t();
}

Mat ApplyZoomBlur(const Mat& image, int severity_index, RNG& /*random*/) {
  const int step_count = std::array{11, 15, 10, 12, 10}[severity_index];
  const double step = SeverityParameters{0.01, 0.01, 0.02, 0.02, 0.03}[severity_index];
  const Mat float_image = ConvertToFloat(image);
  Mat sum = 2 * float_image;  // The image plus its zoom by factor 1.
  for (int i = 1; i <= step_count; ++i)
    sum += ZoomRows(ZoomRows(float_image, 1 + i * step), 1 + i * step);
  return sum / (step_count + 2);
}

// Occlusion.

// Diamond-square algorithm with wraparound. REQUIRES: `side` is a power of two.
cv::Mat1f GeneratePlasmaFractal(int side, double decay, RNG& random) {
  cv::Mat1f height_map(side, side, 0.0F);
  const auto get_height = [&](int y, int x) { return height_map(y & (side - 1), x & (side - 1)); };
  float next_amplitude = 1;
  for (int half_step = side / 2; half_step >= 1; half_step /= 2) {
    const float amplitude =
        std::exchange(next_amplitude, next_amplitude / static_cast<float>(decay * decay));
    for (int y = half_step; y < side; y += 2 * half_step) {
      for (int x = half_step; x < side; x += 2 * half_step) {
        height_map(y, x) =
            (get_height(y - half_step, x - half_step) + get_height(y - half_step, x + half_step) +
             get_height(y + half_step, x - half_step) + get_height(y + half_step, x + half_step)) /
                4 +
            random.uniform(-amplitude, amplitude);
      }
    }
    for (int y = 0; y < side; y += half_step) {
      for (int x = y / half_step % 2 == 0 ? half_step : 0; x < side; x += 2 * half_step) {
        height_map(y, x) = (get_height(y - half_step, x) + get_height(y + half_step, x) +
                            get_height(y, x - half_step) + get_height(y, x + half_step)) /
                               4 +
                           random.uniform(-amplitude, amplitude);
      }
    }
  }
  cv::normalize(height_map, height_map, 0, 1, cv::NORM_MINMAX);
  return height_map;
}

Mat ApplySmoke(const Mat& image, int severity_index, RNG& random) {
  const double amount = 255 * SeverityParameters{1.5, 2, 2.5, 2.5, 3}[severity_index];
  const auto side = static_cast<int>(std::bit_ceil<unsigned>(std::max(image.rows, image.cols)));
  Mat smoke;
  cv::cvtColor(GeneratePlasmaFractal(side, SeverityParameters{2, 2, 1.7, 1.5, 1.4}[severity_index],
                                     random)(cv::Rect({}, image.size())),
               smoke, cv::COLOR_GRAY2RGB);
  double max_value = 0;
  cv::minMaxLoc(image.reshape(1), nullptr, &max_value);
  return (ConvertToFloat(image) + amount * smoke) * (max_value / (max_value + amount));
}

Mat ApplySpatter(const Mat& image, int severity_index, RNG& random) {
  Mat noise(image.size(), CV_32F), drops, edges, shading;
  random.fill(noise, RNG::NORMAL, severity_index < 4 ? 0.65 : 0.67, severity_index < 4 ? 0.3 : 0.4);
  cv::threshold(BlurImage(noise, SeverityParameters{4, 3, 2, 1, 1}[severity_index]), noise,
                SeverityParameters{0.69, 0.68, 0.68, 0.65, 0.65}[severity_index], 0,
                cv::THRESH_TOZERO);
  noise.convertTo(drops, CV_8U, 255);
  // A drop's height is the distance to its edge; an emboss kernel shades it diagonally.
  cv::Canny(drops, edges, 50, 150);
  cv::distanceTransform(~edges, shading, cv::DIST_L2, 5);
  cv::blur(cv::min(shading, 20), shading, {3, 3});
  shading.convertTo(shading, CV_8U);
  cv::equalizeHist(shading, shading);
  cv::filter2D(shading, shading, CV_8U, cv::Matx33f(-2, -1, 0, -1, 1, 1, 0, 1, 2));
  cv::blur(shading, shading, {3, 3});
  Mat strength, tint;
  cv::normalize(ConvertToFloat(drops).mul(ConvertToFloat(shading)), strength,
                severity_index < 2 ? 0.6 : 0.5, 0, cv::NORM_INF);
  cv::transform(strength, tint, cv::Matx31f(175, 238, 238));
  return ConvertToFloat(image) + tint;
}

// Digital.

Mat ApplyJpegCompression(const Mat& image, int severity_index, RNG& /*random*/) {
  const Size size{image.cols, image.rows};
  const auto jpeg = EncodeJpeg({image.data, ElementType::kUint8, size, 3},
                               std::array{25, 18, 15, 10, 7}[severity_index]);
  if (!jpeg.ok()) throw std::runtime_error(std::string(jpeg.status().message()));
  thread_local Arena arena;
  const Arena::Scope scope(arena);
  return Mat(image.size(), CV_8UC3,
             const_cast<void*>(DecodeWithCodecs(*jpeg, size, arena).value().data))
      .clone();
}

// Reproduces Pillow's box downsampling and nearest-neighbour upsampling vertically, then
// transposes. Pillow's box includes whole pixels by their centres, whereas OpenCV's weights partial
// pixels.
Mat PixelateRows(const Mat& float_image, double factor) {
  const int row_count = std::max(1, static_cast<int>(float_image.rows * factor));
  const double box_height = static_cast<double>(float_image.rows) / row_count,
               step = static_cast<double>(row_count) / float_image.rows;
  Mat output(float_image.size(), float_image.type());
  // Accumulated as in Pillow, so that ties round identically.
  double position = step / 2;
  for (int y = 0; y < float_image.rows; ++y) {
    const double centre = (std::floor(position) + 0.5) * box_height;
    position += step;
    int first = cvFloor(centre - box_height / 2 + 0.5),
        end = std::min(float_image.rows, cvFloor(centre + box_height / 2 + 0.5));
    if ((first - centre + 0.5) * (1 / box_height) <= -0.5) ++first;
    if ((end - 1 - centre + 0.5) * (1 / box_height) > 0.5) --end;
    cv::reduce(float_image.rowRange(first, end), output.row(y), 0, cv::REDUCE_AVG);
  }
  return output.t();
}

Mat ApplyPixelate(const Mat& image, int severity_index, RNG& /*random*/) {
  const double factor = SeverityParameters{0.6, 0.5, 0.4, 0.3, 0.25}[severity_index];
  return PixelateRows(PixelateRows(ConvertToFloat(image), factor), factor) +
         cv::Scalar::all(1e-3);  // Rounds halves up.
}

constexpr Corruption kCorruptions[] = {
    {kCorruptionNames[0], ApplyBrightness, Scaling::kNone},
    {kCorruptionNames[1], ApplyDark, Scaling::kResample},
    {kCorruptionNames[2], ApplyContrast, Scaling::kNone},
    {kCorruptionNames[3], ApplyDefocusBlur, Scaling::kResample},
    {kCorruptionNames[4], ApplyMotionBlur, Scaling::kResample},
    {kCorruptionNames[5], ApplyZoomBlur, Scaling::kNone},
    {kCorruptionNames[6], ApplyGaussianBlur, Scaling::kResample},
    {kCorruptionNames[7], ApplySmoke, Scaling::kNone},
    {kCorruptionNames[8], ApplySpatter, Scaling::kResidual},
    {kCorruptionNames[9], ApplyGaussianNoise, Scaling::kResidual},
    {kCorruptionNames[10], ApplyImpulseNoise, Scaling::kResidual},
    {kCorruptionNames[11], ApplyShotNoise, Scaling::kResidual},
    {kCorruptionNames[12], ApplyIsoNoise, Scaling::kResidual},
    {kCorruptionNames[13], ApplyJpegCompression, Scaling::kBlocks},
    {kCorruptionNames[14], ApplyPixelate, Scaling::kBlocks},
    {kCorruptionNames[15], ApplyColorQuantization, Scaling::kNone},
};
static_assert(std::size(kCorruptions) == kCorruptionNames.size());

}  // namespace

std::span<const Corruption> ListCorruptions() { return kCorruptions; }

cv::Mat ApplyCorruption(const Corruption& corruption, const cv::Mat& image, int severity,
                        uint64_t seed) {
  RNG random(seed);
  // The nominal size has the image's aspect ratio and the area of 320x256.
  const double scale = std::sqrt(320.0 * 256 / static_cast<double>(image.total()));
  const cv::Size nominal_size(std::max(1, cvRound(image.cols * scale)),
                              std::max(1, cvRound(image.rows * scale)));
  const bool is_resized = corruption.scaling != Scaling::kNone && nominal_size != image.size();
  Mat input = is_resized ? Mat() : image, output;
  if (is_resized)
    cv::resize(image, input, nominal_size, 0, 0, scale < 1 ? cv::INTER_AREA : cv::INTER_LINEAR);
  corruption.apply(input, severity - 1, random).convertTo(output, CV_8U);
  if (!is_resized) return output;
  const int upsampling_method =
      corruption.scaling == Scaling::kResample ? cv::INTER_LINEAR : cv::INTER_NEAREST_EXACT;
  const bool is_residual = corruption.scaling == Scaling::kResidual;
  Mat resized;
  cv::resize(is_residual ? Mat(ConvertToFloat(output) - ConvertToFloat(input)) : output, resized,
             image.size(), 0, 0, scale < 1 ? upsampling_method : cv::INTER_AREA);
  if (is_residual) Mat(resized + ConvertToFloat(image)).convertTo(resized, CV_8U);
  return resized;
}

}  // namespace endoeval
