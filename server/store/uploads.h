// The tables of unfinished uploads and of received files. A file is identified by its team, digest
// and size, and is stored in a pack file.
#pragma once

#include "endoeval/v1/upload.pb.h"
#include "server/store/records.h"

namespace endoeval::store {

// An upload that is idle for longer loses its reservation, and must be restarted.
inline constexpr absl::Duration kReservationTimeout = absl::Hours(1);

struct Upload {
  std::string id;
  int64_t team_id = 0;
  int64_t benchmark_id = 0;
  std::string content_digest;   // A digest of the benchmark, the options and the files.
  absl::Time received_time;     // When the file list was received; deadlines apply to this.
  uint64_t reserved_bytes = 0;  // The bytes that have not been received yet.
  v1::FileList files;           // Empty if the stored list is damaged.
  absl::Time update_time = absl::InfinitePast();
};

struct StoredFile {
  std::string digest;
  uint64_t size = 0;
  // The length of the durably stored prefix. Equals `size` only after the digest was verified.
  uint64_t received_bytes = 0;
  std::string pack;
  uint64_t pack_offset = 0;
  absl::Time update_time;
  uint64_t checksum = 0;  // Its BlockChecksum; 0 if it was stored under schema version 1.
  bool is_damaged = false;
};

// Replaces the upload with the same id, and deletes all but the team's `max_upload_count` latest.
void SaveUpload(Sql& sql, const Upload& upload, int max_upload_count, absl::Time now);
std::optional<Upload> FindUpload(Sql& sql, int64_t team_id, const std::string& id);
std::optional<Upload> FindUploadByContent(Sql& sql, int64_t team_id,
                                          const std::string& content_digest);
std::vector<Upload> ListUploadsByTeam(Sql& sql, int64_t team_id);
// An upload without its file list. `worker` scores its files as they arrive, or is empty.
struct UploadProgress {
  std::string id;
  int64_t team_id = 0;
  uint64_t reserved_bytes = 0;
  absl::Time update_time;
  std::string worker;
};
// Returns the uploads that were updated after `time`, oldest first.
std::vector<UploadProgress> ListUploadsSince(Sql& sql, absl::Time time);
// Returns false if the upload was deleted, or already has a worker.
bool ClaimUpload(Sql& sql, const std::string& id, const std::string& worker);
// Returns an empty string if no worker has such an upload that was updated after `time`.
std::string FindUploadWorker(Sql& sql, int64_t team_id, const std::string& content_digest,
                             absl::Time time);
// Returns false if the upload was deleted or its reservation has timed out.
bool ReduceReservation(Sql& sql, const std::string& id, uint64_t byte_count, absl::Time now);
// Sums the reservations of the team's uploads other than `excluded_id`.
uint64_t SumReservedBytes(Sql& sql, int64_t team_id, const std::string& excluded_id,
                          absl::Time now);
void DeleteUploadsOfTeam(Sql& sql, int64_t team_id);
void DeleteUploadsBefore(Sql& sql, absl::Time time);

// Reports a damaged file as not received, so that it is uploaded again.
std::optional<StoredFile> FindFile(Sql& sql, int64_t team_id, const v1::FileList::File& file);
std::vector<StoredFile> ListFilesByTeam(Sql& sql, int64_t team_id);
void SaveFile(Sql& sql, int64_t team_id, const StoredFile& file);
void DeleteFile(Sql& sql, int64_t team_id, const StoredFile& file);
void SetFileDamaged(Sql& sql, int64_t team_id, const StoredFile& file, bool is_damaged);
void DeletePartialFiles(Sql& sql);
uint64_t SumStoredBytes(Sql& sql, int64_t team_id);
// Returns the end offset of the last file in `pack`, or nullopt if it contains no file.
std::optional<uint64_t> FindPackEnd(Sql& sql, const std::string& pack);

}  // namespace endoeval::store
