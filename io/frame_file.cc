#include "io/frame_file.h"

#include "absl/strings/match.h"
#include "io/codecs.h"
#include "io/npy.h"
#include "io/pfm.h"
#include "io/png.h"

namespace endoeval {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view magic;
  FrameFileOr (*open)(const FileRegion&, const DecodeOptions&);
};

constexpr Format kFormats[] = {
    {"\x93NUMPY", OpenNpy},
    {"PK", OpenNpz},
    {"\x89PNG\r\n\x1A\n", OpenPng},
    {"Pf", OpenPfm},
    {"PF", OpenPfm},
    {"\xFF\xD8\xFF", OpenWithCodecs},
    {"BM", OpenWithCodecs},
    {"II*\0"sv, OpenWithCodecs},
    {"MM\0*"sv, OpenWithCodecs},
    {"II+\0"sv, OpenWithCodecs},
    {"MM\0+"sv, OpenWithCodecs},
    {"\x76\x2F\x31\x01", OpenWithCodecs},
};

absl::StatusOr<const Format*> DetectFormat(const FileRegion& region) {
  if (region.size == 0) return MakeInputError("file is empty");
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(region));
  uint8_t buffer[24];
  const std::span prefix(buffer, std::min<uint64_t>(sizeof buffer, region.size));
  RETURN_IF_ERROR(reader.Read(0, prefix));
  const absl::string_view signature = AsText(prefix);
  for (const Format& format : kFormats) {
    if (absl::StartsWith(signature, {format.magic.data(), format.magic.size()})) return &format;
  }
  if (signature[0] == '\x80') {
    return MakeInputError("Python pickle files are unsafe to load; save the array with numpy.save");
  }
  if (absl::StartsWith(signature, "version https://git-lfs")) {
    return MakeInputError("expected file contents, got a Git LFS pointer; run git lfs pull");
  }
  return MakeInputError("unsupported format: the file signature is not recognised");
}

class DecodedFile final : public FrameFile {
 public:
  DecodedFile(Size size, bool is_lossy) : FrameFile(1, size, is_lossy) {}
  absl::Status DecodeFirstFrame(FrameFile& file) {
    ASSIGN_OR_RETURN(array_, file.Read(0, arena_));
    return absl::OkStatus();
  }
  absl::StatusOr<TensorView> Read(int /*frame*/, Arena& /*arena*/) override { return array_; }

 private:
  Arena arena_;
  TensorView array_;
};

}  // namespace

const std::vector<std::string>& GetExtensions(Content content) {
  static const std::vector<std::string> depth_extensions = {".npy",  ".npz", ".png", ".tif",
                                                            ".tiff", ".pfm", ".exr"};
  static const std::vector<std::string> image_extensions = {".png", ".jpg",  ".jpeg", ".bmp",
                                                            ".tif", ".tiff", ".npy",  ".npz"};
  return content == Content::kDepth ? depth_extensions : image_extensions;
}

FrameFileOr OpenFrameFile(const FileRegion& region, const DecodeOptions& options) {
  ASSIGN_OR_RETURN(const Format* format, DetectFormat(region));
  return format->open(region, options);
}

bool RequiresCodecToOpen(const FileRegion& region) {
  const absl::StatusOr<const Format*> format = DetectFormat(region);
  return format.ok() && (*format)->open == OpenWithCodecs;
}

absl::StatusOr<Size> ValidateSize(uint64_t width, uint64_t height) {
  if (width == 0 || height == 0)
    return MakeInputError("size ", width, "x", height, " has no pixels");
  if (width > kMaxSideLength || height > kMaxSideLength || width * height > kMaxPixelCount) {
    return MakeInputError("size ", width, "x", height, " exceeds the maximum of ",
                          kMaxPixelCount >> 20, " Mpixel and ", kMaxSideLength, " pixels per side");
  }
  return Size{static_cast<int>(width), static_cast<int>(height)};
}

FrameFileOr DecodeOnce(FrameFile& file) {
  auto decoded = std::make_shared<DecodedFile>(file.size(), file.is_lossy());
  RETURN_IF_ERROR(decoded->DecodeFirstFrame(file));
  return decoded;
}

}  // namespace endoeval
