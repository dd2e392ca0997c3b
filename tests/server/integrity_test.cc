#include <fstream>

#include "server/admin/garbage_collection.h"
#include "server/admin/verify.h"
#include "tests/server/fixture.h"

namespace endoeval::testing {
namespace {

namespace fs = std::filesystem;

class IntegrityTest : public ChallengeTest {
 protected:
  fs::path FindOnlyFile(const char* directory) {
    return fs::directory_iterator(temporary_directory_ / "data" / directory)->path();
  }

  static void FlipBit(const fs::path& path, int offset) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(offset).get();
    file.seekp(offset).put(static_cast<char>(byte ^ 8));
  }

  // Corrupts `column` in the row whose `key` is 1.
  void FlipStoredBit(const std::string& table, const std::string& column, const std::string& key) {
    ASSERT_OK(database().Write([&](Sql& sql) {
      std::string blob = sql.RunQuery(absl::StrCat("SELECT ", column, " FROM ", table, " WHERE ",
                                                   key, " = 1"))[0][0]
                             .text;
      blob[blob.size() / 2] ^= 1;
      sql.RunQuery(absl::StrCat("UPDATE ", table, " SET ", column, " = $1 WHERE ", key, " = 1"),
                   Blob{blob});
      return absl::OkStatus();
    }));
  }
};

TEST_F(IntegrityTest, WithholdsDamagedResultUntilRescore) {
  const Principal team = AuthenticateTeam("a");
  SubmitAndScore(team, MakeUniformErrors(5));
  FlipStoredBit("results", "summary", "submission");
  EXPECT_TRUE(HasError(leaderboards_->GetLeaderboard(Principal(), "b"),
                       "result of submission 1 is damaged", kExitInternalError));
  EXPECT_TRUE(
      HasError(VerifyData(directory()), "results.summary of submission 1", kExitInternalError));
  const auto listed = MakeCatalog().ListSubmissions(team, {});
  EXPECT_TRUE(listed.value().at(0).metrics().empty());
  ASSERT_OK(RescoreWithDepth(100));
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
  ASSERT_OK(VerifyData(directory()));
}

TEST_F(IntegrityTest, DamagedUploadFailsRescoreUntilResubmitted) {
  const Principal team = AuthenticateTeam("a");
  SubmitAndScore(team, MakeUniformErrors(5));
  FlipBit(FindOnlyFile("uploads"), 403);
  EXPECT_TRUE(HasError(RescoreWithDepth(125), "is damaged"));
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
  EXPECT_TRUE(SubmitFiles(team, MakeFiles(MakeUniformErrors(5))).value().is_repeated);
  ASSERT_OK(RescoreWithDepth(125));
  EXPECT_EQ(FormatRanking(), "1 a 0.16");
  ASSERT_OK(VerifyData(directory()));
}

TEST_F(IntegrityTest, DamagedStoredHeaderAbortsInsteadOfRefusing) {
  const Principal team = AuthenticateTeam("a");
  SubmitAndScore(team, MakeUniformErrors(5));
  FlipBit(FindOnlyFile("uploads"), 1);
  const PredictionFiles files = MakeFiles({5, 5, 5, 5, 5, 5, 5, 13});
  EXPECT_TRUE(absl::IsAborted(SubmitFiles(team, files).status()));
  const int id = SubmitFiles(team, files).value().id;
  DrainQueue();
  EXPECT_EQ(GetSubmission(id).metrics().at("abs_rel"), 0.06);
}

TEST_F(IntegrityTest, TruncatedPackFailsJobAndOneUploadRepairsAllFiles) {
  const Principal team = AuthenticateTeam("a");
  const DepthErrors errors = {1, 2, 3, 4, 5, 6, 7, 12};
  const int id = SubmitFiles(team, MakeFiles(errors)).value().id;
  fs::resize_file(FindOnlyFile("uploads"), 10);
  DrainQueue();
  EXPECT_EQ(GetSubmission(id).state(), v1::Submission::FAILED);
  SubmitAndScore(team, errors);
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
}

TEST_F(IntegrityTest, DamagedReferenceFrameFailsJobWithoutDisclosingPath) {
  FlipBit(FindOnlyFile("references"), 4096 + 403);
  const v1::Submission submission =
      GetSubmission(SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5)));
  EXPECT_EQ(submission.state(), v1::Submission::FAILED);
  EXPECT_THAT(submission.message(), ::testing::HasSubstr("reference is damaged"));
  EXPECT_FALSE(submission.message().contains('/'));
}

TEST_F(IntegrityTest, TruncatedReferenceIsIsolatedAndRepairedByRescore) {
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  fs::resize_file(FindOnlyFile("references"), 8192);
  OpenDataDirectory(temporary_directory_ / "data", url_);
  ImportBenchmark("other", 50);
  EXPECT_EQ(MakeCatalog().ListBenchmarks(Principal()).value().at(0).name(), "other");
  EXPECT_FALSE(std::string(leaderboards_->GetLeaderboard(Principal(), "b").status().message())
                   .contains('/'));
  ASSERT_OK(RescoreWithDepth(100));
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
  ASSERT_OK(VerifyData(directory()));
}

TEST_F(IntegrityTest, DamagedFileListOrRulesDoNotBlockQueue) {
  ImportBenchmark("other", 50);
  const Principal team = AuthenticateTeam("a");
  ASSERT_OK(SubmitFiles(team, MakeFiles(MakeUniformErrors(1))));
  FlipStoredBit("submission_files", "files", "submission");
  SubmitAndScore(team, MakeUniformErrors(5));
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
  ASSERT_OK(SubmitFiles(team, MakeFiles(MakeUniformErrors(2))));
  PredictionFiles files = MakeFiles(MakeUniformErrors(3));
  files.list.set_benchmark("other");
  const int id = SubmitFiles(team, files).value().id;
  FlipStoredBit("benchmarks", "rules", "id");
  DrainQueue();
  EXPECT_EQ(GetSubmission(id).state(), v1::Submission::SCORED);
  EXPECT_TRUE(HasError(VerifyData(directory()), "benchmarks.rules of id 1", kExitInternalError));
  ASSERT_OK(RemoveBenchmark(directory(), "b", /*force=*/true, now_));
  ASSERT_OK(VerifyData(directory()));
}

TEST_F(IntegrityTest, ReportsDamagedDetailsUntilCleared) {
  const int id = SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  FlipStoredBit("submissions", "details", "id");
  ASSERT_OK(SetSubmissionHidden(database(), id, false, now_));
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
  EXPECT_TRUE(HasError(VerifyData(directory()), "submissions.details", kExitInternalError));
  EXPECT_THAT(VerifyData(directory(), /*drop_damaged=*/true).value(),
              ::testing::HasSubstr("cleared 1"));
}

TEST_F(IntegrityTest, InterruptedRescoreIsInvisibleAndGarbageCollected) {
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  SubmitAndScore(AuthenticateTeam("b"), MakeUniformErrors(6));
  const auto interrupt = [](const std::string& progress) {
    if (progress.contains("submission 2")) throw std::runtime_error("interrupted");
  };
  EXPECT_THROW(RescoreWithDepth(125, 1, {.report_progress = interrupt}).IgnoreError(),
               std::runtime_error);
  EXPECT_EQ(ListFullResults(database(), 1).value().size(), 1);
  ASSERT_OK(CollectGarbage(directory(), now_, absl::InfiniteDuration()));
  EXPECT_EQ(std::distance(fs::directory_iterator(temporary_directory_ / "data/references"), {}), 1);
  EXPECT_EQ(FormatRanking(), "1 a 0.05, 2 b 0.06");
}

}  // namespace
}  // namespace endoeval::testing
