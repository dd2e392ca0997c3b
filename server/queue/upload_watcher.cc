#include "server/queue/upload_watcher.h"

#include <algorithm>

#include "base/checksum.h"
#include "server/store/benchmarks.h"

namespace endoeval {
namespace {

constexpr size_t kMaxWatchedUploads = 16;
// An upload without progress is polled less often after the first time, and forgotten after the
// second.
constexpr absl::Duration kIdleUploadTime = absl::Seconds(5);
constexpr absl::Duration kAbandonedUploadTime = absl::Minutes(2);

std::string ComputeListDigest(const v1::FileList& files) {
  return ComputeXxh128(AsBytes(files.SerializeAsString()));
}

}  // namespace

absl::Status UploadWatcher::AddEntry(const store::UploadProgress& progress) {
  std::optional<store::Upload> upload;
  std::optional<store::Benchmark> benchmark;
  RETURN_IF_ERROR(directory_.database().Write([&](Sql& sql) {
    if (store::ClaimUpload(sql, progress.id, worker_))
      upload = store::FindUpload(sql, progress.team_id, progress.id);
    if (upload) benchmark = store::FindIntactBenchmark(sql, upload->benchmark_id);
    return absl::OkStatus();
  }));
  if (!benchmark) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::shared_ptr<Reference> reference,
                   references_.LoadReference(benchmark->reference_version));
  ASSIGN_OR_RETURN(auto job, StoredJob::Create(directory_, std::move(reference), upload->team_id,
                                               upload->files));
  entries_.push_back({upload->id,
                      ComputeListDigest(upload->files),
                      {upload->team_id, benchmark->reference_version.id, std::move(job)}});
  return absl::OkStatus();
}

Checkpoint* UploadWatcher::PollUploads() {
  is_receiving_ = false;
  const absl::Time now = clock_();
  const auto uploads = directory_.database().Fetch(
      [&](Sql& sql) { return store::ListUploadsSince(sql, now - kAbandonedUploadTime); });
  if (!uploads.ok()) return nullptr;
  const auto find_upload = [&](const Entry& entry) {
    return std::ranges::find(*uploads, entry.upload_id, &store::UploadProgress::id);
  };
  // BeginUpload clears the worker, so a restarted upload is claimed anew.
  entries_.remove_if([&](const Entry& entry) {
    const auto upload = find_upload(entry);
    return !entry.checkpoint.stored_job || upload == uploads->end() || upload->worker != worker_;
  });
  const auto claimable = std::ranges::find_if(*uploads, [&](const store::UploadProgress& upload) {
    return upload.worker.empty() && upload.reserved_bytes >= min_upload_bytes_ &&
           upload.update_time > now - kIdleUploadTime &&
           std::ranges::none_of(entries_, [&](const Entry& entry) {
             return entry.checkpoint.team_id == upload.team_id;
           });
  });
  if (claimable != uploads->end() && entries_.size() < kMaxWatchedUploads)
    AddEntry(*claimable).IgnoreError();

  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const absl::Time update_time = find_upload(*entry)->update_time;
    is_receiving_ |= update_time > now - kIdleUploadTime;
    StoredJob& job = *entry->checkpoint.stored_job;
    if (std::exchange(entry->update_time, update_time) != update_time)
      job.FindFiles(/*require_all=*/false).IgnoreError();
    if (!job.has_new_files() && !entry->checkpoint.is_paused) continue;
    entries_.splice(entries_.end(), entries_, entry);
    return &entry->checkpoint;
  }
  return nullptr;
}

Checkpoint UploadWatcher::TakeCheckpoint(int64_t team_id, const v1::FileList& files) {
  const auto entry = std::ranges::find(entries_, team_id,
                                       [](const Entry& entry) { return entry.checkpoint.team_id; });
  if (entry == entries_.end() || entry->list_digest != ComputeListDigest(files)) return {};
  Checkpoint checkpoint = std::move(entry->checkpoint);
  entries_.erase(entry);
  return checkpoint;
}

}  // namespace endoeval
