#include <thread>

#include "tests/server/fixture.h"

namespace endoeval::testing {
namespace {

using QueueTest = ChallengeTest;

// Simulates a GPU with a sticky error.
class FailingBackend final : public Backend {
  std::string name() const override { return "cuda"; }
  absl::StatusOr<ExecutionContext> AcquireContext(CallerStream /*stream*/) override {
    return MakeInternalError("CUDA failed");
  }
};

TEST_F(QueueTest, SchedulesTeamsRoundRobin) {
  const Principal busy = AuthenticateTeam("busy"), other = AuthenticateTeam("other");
  for (const float error : {1.0F, 2.0F, 3.0F})
    ASSERT_OK(SubmitFiles(busy, MakeFiles(MakeUniformErrors(error))));
  for (const float error : {1.0F, 2.0F})
    ASSERT_OK(SubmitFiles(other, MakeFiles(MakeUniformErrors(error))));
  EXPECT_EQ(GetSubmission(4).queue_position(), 2);
  std::vector<int> order;
  while (const std::optional<Job> job = MakeQueue().ClaimJob("w").value())
    order.push_back(job->submission.id());
  EXPECT_THAT(order, ::testing::ElementsAre(1, 4, 2, 5, 3));
}

TEST_F(QueueTest, RunsLastAttemptOnCpuAfterGpuErrors) {
  const Principal team = AuthenticateTeam("a");
  const int id = SubmitFiles(team, MakeFiles(MakeUniformErrors(5))).value().id;
  FailingBackend failing_backend;
  Worker worker = MakeWorker(failing_backend);
  for (int attempt = 1; attempt < kMaxFailureCount; ++attempt)
    EXPECT_TRUE(HasError(worker.RunNextJob(), "CUDA failed", kExitInternalError));
  ASSERT_OK(worker.RunNextJob());
  EXPECT_EQ(MakeCatalog().ViewSubmission(team, id).value().result->backend(), "cpu");
}

TEST_F(QueueTest, FailsRepeatedlyCrashingJobAndRefundsQuota) {
  SetRules([](Rules& rules) { rules.set_total_quota(1); });
  const Principal team = AuthenticateTeam("a");
  const int id = SubmitFiles(team, MakeFiles(MakeUniformErrors(5))).value().id;
  for (int attempt = 0; attempt < kMaxFailureCount; ++attempt) {
    ASSERT_TRUE(MakeQueue().ClaimJob("w").value());
    ASSERT_OK(MakeQueue().ReleaseJobs("w", FailureSource::kJob));
  }
  EXPECT_EQ(GetSubmission(id).state(), v1::Submission::FAILED);
  EXPECT_NE(SubmitAndScore(team, MakeUniformErrors(5)), id);
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
}

TEST_F(QueueTest, ServerRestartsDoNotCountAsFailures) {
  ASSERT_OK(SubmitFiles(AuthenticateTeam("a"), MakeFiles(MakeUniformErrors(5))));
  for (int restart = 0; restart < 2 * kMaxFailureCount; ++restart) {
    ASSERT_TRUE(MakeQueue().ClaimJob("w").value());
    ASSERT_OK(MakeQueue().ReleaseJobs("", FailureSource::kServerShutdown));
  }
  DrainQueue();
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
}

TEST_F(QueueTest, RequeuesJobOnLeaseExpiryAndDiscardsStaleResult) {
  const int id = SubmitFiles(AuthenticateTeam("a"), MakeFiles(MakeUniformErrors(5))).value().id;
  const Job slow = *MakeQueue().ClaimJob("slow").value();
  now_ += kLeaseDuration;
  ASSERT_OK(MakeQueue().SendHeartbeat(slow, 1, 8));
  now_ += kLeaseDuration;
  EXPECT_FALSE(MakeQueue().ClaimJob("other").value());
  now_ += absl::Seconds(1);
  const Job second = *MakeQueue().ClaimJob("other").value();
  ASSERT_OK(MakeQueue().FinishJob(slow, MakeInputError("late")));
  EXPECT_EQ(GetSubmission(id).state(), v1::Submission::RUNNING);
  ASSERT_OK(MakeQueue().FinishJob(second, ScoreJob(second)));
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
}

TEST_F(QueueTest, TwoWorkersScoreEachSubmissionOnce) {
  for (int i = 0; i < 12; ++i)
    ASSERT_OK(SubmitFiles(AuthenticateTeam(absl::StrCat("t", i)), MakeFiles(MakeUniformErrors(5))));
  {
    const std::jthread other([&] { DrainQueue(); });
    DrainQueue();
  }
  for (int id = 1; id <= 12; ++id) EXPECT_EQ(ListFullResults(database(), id).value().size(), 1);
}

TEST_F(QueueTest, PausedJobKeepsLeaseAndCountsNoAttempt) {
  const int id = SubmitFiles(AuthenticateTeam("a"), MakeFiles(MakeUniformErrors(5))).value().id;
  for (int slice = 0; slice < 40; ++slice) {
    ASSERT_OK(MakeQueue().PauseJob(*MakeQueue().ClaimJob("w").value(), 1, 8, /*keep_lease=*/true));
    EXPECT_FALSE(MakeQueue().ClaimJob("other").value());
  }
  ASSERT_OK(MakeQueue().ReleaseJobs("w", FailureSource::kJob));
  const Job job = *MakeQueue().ClaimJob("other").value();
  EXPECT_EQ(job.submission.failure_count, 1);
  EXPECT_EQ(MakeQueue().SendHeartbeat(job, 1, 8).value(), QueueState::kNoJobClaimable);
  ASSERT_OK(SubmitFiles(AuthenticateTeam("b"), MakeFiles(MakeUniformErrors(5))));
  EXPECT_EQ(MakeQueue().SendHeartbeat(job, 1, 8).value(), QueueState::kJobClaimable);
  ASSERT_OK(MakeCatalog().CancelSubmission(Principal::MakeOrganiser(), id));
  EXPECT_EQ(MakeQueue().SendHeartbeat(job, 1, 8).value(), QueueState::kJobLost);
}

TEST_F(QueueTest, PausingAfterEveryFrameDoesNotChangeResult) {
  ASSERT_OK(SubmitFiles(AuthenticateTeam("a"), MakeFiles({1, 2, 3, 4, 5, 6, 7, 8})));
  const Job job = *MakeQueue().ClaimJob("w").value();
  const auto reference = context_->references().LoadReference(job.reference_version).value();
  const auto stored =
      StoredJob::Open(directory(), reference, job.submission.team_id, *job.files).value();
  std::stop_source pause_source;
  pause_source.request_stop();
  for (size_t count = 1; count <= 8; ++count) {
    ASSERT_OK(stored->ScoreFrames(*backend_, nullptr, pause_source.get_token()));
    EXPECT_EQ(stored->scorer().done_count(), count);
  }
  const Outcome expected = ScoreJob(job).value();
  EXPECT_EQ(stored->scorer().Finish()->DebugString(), expected.DebugString());
}

TEST_F(QueueTest, RevokingLastTokenAbortsUploads) {
  const Principal team = AuthenticateTeam("a");
  const PredictionFiles files = MakeFiles(MakeUniformErrors(5));
  const v1::WantedFiles requested = MakeHandler().BeginUpload(team, files.list).value();
  ASSERT_OK(RevokeTokens(database(), std::nullopt, "a", now_));
  EXPECT_TRUE(absl::IsAborted(SendFiles(team, files, requested)));
}

}  // namespace
}  // namespace endoeval::testing
