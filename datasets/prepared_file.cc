#include "datasets/prepared_file.h"

#include <unistd.h>

#include <atomic>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "base/file_region.h"
#include "base/sha256.h"
#include "datasets/frame_order.h"

namespace endoeval {
namespace {

constexpr char kMagic[16] = "endoeval-ref\r\n\x1A";
constexpr uint64_t kFormatVersion = 1;
constexpr uint64_t kPageSize = 4096;

struct Header {
  char magic[sizeof kMagic];
  uint64_t version;
  uint64_t index_offset;
  uint64_t index_size;
  char index_sha256[Sha256::kSize];
};

class PreparedFile final : public Reference {
 public:
  PreparedFile(std::string name, std::shared_ptr<const File> open_file, RegionReader file,
               ReferenceIndex index)
      : name_(std::move(name)), open_file_(std::move(open_file)), file_(std::move(file)) {
    index_ = std::move(index);
    static std::atomic<uint64_t> open_count = 0;
    cache_id_ = ++open_count;
  }

  FileRegion GetLpipsRegion() const override {
    return {name_, {}, index_.lpips_offset(), index_.lpips_size(), open_file_};
  }

 private:
  absl::StatusOr<PreparedFrame> PrepareFrame(FrameIndex frame_index, Arena& arena) override {
    const FrameInfo& info = GetFrameInfo(frame_index);
    const auto data = file_.View(info.data_offset(), info.data_size(), arena);
    const auto mask = file_.View(info.mask_offset(), info.mask_size(), arena);
    if (!data.ok() || !mask.ok())
      return MakeInternalError(name_, ": ", (data.ok() ? mask : data).status().message());
    const PreparedFrame frame{*data,
                              *mask,
                              info.valid(),
                              info.valid_inner(),
                              info.median(),
                              {},
                              {cache_id_, info.data_offset()}};
    if (ComputeFrameHash(frame) == info.hash()) return frame;
    return MakeDataLossError(name_, ": corrupt file: frame ", info.name(),
                             " does not match its hash");
  }

  std::string name_;
  std::shared_ptr<const File> open_file_;  // Its path may be replaced or removed.
  RegionReader file_;
  uint64_t cache_id_;
};

absl::StatusOr<std::unique_ptr<Reference>> OpenAndValidate(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(File opened, File::Open(path));
  const auto open_file = std::make_shared<const File>(std::move(opened));
  ASSIGN_OR_RETURN(const uint64_t size, open_file->GetSize());
  ASSIGN_OR_RETURN(RegionReader file, RegionReader::Open({path, {}, 0, size, open_file}));
  if (!IsPreparedFile(path)) return MakeInputError("not a prepared reference");
  Header header{};
  RETURN_IF_ERROR(file.Read(0, {reinterpret_cast<uint8_t*>(&header), sizeof header}));
  if (header.version != kFormatVersion) {
    return MakeInputError("expected format version ", kFormatVersion, ", got ", header.version,
                          "; use a newer endoeval");
  }
  Arena arena;
  ASSIGN_OR_RETURN(const Bytes bytes, file.View(header.index_offset, header.index_size, arena));
  ReferenceIndex index;
  if (Sha256::ComputeDigest(AsText(bytes)) != std::string(header.index_sha256, Sha256::kSize) ||
      !index.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return MakeInputError("corrupt file: the index does not match its digest");
  }
  return std::make_unique<PreparedFile>(path, open_file, std::move(file), std::move(index));
}

}  // namespace

absl::StatusOr<ReferenceIndex> WritePreparedFile(Reference& reference,
                                                 const std::filesystem::path& path,
                                                 const std::string& source_stamp,
                                                 const Progress& progress) {
  ASSIGN_OR_RETURN(const File file, AnnotateStatus(path, File::Create(path)));
  absl::Cleanup remove_file = [&] { unlink(path.c_str()); };
  std::atomic<uint64_t> end_offset = kPageSize;
  const auto append = [&](Bytes bytes, uint64_t& offset) {
    offset = end_offset.fetch_add((bytes.size() + kPageSize - 1) / kPageSize * kPageSize);
    if (bytes.empty()) offset = 0;
    const bool is_large = bytes.size() >= 64 * kPageSize;
    if (is_large) file.PreallocateRange(offset, bytes.size());
    absl::Status status = AnnotateStatus(path, file.Write(offset, bytes));
    if (is_large) file.StartWriteBack(offset, bytes.size());
    return status;
  };

  struct Extents {
    uint64_t data_offset, data_size, mask_offset, mask_size;
  };
  const std::vector<FrameIndex> frame_indices = ListFrameIndices(reference.index());
  std::vector<Extents> extents(frame_indices.size());
  // A compressed stack of masks must be read in its own order.
  const std::vector<int> frame_order = SortFrames(reference.index(), FrameOrder::kNatural);
  const auto write_frame = [&](size_t position, Arena& arena) -> absl::Status {
    const int i = frame_order[position];
    ASSIGN_OR_RETURN(const PreparedFrame frame, reference.Read(frame_indices[i], arena));
    extents[i] = {0, frame.data.size(), 0, frame.mask.size()};
    RETURN_IF_ERROR(append(frame.data, extents[i].data_offset));
    return append(frame.mask, extents[i].mask_offset);
  };
  RETURN_IF_ERROR(ForEachFrame(frame_indices.size(),
                               ComputeThreadCount(GetMaxPixelCount(reference.index()) * 48),
                               progress, write_frame, [&] { reference.CancelReads(); }));
  RETURN_IF_ERROR(reference.Finish());

  ReferenceIndex index = reference.index();
  index.set_source_stamp(source_stamp);
  if (index.settings().has_lpips_network()) {
    Arena arena;
    const FileRegion region = reference.GetLpipsRegion();
    ASSIGN_OR_RETURN(const Bytes weights, AnnotateStatus(region.name, ViewRegion(region, arena)));
    if (absl::BytesToHexString(Sha256::ComputeDigest(AsText(weights))) !=
        index.settings().lpips_sha256())
      return MakeInputError(
          region.name, ": the LPIPS weights have changed; pass --lpips-weights to accept that");
    uint64_t offset = 0;
    RETURN_IF_ERROR(append(weights, offset));
    index.set_lpips_offset(offset);
    index.set_lpips_size(weights.size());
  }
  for (size_t i = 0; i < frame_indices.size(); ++i) {
    FrameInfo& info =
        *index.mutable_sequences(frame_indices[i].sequence)->mutable_frames(frame_indices[i].frame);
    info.set_data_offset(extents[i].data_offset);
    info.set_data_size(extents[i].data_size);
    info.set_mask_offset(extents[i].mask_offset);
    info.set_mask_size(extents[i].mask_size);
  }
  const std::string bytes = index.SerializeAsString();
  Header header{{}, kFormatVersion, 0, bytes.size(), {}};
  std::memcpy(header.magic, kMagic, sizeof kMagic);
  Sha256::ComputeDigest(bytes).copy(header.index_sha256, Sha256::kSize);
  RETURN_IF_ERROR(append(AsBytes(bytes), header.index_offset));
  RETURN_IF_ERROR(AnnotateStatus(
      path, file.Write(0, {reinterpret_cast<const uint8_t*>(&header), sizeof header})));
  RETURN_IF_ERROR(AnnotateStatus(path, file.Sync()));
  RETURN_IF_ERROR(SyncDirectory(std::filesystem::absolute(path).parent_path()));
  std::move(remove_file).Cancel();
  return index;
}

absl::StatusOr<std::unique_ptr<Reference>> OpenPreparedFile(const std::filesystem::path& path) {
  return AnnotateStatus(path, OpenAndValidate(path));
}

bool IsPreparedFile(const std::filesystem::path& path) {
  const absl::StatusOr<File> file = File::Open(path);
  uint8_t magic[sizeof kMagic];
  return file.ok() && file->Read(0, magic).ok() && std::memcmp(magic, kMagic, sizeof kMagic) == 0;
}

absl::Status VerifyPreparedFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Reference> reference, OpenPreparedFile(path));
  RETURN_IF_ERROR(reference->GetLpipsNetwork().status());
  const std::vector<FrameIndex> frame_indices = ListFrameIndices(reference->index());
  return ForEachFrame(frame_indices.size(), GetCoreCount(), nullptr, [&](size_t i, Arena& arena) {
    return reference->Read(frame_indices[i], arena).status();
  });
}

}  // namespace endoeval
