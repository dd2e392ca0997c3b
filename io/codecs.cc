#include "io/codecs.h"

#include <dlfcn.h>

#include <bit>

#include "io/module/module.h"

namespace endoeval {
namespace {

using ModuleOr = absl::StatusOr<const CodecModule*>;

// dlopen() searches the program's run path: its own directory in a build tree, and lib/endoeval in
// an installation.
ModuleOr LoadModule() {
  void* library = dlopen("libendoeval-codecs.so", RTLD_LAZY | RTLD_LOCAL);
  void* entry_point = library != nullptr ? dlsym(library, "EndoevalCodecModule") : nullptr;
  if (entry_point == nullptr) return MakeInternalError("cannot load the image codecs: ", dlerror());
  return reinterpret_cast<decltype(&EndoevalCodecModule)>(entry_point)();
}

ModuleOr GetCodecModule() {
  static const auto* const module = new ModuleOr(LoadModule());
  return *module;
}

absl::Status DecodeImage(Bytes file, const AllocateImage& allocate_image) {
  ASSIGN_OR_RETURN(const CodecModule* module, GetCodecModule());
  try {
    module->decode(file, allocate_image);
  } catch (const std::runtime_error& error) {
    return MakeInputError(error.what());
  }
  return absl::OkStatus();
}

ElementType GetElementType(const ImageShape& shape) {
  const int log2_size = std::countr_zero(static_cast<unsigned>(shape.sample_size));
  if (shape.sample_type == 'f')
    return static_cast<ElementType>(static_cast<int>(ElementType::kFloat16) + log2_size - 1);
  return static_cast<ElementType>(2 * log2_size + (shape.sample_type == 'i' ? 1 : 0));
}

class CodecFile final : public FrameFile {
 public:
  CodecFile(FileRegion region, Size size, bool is_lossy)
      : FrameFile(1, size, is_lossy), region_(std::move(region)) {}

  absl::StatusOr<TensorView> Read(int /*frame*/, Arena& arena) override {
    ASSIGN_OR_RETURN(const Bytes file, ViewRegion(region_, arena));
    return DecodeWithCodecs(file, size(), arena);
  }

 private:
  FileRegion region_;
};

}  // namespace

FrameFileOr OpenWithCodecs(const FileRegion& region, const DecodeOptions& options) {
  thread_local Arena arena;
  const Arena::Scope scope(arena);
  ASSIGN_OR_RETURN(const Bytes file, ViewRegion(region, arena));
  ImageShape shape;
  RETURN_IF_ERROR(DecodeImage(file, [&](const ImageShape& header_shape) {
    shape = header_shape;
    return nullptr;
  }));
  if (shape.is_lossy && options.content == Content::kDepth) {
    return MakeInputError("JPEG cannot store depth; save .npy or a 16-bit grey PNG");
  }
  ASSIGN_OR_RETURN(const Size size, ValidateSize(shape.width, shape.height));
  return std::make_shared<CodecFile>(region, size, shape.is_lossy);
}

absl::StatusOr<TensorView> DecodeWithCodecs(Bytes file, Size size, Arena& arena) {
  TensorView array;
  RETURN_IF_ERROR(DecodeImage(file, [&](const ImageShape& shape) -> void* {
    if (std::cmp_not_equal(shape.width, size.width) ||
        std::cmp_not_equal(shape.height, size.height)) {
      return nullptr;
    }
    array = {nullptr, GetElementType(shape), size, shape.channels};
    void* pixels = arena.AllocateArray<uint8_t>(array.bytes());
    array.data = pixels;
    return pixels;
  }));
  if (array.data == nullptr) return MakeInputError("file changed after its header was read");
  return array;
}

absl::StatusOr<std::vector<uint8_t>> EncodeJpeg(const TensorView& array, int quality) {
  ASSIGN_OR_RETURN(const CodecModule* module, AnnotateStatus("JPEG encoding", GetCodecModule()));
  const ImageShape shape{static_cast<uint64_t>(array.size.width),
                         static_cast<uint64_t>(array.size.height), array.channels};
  return module->encode_jpeg(static_cast<const uint8_t*>(array.data), shape, quality);
}

}  // namespace endoeval
