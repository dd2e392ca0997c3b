#include "server/common/challenge_context.h"

#include "datasets/prepared_file.h"
#include "server/store/postgres.h"

namespace endoeval {
namespace {

// Completes the migration from schema version 1, which stores no copies of the reference indexes.
absl::Status SaveMissingIndexes(DataDirectory& directory) {
  ASSIGN_OR_RETURN(const auto versions,
                   directory.database().Fetch(store::ListVersionsWithoutIndex));
  for (const store::ReferenceVersion& version : versions) {
    const auto reference = OpenPreparedFile(directory.GetReferencePath(version.file));
    if (!reference.ok()) continue;
    RETURN_IF_ERROR(directory.database().Write([&](Sql& sql) {
      store::SaveReferenceIndex(sql, version.id, (*reference)->index());
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChallengeContext>> ChallengeContext::Open(
    const std::filesystem::path& root, DataDirectory::Mode mode, const std::string& url) {
  ASSIGN_OR_RETURN(std::unique_ptr<DataDirectory> directory, DataDirectory::Open(root, mode, url));
  RETURN_IF_ERROR(SaveMissingIndexes(*directory));
  return std::unique_ptr<ChallengeContext>(new ChallengeContext(std::move(directory)));
}

void ChallengeContext::ListenForNotifications() {
  if (directory_->url().empty()) return;
  listener_ = std::jthread([this](const std::stop_token& stop_token) {
    ListenToPostgres(directory_->url(), stop_token, [this] {
      events.job_queued.NotifyAll();
      events.submission_updated.NotifyAll();
    });
  });
}

}  // namespace endoeval
