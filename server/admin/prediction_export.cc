#include "server/admin/prediction_export.h"

#include "base/file_tree.h"
#include "base/sha256.h"
#include "server/common/data_loss.h"
#include "server/store/submissions.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

absl::Status CopyVerifiedRegion(const FileRegion& region, const std::string& digest,
                                const fs::path& path) {
  constexpr uint64_t kChunkSize = uint64_t{4} << 20;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);  // File::Create() reports a failure.
  ASSIGN_OR_RETURN(const File output, AnnotateStatus(path, File::Create(path)));
  absl::Status damaged = MakeDataLossError(region.name, ": the stored copy is damaged");
  const absl::StatusOr<RegionReader> reader = RegionReader::Open(region);
  Sha256 hash;
  std::vector<uint8_t> buffer;
  for (uint64_t offset = 0; offset < region.size; offset += kChunkSize) {
    buffer.resize(std::min(kChunkSize, region.size - offset));
    if (!reader.ok() || !reader->Read(offset, buffer).ok()) return damaged;
    hash.Add(buffer);
    RETURN_IF_ERROR(AnnotateStatus(path, output.Write(offset, buffer)));
  }
  return hash.Finish() == digest ? absl::OkStatus() : damaged;
}

absl::StatusOr<v1::PredictionOptions> CopyFiles(DataDirectory& directory, int id,
                                                const fs::path& output_directory) {
  std::vector<std::pair<FileRegion, std::string>> sources;
  v1::PredictionOptions options;
  RETURN_IF_ERROR(directory.database().Read([&](Sql& sql) -> absl::Status {
    const std::optional<store::Submission> submission = store::FindSubmission(sql, id);
    const std::optional<v1::FileList> list = store::FindSubmissionFiles(sql, id);
    if (!submission || !list || list->files().empty()) return MakeDamagedListError();
    options = list->options();
    for (const v1::FileList::File& file : list->files()) {
      if (file.name().empty()) continue;  // It was not matched, and so not uploaded.
      // The name becomes a path here, so it must stay within `output_directory`.
      if (!CheckListedName(file.name()).ok() || file.name().contains('\0'))
        return MakeDamagedListError();
      const std::optional<store::StoredFile> stored =
          store::FindFile(sql, submission->team_id, file);
      if (!stored || stored->received_bytes != file.size())
        return MakeDataLossError(file.name(), ": the file is no longer stored");
      sources.emplace_back(directory.GetRegion(file.name(), *stored), file.sha256());
    }
    return absl::OkStatus();
  }));
  for (const auto& [region, digest] : sources)
    RETURN_IF_ERROR(CopyVerifiedRegion(region, digest, output_directory / region.name));
  return options;
}

}  // namespace

absl::StatusOr<v1::PredictionOptions> ExportPredictions(DataDirectory& directory, int id,
                                                        const fs::path& output_directory) {
  absl::StatusOr<v1::PredictionOptions> options = CopyFiles(directory, id, output_directory);
  if (std::error_code error; !options.ok()) fs::remove_all(output_directory, error);
  return options;
}

}  // namespace endoeval
