#include "base/parallel.h"
#include "tests/server/fixture.h"

namespace endoeval::testing {
namespace {

using SubmissionTest = ChallengeTest;

TEST_F(SubmissionTest, DeduplicatesIdenticalFilesWithoutChargingQuota) {
  SetRules([](Rules& rules) { rules.set_total_quota(1); });
  const Principal team = AuthenticateTeam("a");
  const int id = SubmitAndScore(team, MakeUniformErrors(5));
  const AcceptedSubmission duplicate = SubmitFiles(team, MakeFiles(MakeUniformErrors(5))).value();
  EXPECT_TRUE(duplicate.is_repeated);
  EXPECT_EQ(duplicate.id, id);
  EXPECT_TRUE(HasError(SubmitFiles(team, MakeFiles(MakeUniformErrors(6))), "quota of 1 submission",
                       kExitPermissionError));
}

TEST_F(SubmissionTest, ResetsDailyQuotaAtMidnightUtc) {
  SetRules([](Rules& rules) { rules.set_daily_quota(1); });
  const Principal team = AuthenticateTeam("a");
  SubmitAndScore(team, MakeUniformErrors(5));
  now_ += absl::Hours(12) - absl::Seconds(1);
  EXPECT_TRUE(HasError(SubmitFiles(team, MakeFiles(MakeUniformErrors(6))), "daily quota",
                       kExitPermissionError));
  now_ += absl::Seconds(1);
  ASSERT_OK(SubmitFiles(team, MakeFiles(MakeUniformErrors(6))));
}

TEST_F(SubmissionTest, ConcurrentSubmissionsCannotExceedQuota) {
  SetRules([](Rules& rules) { rules.set_total_quota(2); });
  const Principal team = AuthenticateTeam("a");
  std::atomic<int> admitted_count = 0;
  ASSERT_OK(ParallelFor(12, 12, [&](size_t i, int /*thread*/) {
    admitted_count += static_cast<int>(
        SubmitFiles(team, MakeFiles(MakeUniformErrors(static_cast<float>(i)))).ok());
    return absl::OkStatus();
  }));
  EXPECT_EQ(admitted_count, 2);
}

TEST_F(SubmissionTest, AppliesDeadlineToFileListAndGracePeriodToUpload) {
  SetRules([&](Rules& rules) { rules.set_closes(absl::ToUnixSeconds(now_) + 1); });
  const Principal team = AuthenticateTeam("a");
  const PredictionFiles first_files = MakeFiles(MakeUniformErrors(1)),
                        second_files = MakeFiles(MakeUniformErrors(2));
  ASSERT_OK(MakeHandler().BeginUpload(team, first_files.list));
  const v1::WantedFiles requested = MakeHandler().BeginUpload(team, second_files.list).value();
  now_ += absl::Seconds(1);
  EXPECT_TRUE(HasError(SubmitFiles(team, MakeFiles(MakeUniformErrors(3))), "closed at",
                       kExitPermissionError));
  now_ += absl::Minutes(59);
  ASSERT_OK(SubmitFiles(team, first_files));  // Restarts the upload, as a reconnecting client does.
  ASSERT_OK(SendFiles(team, second_files, requested));
  now_ += absl::Minutes(1);
  EXPECT_TRUE(
      HasError(MakeHandler().AcceptSubmission(team, requested.upload(), MakeDetails("m"), false),
               "60 minutes to finish", kExitPermissionError));
  EXPECT_TRUE(SubmitFiles(team, first_files).value().is_repeated);
}

TEST_F(SubmissionTest, CheckBeforeOpeningChargesNoQuotaAndStoresNoScore) {
  SetRules([&](Rules& rules) { rules.set_opens(absl::ToUnixSeconds(now_) + 1); });
  const Principal team = AuthenticateTeam("a");
  PredictionFiles files = MakeFiles(MakeUniformErrors(1));
  EXPECT_TRUE(HasError(SubmitFiles(team, files), "opens at", kExitPermissionError));
  files.list.set_check_only(true);
  const int id = SubmitFiles(team, files).value().id;
  DrainQueue();
  EXPECT_EQ(GetSubmission(id).state(), v1::Submission::CHECKED);
  EXPECT_TRUE(HasError(ListFullResults(database(), id), "with a result"));
  EXPECT_EQ(MakeCatalog().ListBenchmarks(team).value()[0].quota().left_today(), 10);
}

TEST_F(SubmissionTest, ResumesInterruptedUploadOnlyForSameTeam) {
  const Principal team = AuthenticateTeam("a");
  const PredictionFiles files = MakeFiles(MakeUniformErrors(5));
  const v1::WantedFiles first = MakeHandler().BeginUpload(team, files.list).value();
  ASSERT_EQ(first.files_size(), 1);  // The eight files are identical.
  {
    const auto receiver = MakeHandler().OpenReceiver(team, first.upload()).value();
    v1::Chunk chunk;
    chunk.set_data(files.bytes[0].substr(0, 1001));
    ASSERT_OK(receiver->AddChunk(chunk));
    ASSERT_OK(receiver->SaveProgress());
  }
  EXPECT_TRUE(
      HasError(MakeHandler().AcceptSubmission(team, first.upload(), MakeDetails("m"), false),
               "incomplete upload", kExitInternalError));
  EXPECT_EQ(MakeHandler().BeginUpload(team, files.list).value().files(0).offset(), 1001);
  SubmitAndScore(team, MakeUniformErrors(5));
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
  EXPECT_EQ(
      MakeHandler().BeginUpload(AuthenticateTeam("other"), files.list).value().files(0).offset(),
      0);
  EXPECT_FALSE(MakeHandler().OpenReceiver(AuthenticateTeam("other"), first.upload()).ok());
}

TEST_F(SubmissionTest, DiscardsDataWithWrongDigestOrSize) {
  const Principal team = AuthenticateTeam("a");
  PredictionFiles files = MakeFiles(MakeUniformErrors(5));
  files.bytes[0].back() ^= 1;
  EXPECT_TRUE(HasError(SubmitFiles(team, files), "does not match its SHA-256"));
  files.bytes[0] += "more";
  EXPECT_TRUE(HasError(SubmitFiles(team, files), "exceeds the listed size"));
  EXPECT_EQ(MakeHandler().BeginUpload(team, files.list).value().files(0).offset(), 0);
}

TEST_F(SubmissionTest, EnforcesStoragePendingAndUnchargedLimits) {
  const Principal team = AuthenticateTeam("a");
  context_->limits.max_stored_bytes = 6000;
  EXPECT_TRUE(
      HasError(SubmitFiles(team, MakeFiles({1, 2, 3})), "limit of 6.0 kB", kExitPermissionError));
  context_->limits = {
      .max_stored_bytes = std::nullopt, .max_pending_count = 1, .max_uncharged_per_hour = 1};
  PredictionFiles check = MakeFiles(MakeUniformErrors(1));
  check.list.set_check_only(true);
  ASSERT_OK(SubmitFiles(team, check));
  EXPECT_TRUE(HasError(SubmitFiles(team, MakeFiles(MakeUniformErrors(2))), "pending submissions",
                       kExitPermissionError));
  DrainQueue();
  EXPECT_TRUE(HasError(SubmitFiles(team, check), "within an hour", kExitPermissionError));
  now_ += absl::Hours(1);
  ASSERT_OK(SubmitFiles(team, check));
}

TEST_F(SubmissionTest, RevocationIsImmediateAndAffectsOnlyOneToken) {
  const std::string first = IssueToken(database(), "a", now_).value();
  const std::string second = IssueToken(database(), "a", now_).value();
  ASSERT_OK(RevokeTokens(database(), 1, "", now_));
  EXPECT_TRUE(HasError(Authenticate(database(), first), "revoked", kExitPermissionError));
  EXPECT_EQ(Authenticate(database(), second).value().team.name, "a");
}

}  // namespace
}  // namespace endoeval::testing
