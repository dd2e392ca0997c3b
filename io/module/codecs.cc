// libendoeval-codecs.so: BMP, EXR, JPEG, TIFF, and the PNG variants that have no fast path.
#include "io/module/decoders.h"

namespace endoeval {
namespace {

void DecodeImage(std::span<const uint8_t> file, const AllocateImage& allocate_image) {
  switch (file.empty() ? 0 : file[0]) {
    case 'B':
      DecodeBmp(file, allocate_image);
      break;
    case 0x76:
      DecodeExr(file, allocate_image);
      break;
    case 0x89:
      DecodePng(file, allocate_image);
      break;
    case 0xFF:
      DecodeJpeg(file, allocate_image);
      break;
    default:
      DecodeTiff(file, allocate_image);
  }
}

}  // namespace

}  // namespace endoeval

const endoeval::CodecModule* EndoevalCodecModule() {
  static constexpr endoeval::CodecModule kModule{endoeval::DecodeImage, endoeval::CompressJpeg};
  return &kModule;
}
