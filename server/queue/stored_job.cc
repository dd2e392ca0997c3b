#include "server/queue/stored_job.h"

#include "base/checksum.h"
#include "base/sha256.h"
#include "base/text.h"
#include "server/common/data_loss.h"
#include "server/common/log.h"

namespace endoeval {
namespace {

// About 100 times the measured single-core time of typical jobs.
constexpr absl::Duration kTimePerMegapixel = absl::Seconds(1);
constexpr absl::Duration kTimePerMegabyte = absl::Seconds(1);
constexpr absl::Duration kTimePerPixelFile = absl::Milliseconds(500);
// The pose estimator takes up to 2 s for a frame of 5,000 matches, which is only 80 kB.
constexpr absl::Duration kTimePerTableFile = absl::Seconds(30);

constexpr uint64_t kBlocksPerView = 16;
// Bounds the queries of one poll of an upload. Streams are saved at different times, so stored and
// missing files alternate for a while.
constexpr int kMaxMissCount = 256;

absl::StatusOr<uint64_t> SumRegionBlocks(const FileRegion& source, uint64_t first_block,
                                         uint64_t end_block, Arena& arena) {
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(source));
  uint64_t sum = 0;
  for (uint64_t block = first_block; block < end_block; block += kBlocksPerView) {
    const Arena::Scope scope(arena);
    const uint64_t offset = block * BlockChecksum::kBlockSize;
    const uint64_t end = std::min(
        source.size, std::min(block + kBlocksPerView, end_block) * BlockChecksum::kBlockSize);
    ASSIGN_OR_RETURN(const Bytes bytes, reader.View(offset, end - offset, arena));
    sum += BlockChecksum::SumBlocks(bytes, block);
  }
  return sum;
}

}  // namespace

absl::StatusOr<PredictionFiles> MatchFileList(const ReferenceIndex& index,
                                              const v1::FileList& list) {
  // Matching allocates about 1 kB per file, so large lists are matched serially.
  constexpr int kLargeFileCount = 100'000;
  static std::mutex large_list_mutex;
  std::unique_lock lock(large_list_mutex, std::defer_lock);
  if (list.files_size() > kLargeFileCount) lock.lock();
  Listing listing;
  if (list.origin() == v1::FileList::FILE) listing.origin = Origin::kFile;
  if (list.origin() == v1::FileList::ARCHIVE) listing.origin = Origin::kArchive;
  for (const v1::FileList::File& file : list.files())
    listing.files.push_back({file.name(), file.size()});
  return PredictionFiles::Match(index, list.options(), listing, ScoringMode::kServer);
}

absl::StatusOr<std::unique_ptr<StoredJob>> StoredJob::Open(DataDirectory& directory,
                                                           std::shared_ptr<Reference> reference,
                                                           int64_t team_id,
                                                           const v1::FileList& list) {
  ASSIGN_OR_RETURN(auto stored, Create(directory, std::move(reference), team_id, list));
  RETURN_IF_ERROR(stored->FindFiles(/*require_all=*/true));
  return stored;
}

absl::StatusOr<std::unique_ptr<StoredJob>> StoredJob::Create(DataDirectory& directory,
                                                             std::shared_ptr<Reference> reference,
                                                             int64_t team_id,
                                                             const v1::FileList& list) {
  ASSIGN_OR_RETURN(PredictionFiles predictions, MatchFileList(reference->index(), list));
  std::unique_ptr<StoredJob> stored(
      new StoredJob(directory, team_id, std::move(reference), std::move(predictions)));
  for (const int index : stored->predictions_.GetMatchedFileIndices()) {
    stored->missing_files_.push_back(stored->listed_files_.size());
    stored->listed_files_.push_back(list.files(index));
  }
  stored->files_.resize(stored->listed_files_.size());
  stored->sources_.resize(stored->listed_files_.size());
  stored->verifications_ = std::vector<Verification>(stored->listed_files_.size());
  stored->predictions_.set_verifier(
      [self = stored.get()](size_t file, int part_count, Arena& arena) {
        return self->VerifyPart(file, part_count, self->verifications_[file], arena);
      });
  return stored;
}

absl::Status StoredJob::FindFiles(bool require_all) {
  return directory_.database().Read([&](Sql& sql) {
    int miss_count = 0;
    for (auto next = missing_files_.begin();
         next != missing_files_.end() && miss_count < kMaxMissCount;) {
      const v1::FileList::File& listed = listed_files_[*next];
      std::optional<store::StoredFile> file = store::FindFile(sql, team_id_, listed);
      if (!file || file->received_bytes != listed.size()) {
        if (require_all)
          return absl::AbortedError(absl::StrCat(listed.name(), ": incomplete upload"));
        ++miss_count;
        ++next;
        continue;
      }
      sources_[*next] = directory_.GetRegion(listed.name(), *file);
      files_[*next] = *std::move(file);
      new_files_.push_back(*next);
      next = missing_files_.erase(next);
    }
    return absl::OkStatus();
  });
}

absl::Status StoredJob::VerifyPart(size_t file, uint64_t part_count, Verification& verification,
                                   Arena& arena) const {
  const store::StoredFile& stored = files_[file];
  const uint64_t part = verification.started_count++;
  const auto is_intact = [&]() -> absl::StatusOr<bool> {
    if (stored.checksum == 0) {
      if (part > 0) return true;
      ASSIGN_OR_RETURN(const std::string digest, Sha256::ComputeRegionDigest(sources_[file]));
      return digest == stored.digest;
    }
    const uint64_t block_count = (stored.size - 1) / BlockChecksum::kBlockSize + 1;
    ASSIGN_OR_RETURN(const uint64_t sum,
                     SumRegionBlocks(sources_[file], block_count * part / part_count,
                                     block_count * (part + 1) / part_count, arena));
    verification.sum += sum;
    return ++verification.finished_count < part_count || verification.sum == stored.checksum;
  }();
  if (is_intact.value_or(false)) return absl::OkStatus();
  // A missing or truncated pack is reported as an input error.
  if (!is_intact.ok() && !IsInputError(is_intact.status())) return is_intact.status();
  return MakeDataLossError(stored.pack, " is damaged at byte ", stored.pack_offset);
}

// Damage usually affects several files, so all are verified, and one upload repairs the job.
absl::Status StoredJob::ReportDamage(absl::Status status) {
  if (!absl::IsDataLoss(status)) return status;
  LogError("data_damaged", {{"error", std::string(status.message())}});
  std::vector<absl::Status> statuses(files_.size());
  RETURN_IF_ERROR(ForEachFrame(files_.size(), GetCoreCount(), nullptr, [&](size_t i, Arena& arena) {
    Verification verification;
    if (!files_[i].pack.empty()) statuses[i] = VerifyPart(i, 1, verification, arena);
    return absl::OkStatus();
  }));
  std::vector<std::string> names;
  RETURN_IF_ERROR(directory_.database().Write([&](Sql& sql) {
    for (size_t i = 0; i < files_.size(); ++i) {
      if (!absl::IsDataLoss(statuses[i])) continue;
      store::SetFileDamaged(sql, team_id_, files_[i], true);
      names.push_back(sources_[i].name);
    }
    return absl::OkStatus();
  }));
  if (names.empty()) return MakeDamagedReferenceError();
  return MakeDataLossError("the server's copy of ", JoinTruncated(names),
                           " is damaged; submitting the same files again repairs it");
}

absl::Status StoredJob::CheckHeaders() { return ReportDamage(predictions_.CheckHeaders(sources_)); }

absl::Status StoredJob::ScoreFrames(Backend& backend, const Progress& progress,
                                    const std::stop_token& pause_token) {
  std::vector<std::pair<size_t, FileRegion>> regions;
  for (const size_t file : std::exchange(new_files_, {}))
    regions.emplace_back(file, sources_[file]);
  RETURN_IF_ERROR(ReportDamage(predictions_.AddFiles(std::move(regions))));
  return ReportDamage(scorer_.ScoreFrames(backend, progress, pause_token));
}

absl::Duration StoredJob::ComputeTimeLimit() const {
  const size_t pixel_count = predictions_.CountScoredPixels();
  const absl::Duration time_per_file = pixel_count > 0 ? kTimePerPixelFile : kTimePerTableFile;
  absl::Duration limit = kTimePerMegapixel * (static_cast<double>(pixel_count) / 1e6);
  limit += 20 * absl::Seconds(predictions_.EstimateKernelSeconds());  // Significant only for LPIPS.
  for (const v1::FileList::File& listed : listed_files_)
    limit += time_per_file + kTimePerMegabyte * (static_cast<double>(listed.size()) / 1e6);
  return limit;
}

absl::StatusOr<Outcome> ScoreStoredFiles(DataDirectory& directory,
                                         std::shared_ptr<Reference> reference, int64_t team_id,
                                         const v1::FileList& list, Backend& backend) {
  ASSIGN_OR_RETURN(const auto stored,
                   StoredJob::Open(directory, std::move(reference), team_id, list));
  RETURN_IF_ERROR(stored->ScoreFrames(backend));
  return stored->scorer().Finish();
}

}  // namespace endoeval
