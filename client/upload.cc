#include "client/upload.h"

#include <algorithm>
#include <numeric>

#include "absl/time/clock.h"
#include "base/file_tree.h"
#include "base/parallel.h"
#include "base/sha256.h"
#include "base/text.h"
#include "client/compression_policy.h"
#include "proto/chunk_encoding.h"
#include "report/progress.h"

namespace endoeval {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{1} << 20;
constexpr uint64_t kMinBytesPerStream = uint64_t{8} << 20;
constexpr int kMaxStreamCount = 8;
constexpr int kPrefetchFileCount = 64;

// Fills `file_list` with the files that the server matches, and returns their regions in that
// order.
absl::StatusOr<std::vector<FileRegion>> ListMatchedFiles(Connection& connection,
                                                         const std::string& predictions_path,
                                                         v1::FileList& file_list) {
  ASSIGN_OR_RETURN(const FileTree tree, FileTree::Open(predictions_path));
  if (tree.listing().origin == Origin::kFile) file_list.set_origin(v1::FileList::FILE);
  if (tree.listing().origin == Origin::kArchive) file_list.set_origin(v1::FileList::ARCHIVE);
  for (const ListedFile& file : tree.listing().files) {
    v1::FileList::File& entry = *file_list.add_files();
    entry.set_name(SanitizeText(file.name));
    entry.set_size(file.size);
  }
  ASSIGN_OR_RETURN(const v1::WantedFiles requested, MatchFiles(connection, file_list));
  std::vector<int> indices;
  google::protobuf::RepeatedPtrField<v1::FileList::File> matched_files;
  for (const v1::WantedFiles::File& file : requested.files()) {
    indices.push_back(static_cast<int>(file.index()));
    *matched_files.Add() = file_list.files(indices.back());
  }
  file_list.mutable_files()->Swap(&matched_files);
  return tree.LocateFiles(indices);
}

uint64_t ComputeTotalSize(const std::vector<FileRegion>& regions) {
  return std::transform_reduce(regions.begin(), regions.end(), uint64_t{0}, std::plus(),
                               [](const FileRegion& region) { return region.size; });
}

absl::Status ComputeFileDigests(const std::vector<FileRegion>& regions, v1::FileList& file_list) {
  ProgressBar progress_bar("hashing", ProgressBar::Unit::kBytes);
  progress_bar.SetProgress(0, ComputeTotalSize(regions));
  return ParallelFor(regions.size(), GetCoreCount(), [&](size_t i, int /*thread*/) -> absl::Status {
    if (const size_t prefetch_index = i + kPrefetchFileCount; prefetch_index < regions.size())
      PrefetchRegion(regions[prefetch_index]);
    ASSIGN_OR_RETURN(*file_list.mutable_files(static_cast<int>(i))->mutable_sha256(),
                     AnnotateStatus(regions[i].name,
                                    Sha256::ComputeRegionDigest(regions[i], [&](uint64_t bytes) {
                                      progress_bar.AddProgress(bytes);
                                    })));
    return absl::OkStatus();
  });
}

// Reads the requested files in chunks for one stream. All streams take file indices from the shared
// counter `next_request_index`. The arguments must outlive the reader. Not thread-safe.
class ChunkReader {
 public:
  ChunkReader(const std::vector<FileRegion>& regions, const v1::WantedFiles& requested,
              std::atomic<int>& next_request_index)
      : regions_(regions), requested_(requested), next_request_index_(next_request_index) {}

  // Returns false after the last chunk. REQUIRES: only the data of `chunk` and its encoding were
  // modified since the previous call.
  absl::StatusOr<bool> ReadChunk(v1::Chunk& chunk) {
    if (reader_ && chunk.offset() + kChunkBytes < reader_->size()) {
      chunk.set_offset(chunk.offset() + kChunkBytes);
    } else {
      const int request_index = next_request_index_++;
      if (request_index >= requested_.files_size()) return false;
      if (request_index + kPrefetchFileCount < requested_.files_size())
        PrefetchRegion(regions_[requested_.files(request_index + kPrefetchFileCount).index()]);
      chunk.set_upload(requested_.upload());
      chunk.set_file(requested_.files(request_index).index());
      chunk.set_offset(requested_.files(request_index).offset());
      ASSIGN_OR_RETURN(reader_, AnnotateStatus(regions_[chunk.file()].name,
                                               RegionReader::Open(regions_[chunk.file()])));
    }
    chunk.clear_encoding();
    std::string& data = *chunk.mutable_data();
    data.resize(std::min(kChunkBytes, reader_->size() - chunk.offset()));
    RETURN_IF_ERROR(AnnotateStatus(
        regions_[chunk.file()].name,
        reader_->Read(chunk.offset(), {reinterpret_cast<uint8_t*>(data.data()), data.size()})));
    return true;
  }

 private:
  const std::vector<FileRegion>& regions_;
  const v1::WantedFiles& requested_;
  std::atomic<int>& next_request_index_;
  std::optional<RegionReader> reader_;
};

absl::Status SendRequestedFiles(Connection& connection, const std::vector<FileRegion>& regions,
                                const v1::WantedFiles& requested) {
  uint64_t missing_bytes = 0;
  for (const v1::WantedFiles::File& file : requested.files())
    missing_bytes += regions[file.index()].size - file.offset();
  const uint64_t total_bytes = ComputeTotalSize(regions);
  if (missing_bytes < total_bytes && missing_bytes > 0)
    PrintDiagnostic(absl::StrCat("resuming: the server already has ",
                                 FormatByteCount(total_bytes - missing_bytes), " of ",
                                 FormatByteCount(total_bytes)));
  ProgressBar progress_bar("uploading", ProgressBar::Unit::kBytes);
  progress_bar.SetProgress(total_bytes - missing_bytes, total_bytes);
  // One stream more than the core count, so that no core is idle while a stream blocks on disk I/O.
  const int stream_count = std::min({GetCoreCount() + 1, kMaxStreamCount, requested.files_size(),
                                     static_cast<int>(1 + missing_bytes / kMinBytesPerStream)});
  const bool can_compress = std::ranges::contains(requested.encodings(), v1::Chunk::SHUFFLED_ZSTD);
  std::atomic<int> next_request_index = 0;
  const auto run_stream = [&](size_t stream_index, int /*thread*/) {
    ChunkReader chunk_reader(regions, requested, next_request_index);
    ChunkEncoder encoder;
    CompressionPolicy policy(stream_count);
    size_t file_bytes = 0;
    absl::Time send_time;
    const auto prepare_chunk = [&](v1::Chunk& chunk) -> absl::StatusOr<bool> {
      if (file_bytes > 0)
        policy.RecordSend(file_bytes, chunk.data().size(), absl::Now() - send_time);
      progress_bar.AddProgress(file_bytes);
      ASSIGN_OR_RETURN(const bool has_chunk, chunk_reader.ReadChunk(chunk));
      file_bytes = chunk.data().size();
      if (has_chunk && can_compress && policy.ShouldCompress()) {
        const absl::Time start_time = absl::Now();
        encoder.EncodeChunk(chunk);
        policy.RecordCompression(file_bytes, chunk.data().size(), absl::Now() - start_time);
      }
      send_time = absl::Now();
      return has_chunk;
    };
    return UploadChunks(connection, /*use_new_channel=*/stream_index > 0, prepare_chunk);
  };
  return ParallelFor(stream_count, stream_count, run_stream,
                     [&] { next_request_index = requested.files_size(); });
}

}  // namespace

absl::StatusOr<v1::SubmitResponse> UploadAndSubmit(Connection& connection,
                                                   const std::string& predictions_path,
                                                   v1::FileList file_list,
                                                   v1::SubmitRequest request) {
  ASSIGN_OR_RETURN(const std::vector<FileRegion> regions,
                   ListMatchedFiles(connection, predictions_path, file_list));
  RETURN_IF_ERROR(ComputeFileDigests(regions, file_list));
  v1::SubmitResponse response;
  RETURN_IF_ERROR(connection.Retry([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const v1::WantedFiles requested, BeginUpload(connection, file_list));
    RETURN_IF_ERROR(SendRequestedFiles(connection, regions, requested));
    request.set_upload(requested.upload());
    ASSIGN_OR_RETURN(response, Submit(connection, request));
    return absl::OkStatus();
  }));
  return response;
}

}  // namespace endoeval
