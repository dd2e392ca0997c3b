// An in-process server without network listeners, on a fake clock.
#pragma once

#include "kernels/cpu/backend.h"
#include "server/admin/import.h"
#include "server/admin/moderation.h"
#include "server/admin/rescore.h"
#include "server/admin/rules.h"
#include "server/admin/teams.h"
#include "server/admin/tokens.h"
#include "server/common/challenge_context.h"
#include "server/leaderboard/leaderboard_cache.h"
#include "server/queue/worker.h"
#include "server/submission/submission_catalog.h"
#include "server/submission/submission_handler.h"
#include "tests/support/temporary_directory.h"

namespace endoeval::testing {

// The benchmark "b" has the sequences s0 to s7, each with one frame of depth 100, scored without
// alignment. A prediction of 100 + e therefore has Abs Rel e / 100.
class ChallengeTest : public ::testing::Test {
 protected:
  using DepthErrors = std::array<float, 8>;

  struct PredictionFiles {
    v1::FileList list;
    std::vector<std::string> bytes;
  };

  void SetUp() override;

  // Replaces `context_` and `leaderboards_`.
  void OpenDataDirectory(const std::filesystem::path& root, const std::string& url);

  Database& database() { return context_->database(); }
  DataDirectory& directory() { return context_->directory(); }
  JobQueue MakeQueue();
  Worker MakeWorker(Backend& backend);
  SubmissionCatalog MakeCatalog();
  SubmissionHandler MakeHandler();
  RuleEditor MakeRuleEditor();

  void ImportBenchmark(const std::string& name, float depth);
  std::unique_ptr<Reference> MakeReference(float depth, int frame_count = 1);
  // Rescores "b" against MakeReference(). Returns the number of scored submissions.
  absl::StatusOr<int> RescoreWithDepth(float depth, int frame_count = 1,
                                       const RescoreOptions& options = {});
  // Issues a token for the team `name`, and returns its principal.
  Principal AuthenticateTeam(const std::string& name);
  void SetRules(const std::function<void(Rules&)>& change);

  static PredictionFiles MakeFiles(const DepthErrors& errors);
  static DepthErrors MakeUniformErrors(float error) {
    return {error, error, error, error, error, error, error, error};
  }
  static v1::Details MakeDetails(const std::string& method);

  absl::Status SendFiles(const Principal& team, const PredictionFiles& files,
                         const v1::WantedFiles& requested);
  // Begins the upload, sends the files and accepts the submission.
  absl::StatusOr<AcceptedSubmission> SubmitFiles(const Principal& team,
                                                 const PredictionFiles& files);
  absl::StatusOr<Outcome> ScoreJob(const Job& job);
  void DrainQueue();
  // Returns the submission id.
  int SubmitAndScore(const Principal& team, const DepthErrors& errors);

  v1::Submission GetSubmission(int id);
  // Returns the rank, team and Abs Rel of each entry, such as "1 a 0.05, 2 b 0.1".
  std::string FormatRanking();

  TemporaryDirectory temporary_directory_;
  std::string url_;  // Selects a new schema if ENDOEVAL_TEST_DATABASE is set; otherwise empty.
  // Noon tomorrow: no test crosses midnight, and no file has a later modification time.
  absl::Time now_ =
      absl::FromCivil(absl::ToCivilDay(absl::Now(), absl::UTCTimeZone()) + 1, absl::UTCTimeZone()) +
      absl::Hours(12);
  std::unique_ptr<ChallengeContext> context_;
  std::unique_ptr<LeaderboardCache> leaderboards_;
  std::unique_ptr<Backend> backend_ = cpu::CreateBackend();
};

}  // namespace endoeval::testing
