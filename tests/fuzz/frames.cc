// Fuzzes the .npy, .npz, PFM, PNG and zip readers, and the conversion of their arrays.
#include "base/zip.h"
#include "io/frame_file.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  if (size == 0) return 0;
  const FileRegion region = MakeInputRegion({data + 1, size - 1});
  if (RequiresCodecToOpen(region)) return 0;
  static const File extraction_file = File::CreateTemporary().value();
  for (const ZipMember& member : ListZip(region, 4).value_or(std::vector<ZipMember>()))
    CheckStatus(ExtractZipMember(member, extraction_file, 0));

  const FrameFileOr file = OpenFrameFile(
      region, {static_cast<Content>(data[0] % 3), (data[0] & 4) != 0, (data[0] & 8) != 0});
  if (!CheckStatus(file.status()) || (*file)->size().pixel_count() > 1 << 16) return 0;
  static Arena arena;
  for (int frame = 0; frame < std::min((*file)->frame_count(), 8); ++frame) {
    const Arena::Scope scope(arena);
    const absl::StatusOr<TensorView> array = (*file)->Read(frame, arena);
    if (!CheckStatus(array.status())) break;
    CheckStatus(ConvertToDepth(*array, 0.5, arena).status());
    CheckStatus(ConvertToImage(*array, arena).status());
    CheckStatus(ConvertToMask(*array, {1}, {}, arena).status());
  }
  return 0;
}
