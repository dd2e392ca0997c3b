#include "io/npy.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/text.h"
#include "io/npy_header.h"
#include "io/npz_keys.h"
#include "io/ordered_reader.h"
#include "io/zip_reader.h"

namespace endoeval {
namespace {

constexpr uint64_t kMaxFrameCount = 1'000'000;
// Limits on the temporary file into which a prediction stack in Fortran order is extracted.
constexpr uint64_t kExtractionAllowance = uint64_t{16} << 20;
constexpr uint64_t kMaxExpansionRatio = 32;

// Copies a frame into interleaved row-major order. A transposed frame is copied in bands of rows,
// for cache locality.
template <class T>
void GatherFrame(const uint8_t* input, const NpyAxes& axes, bool is_big_endian, T* output) {
  constexpr uint64_t kBandHeight = 16;
  const uint64_t width = axes.column.length, channel_count = axes.channel.length;
  const uint64_t band_height = axes.row.stride < axes.column.stride ? kBandHeight : 1;
  for (uint64_t top = 0; top < axes.row.length; top += band_height) {
    const uint64_t bottom = std::min(axes.row.length, top + band_height);
    for (uint64_t c = 0; c < channel_count; ++c) {
      const T* plane = reinterpret_cast<const T*>(input) + c * axes.channel.stride;
      for (uint64_t x = 0; x < width && band_height == 1; ++x) {
        output[(top * width + x) * channel_count + c] =
            plane[top * axes.row.stride + x * axes.column.stride];
      }
      for (uint64_t x = 0; x < width && band_height > 1; ++x) {
        for (uint64_t y = top; y < bottom; ++y) {
          output[(y * width + x) * channel_count + c] =
              plane[y * axes.row.stride + x * axes.column.stride];
        }
      }
    }
  }
  for (uint64_t i = 0, count = axes.row.length * width * channel_count; is_big_endian && i < count;
       ++i) {
    output[i] = static_cast<T>(__builtin_bswap64(output[i]) >> (64 - 8 * sizeof(T)));
  }
}

// An array with a parsed header. Subclasses provide its bytes.
class NumpyFile : public FrameFile {
 public:
  NumpyFile(NpyHeader header, const NpyAxes& axes, Size size)
      : FrameFile(static_cast<int>(axes.frame.length), size),
        header_(std::move(header)),
        axes_(axes) {}

  absl::StatusOr<TensorView> Read(int frame, Arena& arena) final {
    const size_t element_size = GetElementSize(header_.element_type);
    TensorView array{nullptr, header_.element_type, size(), static_cast<int>(axes_.channel.length)};
    const uint8_t* frame_data = nullptr;
    if (header_.is_fortran_order && frame_count() > 1) {  // Frames are interleaved.
      ASSIGN_OR_RETURN(const Bytes array_bytes, GetSharedArrayView(arena));
      frame_data = array_bytes.data() + frame * element_size;
    } else {
      ASSIGN_OR_RETURN(const Bytes frame_bytes, ViewFrame(frame, array.bytes(), arena));
      frame_data = frame_bytes.data();
    }
    const bool is_planar = array.channels > 1 && axes_.channel.stride != 1;
    if (!header_.is_fortran_order && !header_.is_big_endian && !is_planar) {
      array.data = frame_data;
      return array;
    }
    void* output = arena.AllocateArray<uint8_t>(array.bytes());
    if (element_size == 1) GatherFrame(frame_data, axes_, false, static_cast<uint8_t*>(output));
    if (element_size == 2)
      GatherFrame(frame_data, axes_, header_.is_big_endian, static_cast<uint16_t*>(output));
    if (element_size == 4)
      GatherFrame(frame_data, axes_, header_.is_big_endian, static_cast<uint32_t*>(output));
    if (element_size == 8)
      GatherFrame(frame_data, axes_, header_.is_big_endian, static_cast<uint64_t*>(output));
    array.data = output;
    return array;
  }

 protected:
  const NpyHeader& header() const { return header_; }

 private:
  virtual absl::StatusOr<Bytes> ViewFrame(int frame, size_t frame_size, Arena& arena) = 0;
  virtual absl::StatusOr<Bytes> CreateArrayView(Arena& arena) = 0;

  // All frames share one view, which is released when the last frame's arena scope ends.
  absl::StatusOr<Bytes> GetSharedArrayView(Arena& arena) {
    const std::scoped_lock lock(array_mutex_);
    if (!array_arena_) {
      array_arena_ = std::make_shared<Arena>();
      array_view_ = CreateArrayView(*array_arena_);
    }
    arena.RetainOwner(array_arena_);
    if (++read_count_ % frame_count() == 0) array_arena_.reset();
    return array_view_;
  }

  NpyHeader header_;
  NpyAxes axes_;
  std::mutex array_mutex_;
  std::shared_ptr<Arena> array_arena_;
  absl::StatusOr<Bytes> array_view_;
  int read_count_ = 0;
};

class NpyFile final : public NumpyFile {
 public:
  NpyFile(FileRegion region, NpyHeader header, const NpyAxes& axes, Size size)
      : NumpyFile(std::move(header), axes, size), region_(std::move(region)) {}

 private:
  absl::StatusOr<Bytes> ViewFrame(int frame, size_t frame_size, Arena& arena) override {
    ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(region_));
    return reader.View(header().data_offset + frame * frame_size, frame_size, arena);
  }
  absl::StatusOr<Bytes> CreateArrayView(Arena& arena) override {
    return ViewFrame(0, header().data_size, arena);
  }

  FileRegion region_;
};

class NpzFile final : public NumpyFile {
 public:
  NpzFile(ZipMember member, NpyHeader header, const NpyAxes& axes, Size size)
      : NumpyFile(std::move(header), axes, size), member_(std::move(member)) {}

  void CancelReads() override { ordered_reader_.CancelReads(); }

 private:
  absl::Status ReadNextFrame(std::unique_ptr<ZipMemberReader>& reader,
                             std::span<uint8_t> output) const {
    if (!reader) {
      ASSIGN_OR_RETURN(reader, ZipMemberReader::Open(member_));
      std::vector<uint8_t> header_bytes(header().data_offset);
      RETURN_IF_ERROR(reader->Read(header_bytes));
    }
    RETURN_IF_ERROR(reader->Read(output));
    if (reader->remaining_size() == 0) reader.reset();
    return absl::OkStatus();
  }

  absl::StatusOr<Bytes> ViewFrame(int frame, size_t frame_size, Arena& arena) override {
    const std::span output(arena.AllocateArray<uint8_t>(frame_size), frame_size);
    std::unique_ptr<ZipMemberReader> local_reader;
    RETURN_IF_ERROR(frame_count() == 1
                        ? ReadNextFrame(local_reader, output)
                        : ordered_reader_.ReadInOrder(frame, [&](int /*next_frame*/) {
                            return ReadNextFrame(stack_reader_, output);
                          }));
    return Bytes(output);
  }

  absl::StatusOr<Bytes> CreateArrayView(Arena& arena) override {
    ASSIGN_OR_RETURN(const File file, File::CreateTemporary());
    RETURN_IF_ERROR(ExtractZipMember(member_, file, 0));
    return file.View(header().data_offset, header().data_size, arena);
  }

  ZipMember member_;
  OrderedReader ordered_reader_{frame_count()};
  std::unique_ptr<ZipMemberReader> stack_reader_;
};

template <class FileType, class Location>
FrameFileOr MakeNumpyFile(const Location& location, NpyHeader header,
                          const DecodeOptions& options) {
  ASSIGN_OR_RETURN(const NpyAxes axes, IdentifyAxes(header, options));
  ASSIGN_OR_RETURN(const Size size, ValidateSize(axes.column.length, axes.row.length));
  if (axes.frame.length == 0 || axes.frame.length > kMaxFrameCount) {
    return MakeInputError("expected a stack of 1 to ", kMaxFrameCount, " frames, got ",
                          axes.frame.length);
  }
  // Repeated calls of numpy.save on one open file produce trailing bytes.
  if (const uint64_t trailing_size = location.size - header.data_offset - header.data_size;
      trailing_size > 0) {
    return MakeInputError(trailing_size,
                          " trailing bytes after the array; save one array per file");
  }
  return std::make_shared<FileType>(location, std::move(header), axes, size);
}

}  // namespace

FrameFileOr OpenNpy(const FileRegion& region, const DecodeOptions& options) {
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(region));
  uint64_t position = 0;
  const auto read_bytes = [&](std::span<uint8_t> output) {
    return reader.Read(std::exchange(position, position + output.size()), output);
  };
  ASSIGN_OR_RETURN(NpyHeader header, ReadNpyHeader(read_bytes, region.size));
  return MakeNumpyFile<NpyFile>(region, std::move(header), options);
}

FrameFileOr OpenNpz(const FileRegion& region, const DecodeOptions& options) {
  // In the order of Content.
  constexpr const char* kContentKeys[] = {"depths?", "images?|rgb", "masks?"};
  ASSIGN_OR_RETURN(const NpzArrays arrays, ListNpzArrays(region));
  ASSIGN_OR_RETURN(const ZipMember member,
                   SelectNpzArray(arrays, kContentKeys[static_cast<int>(options.content)],
                                  options.is_reference));
  ASSIGN_OR_RETURN(const auto reader, ZipMemberReader::Open(member));
  const auto read_bytes = [&](std::span<uint8_t> output) { return reader->Read(output); };
  ASSIGN_OR_RETURN(NpyHeader header, ReadNpyHeader(read_bytes, member.size));
  const bool is_fortran_order = header.is_fortran_order;
  ASSIGN_OR_RETURN(auto file, MakeNumpyFile<NpzFile>(member, std::move(header), options));
  if (is_fortran_order && file->frame_count() > 1 && options.content != Content::kMask &&
      !options.is_reference &&
      member.size > kExtractionAllowance + kMaxExpansionRatio * member.compressed_data.size) {
    return MakeInputError("compressed stack in Fortran order would expand from ",
                          FormatByteCount(member.compressed_data.size), " to ",
                          FormatByteCount(member.size),
                          " on disk; save numpy.ascontiguousarray(stack)");
  }
  return file;
}

}  // namespace endoeval
