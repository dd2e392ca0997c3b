#include <tiffio.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "io/module/decoders.h"

namespace endoeval {
namespace {

// Extra read budget for the tags that libtiff reads more than once.
constexpr uint64_t kReadAllowance = uint64_t{1} << 20;

class TiffReader {
 public:
  explicit TiffReader(std::span<const uint8_t> file)
      : file_(file), read_budget_(2 * file.size() + kReadAllowance) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, RecordError, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options, RecordError, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, tmsize_t{1} << 30);
    const auto reject_write = [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; };
    const auto get_size = [](thandle_t self) -> toff_t {
      return static_cast<TiffReader*>(self)->file_.size();
    };
    tiff_.reset(TIFFClientOpenExt(
        "", "rm", this, Read, reject_write, Seek, [](thandle_t) { return 0; }, get_size, nullptr,
        nullptr, options));
    TIFFOpenOptionsFree(options);
    CheckResult(tiff_ != nullptr);
  }

  TIFF* get() const { return tiff_.get(); }

  template <class T>
  T GetField(uint32_t tag, T default_value = 0) const {
    T value = default_value;
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  // Adds `byte_count` to the read budget. Tiles may share data, so each may read its decoded size.
  void IncreaseReadBudget(uint64_t byte_count) { read_budget_ += byte_count; }

  void CheckResult(bool is_success) const {
    if (is_over_budget_) throw std::runtime_error("corrupt TIFF: tags or tiles overlap repeatedly");
    if (!is_success) throw std::runtime_error("cannot decode TIFF: " + error_);
  }

 private:
  static int RecordError(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                         va_list arguments) {
    if (self == nullptr) return 1;
    char text[200];
    std::vsnprintf(text, sizeof text, format, arguments);
    static_cast<TiffReader*>(self)->error_ = text;
    return 1;
  }

  static tmsize_t Read(thandle_t handle, void* output, tmsize_t requested_size) {
    TiffReader& self = *static_cast<TiffReader*>(handle);
    if (self.position_ >= self.file_.size()) return 0;
    const size_t byte_count = std::min<size_t>(requested_size, self.file_.size() - self.position_);
    self.is_over_budget_ |= byte_count > self.read_budget_;
    if (self.is_over_budget_) return 0;
    self.read_budget_ -= byte_count;
    std::memcpy(output, self.file_.data() + self.position_, byte_count);
    self.position_ += byte_count;
    return static_cast<tmsize_t>(byte_count);
  }

  static toff_t Seek(thandle_t handle, toff_t offset, int origin) {
    TiffReader& self = *static_cast<TiffReader*>(handle);
    if (origin == SEEK_CUR) offset += self.position_;
    if (origin == SEEK_END) offset += self.file_.size();
    return self.position_ = offset;
  }

  std::span<const uint8_t> file_;
  uint64_t position_ = 0, read_budget_;
  bool is_over_budget_ = false;
  std::string error_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

// Reads strips or tiles of grey or RGB samples, interleaved or planar.
void ReadSamples(const TiffReader& tiff, const ImageShape& shape, uint8_t* pixels) {
  const bool is_tiled = TIFFIsTiled(tiff.get()) != 0;
  const bool is_planar = tiff.GetField<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const uint64_t block_width = is_tiled ? tiff.GetField<uint32_t>(TIFFTAG_TILEWIDTH) : shape.width;
  const uint64_t block_height = std::min<uint64_t>(
      shape.height, tiff.GetField<uint32_t>(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP));
  const size_t pixel_size = static_cast<size_t>(shape.channels) * shape.sample_size;
  const size_t block_pixel_size = is_planar ? shape.sample_size : pixel_size;
  const uint64_t block_size = is_tiled ? TIFFTileSize64(tiff.get()) : TIFFStripSize64(tiff.get());
  if (block_width == 0 || block_height == 0 ||
      block_size < block_width * block_height * block_pixel_size) {
    throw std::runtime_error("corrupt TIFF: the tile size is inconsistent with the image size");
  }
  std::vector<uint8_t> block(block_size);
  for (int plane = 0; plane < (is_planar ? shape.channels : 1); ++plane) {
    for (uint32_t top = 0; top < shape.height; top += block_height) {
      for (uint32_t left = 0; left < shape.width; left += block_width) {
        const uint64_t row_count = std::min(block_height, shape.height - top);
        const uint64_t column_count = std::min(block_width, shape.width - left);
        const tmsize_t read_size =
            is_tiled ? TIFFReadTile(tiff.get(), block.data(), left, top, 0, plane)
                     : TIFFReadEncodedStrip(tiff.get(), TIFFComputeStrip(tiff.get(), top, plane),
                                            block.data(), -1);
        tiff.CheckResult(read_size >=
                         static_cast<tmsize_t>(row_count * block_width * block_pixel_size));
        for (uint64_t y = 0; y < row_count; ++y) {
          const uint8_t* input = block.data() + y * block_width * block_pixel_size;
          uint8_t* output =
              pixels + ((top + y) * shape.width + left) * pixel_size + plane * block_pixel_size;
          if (block_pixel_size == pixel_size) std::memcpy(output, input, column_count * pixel_size);
          for (uint64_t x = 0; block_pixel_size != pixel_size && x < column_count; ++x) {
            std::memcpy(output + x * pixel_size, input + x * block_pixel_size, block_pixel_size);
          }
        }
      }
    }
  }
}

}  // namespace

void DecodeTiff(std::span<const uint8_t> file, const AllocateImage& allocate_image) {
  TiffReader tiff(file);
  if (TIFFLastDirectory(tiff.get()) == 0) {
    throw std::runtime_error(
        "multi-page TIFF is unsupported; save one TIFF for each frame, or an .npy stack");
  }
  const int bit_depth = tiff.GetField<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int format = tiff.GetField<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const int photometric = tiff.GetField<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  ImageShape shape{tiff.GetField<uint32_t>(TIFFTAG_IMAGEWIDTH),
                   tiff.GetField<uint32_t>(TIFFTAG_IMAGELENGTH),
                   tiff.GetField<uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
                   format == SAMPLEFORMAT_IEEEFP ? 'f' : (format == SAMPLEFORMAT_INT ? 'i' : 'u'),
                   bit_depth / 8};
  shape.is_lossy = tiff.GetField<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG;
  const bool is_byte_aligned =
      bit_depth == 8 || bit_depth == 16 || bit_depth == 32 || bit_depth == 64;
  if (format > SAMPLEFORMAT_VOID || shape.channels > 4 || shape.channels < 1 ||
      (!is_byte_aligned && bit_depth > 8) || (shape.sample_type == 'f' && bit_depth < 16)) {
    throw std::runtime_error("unsupported pixel format: " + std::to_string(shape.channels) +
                             " samples of " + std::to_string(bit_depth) + " bits, SampleFormat " +
                             std::to_string(format));
  }
  if (TIFFIsTiled(tiff.get()) != 0) {
    CheckTileSize(shape, shape.channels * std::max(shape.sample_size, 1),
                  tiff.GetField<uint32_t>(TIFFTAG_TILEWIDTH),
                  tiff.GetField<uint32_t>(TIFFTAG_TILELENGTH));
    if (tiff.GetField<uint32_t>(TIFFTAG_TILEDEPTH) > 1)
      throw std::runtime_error("volumetric TIFF is unsupported; save one TIFF for each frame");
  }
  tiff.IncreaseReadBudget(shape.width * shape.height * shape.channels *
                          std::max(shape.sample_size, 1));
  if (is_byte_aligned &&
      (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_RGB)) {
    if (void* pixels = allocate_image(shape))
      ReadSamples(tiff, shape, static_cast<uint8_t*>(pixels));
    return;
  }
  // libtiff converts palettes, 1-bit masks, YCbCr and other formats to 8-bit RGBA.
  if (bit_depth > 8)
    throw std::runtime_error("unsupported photometric interpretation; save it as grey or RGB");
  shape = {shape.width, shape.height, 4, 'u', 1, shape.is_lossy};
  if (void* pixels = allocate_image(shape)) {
    tiff.CheckResult(TIFFReadRGBAImageOriented(
                         tiff.get(), shape.width, shape.height, static_cast<uint32_t*>(pixels),
                         tiff.GetField<uint16_t>(TIFFTAG_ORIENTATION), /*stop on error=*/1) != 0);
  }
}

}  // namespace endoeval
