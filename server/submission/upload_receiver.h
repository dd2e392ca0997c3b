// Writes one stream of an upload to disk.
#pragma once

#include <optional>

#include "absl/time/clock.h"
#include "base/appender.h"
#include "base/checksum.h"
#include "base/sha256.h"
#include "proto/chunk_encoding.h"
#include "server/common/clock.h"
#include "server/store/data_directory.h"

namespace endoeval {

// Each stream appends to its own pack file, so writers never overlap, and one sync covers any
// number of files. A file's row is written only after that sync, and marks the file as complete
// only after its digest is verified. The prefix of a resumed file is copied from its previous pack.
// Not thread-safe.
class UploadReceiver {
 public:
  // Returns kAborted if the upload is unknown or has expired. `directory` must outlive the
  // receiver.
  static absl::StatusOr<std::unique_ptr<UploadReceiver>> Open(DataDirectory& directory,
                                                              const WallClock& clock,
                                                              int64_t team_id,
                                                              const std::string& upload_id);

  // Returns the memory usage of the file list in bytes.
  size_t MeasureListMemory() const { return upload_.files.SpaceUsedLong(); }

  absl::Status AddChunk(const v1::Chunk& chunk);

  // Makes all received bytes durable. Must be called at the end of the stream, even after an error.
  absl::Status SaveProgress();

 private:
  UploadReceiver(DataDirectory& directory, WallClock clock, store::Upload upload)
      : directory_(directory), clock_(std::move(clock)), upload_(std::move(upload)) {}

  absl::Status BeginFile(uint32_t file, uint64_t offset);
  absl::Status CopyStoredPrefix(const store::StoredFile& existing, uint64_t prefix_size);
  absl::Status AppendToPack(Bytes data);
  absl::Status EndFile();

  DataDirectory& directory_;
  WallClock clock_;
  store::Upload upload_;
  std::string pack_name_;
  std::unique_ptr<Appender> pack_;
  bool has_write_error_ = false;  // After a failed write or sync, unsaved data is not trusted.

  std::optional<uint32_t> file_index_;  // Of the file that is being received.
  store::StoredFile current_file_;
  bool is_resumed_ = false;
  bool is_redundant_ = false;  // The server already has the complete file.
  ChunkDecoder decoder_;
  Sha256 hash_;
  BlockChecksum checksum_;

  std::vector<store::StoredFile> unsaved_files_;
  uint64_t unsaved_bytes_ = 0;
  uint64_t unchecked_bytes_ = 0;  // Received since the last free-space check.
  absl::Time last_save_time_ = absl::Now();
};

}  // namespace endoeval
