#include "server/submission/upload_receiver.h"

#include "base/text.h"

namespace endoeval {
namespace {

// Bounds the progress that an upload loses if the server crashes.
constexpr absl::Duration kSaveInterval = absl::Seconds(1);
// Workers score only saved files, so a stream that has kFastStreamBytes unsaved is saved sooner.
constexpr absl::Duration kFastStreamSaveInterval = absl::Milliseconds(150);
constexpr uint64_t kFastStreamBytes = uint64_t{2} << 20;
// Concurrent uploads can fill the disk, so the free space is measured at this interval.
constexpr uint64_t kSpaceCheckBytes = uint64_t{8} << 20;
constexpr const char* kStorageSubject = "upload storage";

absl::Status MakeExpiredError() {
  return absl::AbortedError("the upload is unknown or has expired; restart it");
}

}  // namespace

absl::StatusOr<std::unique_ptr<UploadReceiver>> UploadReceiver::Open(DataDirectory& directory,
                                                                     const WallClock& clock,
                                                                     int64_t team_id,
                                                                     const std::string& upload_id) {
  return directory.database().Read(
      [&](Sql& sql) -> absl::StatusOr<std::unique_ptr<UploadReceiver>> {
        std::optional<store::Upload> upload =
            store::FindUpload(sql, team_id, SanitizeText(upload_id));
        if (!upload || upload->update_time <= clock() - store::kReservationTimeout)
          return MakeExpiredError();
        return std::unique_ptr<UploadReceiver>(
            new UploadReceiver(directory, clock, *std::move(upload)));
      });
}

absl::Status UploadReceiver::AddChunk(const v1::Chunk& chunk) {
  const uint32_t file = chunk.file();
  const uint64_t offset = chunk.offset();
  if (!file_index_) RETURN_IF_ERROR(BeginFile(file, offset));
  const std::string& name = upload_.files.files(static_cast<int>(*file_index_)).name();
  if (file != *file_index_ || offset != current_file_.received_bytes)
    return MakeInputError(name, ": expected Chunk.file=", *file_index_, " at offset ",
                          current_file_.received_bytes, ", got Chunk.file=", file, " at offset ",
                          offset);
  ASSIGN_OR_RETURN(const Bytes data, AnnotateStatus(name, decoder_.DecodeChunk(chunk)));
  if (data.size() > current_file_.size - offset)
    return MakeInputError(name, ": received data exceeds the listed size of ", current_file_.size,
                          " bytes");
  RETURN_IF_ERROR(AppendToPack(data));
  unsaved_bytes_ += is_redundant_ ? 0 : data.size();
  if (current_file_.received_bytes == current_file_.size) RETURN_IF_ERROR(EndFile());
  const absl::Duration interval =
      unsaved_bytes_ >= kFastStreamBytes ? kFastStreamSaveInterval : kSaveInterval;
  return absl::Now() - last_save_time_ >= interval ? SaveProgress() : absl::OkStatus();
}

absl::Status UploadReceiver::BeginFile(uint32_t file, uint64_t offset) {
  if (file >= static_cast<uint32_t>(upload_.files.files_size()) ||
      upload_.files.files(static_cast<int>(file)).sha256().empty()) {
    return MakeInputError("Chunk.file=", file,
                          " was not requested by BeginUpload or is already complete");
  }
  const v1::FileList::File& listed = upload_.files.files(static_cast<int>(file));
  std::optional<store::StoredFile> existing;
  RETURN_IF_ERROR(directory_.database().Read([&](Sql& sql) {
    existing = store::FindFile(sql, upload_.team_id, listed);
    return absl::OkStatus();
  }));
  if (offset > (existing ? existing->received_bytes : 0)) {
    return absl::AbortedError(absl::StrCat(listed.name(), ": the bytes before offset ", offset,
                                           " are missing on the server; restart the upload"));
  }
  // An empty reservation indicates a repeated submission, whose files may be garbage-collected.
  is_redundant_ = (existing && existing->received_bytes == listed.size()) ||
                  (upload_.reserved_bytes == 0 && listed.size() > 0);
  is_resumed_ = offset > 0 && !is_redundant_;
  if (!pack_ && !is_redundant_) {
    pack_name_ = GenerateRandomHex(16) + ".pack";
    ASSIGN_OR_RETURN(pack_, AnnotateStatus(kStorageSubject,
                                           Appender::Create(directory_.GetPackPath(pack_name_))));
  }
  current_file_ = {listed.sha256(),
                   listed.size(),
                   is_redundant_ ? offset : 0,
                   pack_name_,
                   is_redundant_ ? 0 : pack_->AlignOffset(),
                   clock_()};
  if (is_resumed_) RETURN_IF_ERROR(CopyStoredPrefix(*existing, offset));
  file_index_ = file;
  return absl::OkStatus();
}

absl::Status UploadReceiver::CopyStoredPrefix(const store::StoredFile& existing,
                                              uint64_t prefix_size) {
  const absl::StatusOr<RegionReader> reader =
      RegionReader::Open(directory_.GetRegion("", existing));
  std::vector<uint8_t> buffer;
  while (current_file_.received_bytes < prefix_size) {
    buffer.assign(std::min<uint64_t>(size_t{1} << 20, prefix_size - current_file_.received_bytes),
                  0);
    // If the stored prefix is unreadable, the digest check fails, and the file is sent again.
    if (reader.ok()) reader->Read(current_file_.received_bytes, buffer).IgnoreError();
    RETURN_IF_ERROR(AppendToPack(buffer));
  }
  return absl::OkStatus();
}

absl::Status UploadReceiver::AppendToPack(Bytes data) {
  if (!is_redundant_) {
    unchecked_bytes_ += data.size();
    if (unchecked_bytes_ >= kSpaceCheckBytes) {
      if (directory_.MeasureFreeSpace() < std::exchange(unchecked_bytes_, 0))
        return MakeInternalError(
            "the server's disk is full; no quota was spent. Please notify the organiser.");
    }
    hash_.Add(data);
    checksum_.Add(data);
    const absl::Status write_status = pack_->Append(data);
    has_write_error_ |= !write_status.ok();
    RETURN_IF_ERROR(AnnotateStatus(kStorageSubject, write_status));
  }
  current_file_.received_bytes += data.size();
  return absl::OkStatus();
}

absl::Status UploadReceiver::EndFile() {
  v1::FileList::File& listed = *upload_.files.mutable_files(static_cast<int>(*file_index_));
  file_index_.reset();
  current_file_.checksum = checksum_.Finish();
  if (is_redundant_ || hash_.Finish() == current_file_.digest) {
    if (!is_redundant_) unsaved_files_.push_back(current_file_);
    listed.clear_sha256();
    return absl::OkStatus();
  }
  std::optional<store::StoredFile> partial_file;
  RETURN_IF_ERROR(directory_.database().Write([&](Sql& sql) {
    partial_file = store::FindFile(sql, upload_.team_id, listed);
    if (partial_file && partial_file->received_bytes == partial_file->size)
      partial_file.reset();  // Another stream completed it.
    if (partial_file) store::DeleteFile(sql, upload_.team_id, *partial_file);
    return absl::OkStatus();
  }));
  has_write_error_ |= !pack_->Sync().ok();
  if (partial_file) directory_.DeallocateFile(*partial_file);
  directory_.DeallocateFile(current_file_);
  if (is_resumed_)
    return absl::AbortedError(
        absl::StrCat(listed.name(), " does not match its SHA-256 after resuming; send it again"));
  return MakeInputError(listed.name(),
                        " does not match its SHA-256; it may have changed during the upload");
}

absl::Status UploadReceiver::SaveProgress() {
  last_save_time_ = absl::Now();
  std::vector<store::StoredFile> files = std::exchange(unsaved_files_, {});
  if (file_index_ && !is_redundant_ && current_file_.received_bytes > 0)
    files.push_back(current_file_);
  if (files.empty() || has_write_error_) return absl::OkStatus();
  const absl::Status sync_status = pack_->Sync();
  has_write_error_ = !sync_status.ok();
  RETURN_IF_ERROR(AnnotateStatus(kStorageSubject, sync_status));

  std::vector<store::StoredFile> superseded;
  RETURN_IF_ERROR(directory_.database().Write([&](Sql& sql) {
    v1::FileList::File key;
    for (const store::StoredFile& file : files) {
      key.set_sha256(file.digest);
      key.set_size(file.size);
      const std::optional<store::StoredFile> existing = store::FindFile(sql, upload_.team_id, key);
      if (existing && (existing->received_bytes > file.received_bytes ||
                       existing->received_bytes == file.size)) {
        // Another stream has received more of the file.
        if (file.received_bytes == file.size) superseded.push_back(file);
        continue;
      }
      if (existing && existing->pack != file.pack) superseded.push_back(*existing);
      store::SaveFile(sql, upload_.team_id, file);
    }
    const bool is_reserved =
        store::ReduceReservation(sql, upload_.id, std::exchange(unsaved_bytes_, 0), clock_());
    return is_reserved ? absl::OkStatus() : MakeExpiredError();
  }));
  for (const store::StoredFile& file : superseded) {
    if (file.pack == pack_name_ || !Appender::IsInUse(directory_.GetPackPath(file.pack)))
      directory_.DeallocateFile(file);
  }
  return absl::OkStatus();
}

}  // namespace endoeval
