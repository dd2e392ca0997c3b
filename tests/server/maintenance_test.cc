#include <fstream>

#include "server/admin/backup.h"
#include "server/admin/garbage_collection.h"
#include "server/admin/verify.h"
#include "server/store/schema.h"
#include "tests/server/fixture.h"

namespace endoeval::testing {
namespace {

namespace fs = std::filesystem;

class MaintenanceTest : public ChallengeTest {
 protected:
  ptrdiff_t CountFiles(const std::string& subdirectory) const {
    return std::distance(fs::directory_iterator(temporary_directory_ / "data" / subdirectory), {});
  }

  void CorruptByte(const std::string& subdirectory, std::streamoff offset) const {
    std::fstream file(fs::directory_iterator(temporary_directory_ / "data" / subdirectory)->path(),
                      std::ios::in | std::ios::out | std::ios::binary);
    file.seekp(offset).put('!');
  }
};

TEST_F(MaintenanceTest, CollectsAbandonedFilesAndRetainsScoredFiles) {
  const Principal team = AuthenticateTeam("a");
  SubmitAndScore(team, MakeUniformErrors(5));
  const PredictionFiles abandoned = MakeFiles(MakeUniformErrors(6));
  ASSERT_OK(SendFiles(team, abandoned, MakeHandler().BeginUpload(team, abandoned.list).value()));
  temporary_directory_.Write("data/references/crashed.ref", "half");
  ASSERT_OK(CollectGarbage(directory(), now_, absl::InfiniteDuration()));
  EXPECT_EQ(CountFiles("uploads"), 2);
  EXPECT_EQ(CountFiles("references"), 1);

  now_ += kUploadRetentionTime + absl::Seconds(1);
  ASSERT_OK(CollectGarbage(directory(), now_, absl::Hours(48)));
  EXPECT_EQ(VerifyData(directory()).value(),
            "1 reference, 1 uploaded file and 1 result are intact");
  now_ += absl::Hours(24);
  ASSERT_OK(CollectGarbage(directory(), now_, absl::Hours(48)));
  EXPECT_EQ(CountFiles("uploads"), 0);
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
}

TEST_F(MaintenanceTest, RetainsFilesOfPendingSubmissions) {
  ASSERT_OK(SubmitFiles(AuthenticateTeam("a"), MakeFiles(MakeUniformErrors(5))));
  now_ += absl::Hours(1000);
  ASSERT_OK(CollectGarbage(directory(), now_, absl::ZeroDuration()));
  DrainQueue();
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
}

TEST_F(MaintenanceTest, RestoresLeaderboardTokensAndQueue) {
  const std::string token = IssueToken(database(), "a", now_).value();
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  ASSERT_OK(SubmitFiles(AuthenticateTeam("b"), MakeFiles(MakeUniformErrors(3))));
  ASSERT_OK(CreateBackup(directory(), temporary_directory_ / "backup"));
  EXPECT_TRUE(HasError(
      RestoreBackup(temporary_directory_ / "backup", temporary_directory_ / "data"), "not empty"));
  ASSERT_OK(RestoreBackup(temporary_directory_ / "backup", temporary_directory_ / "restored"));
  OpenDataDirectory(temporary_directory_ / "restored", /*url=*/"");
  fs::remove_all(temporary_directory_ / "data");
  DrainQueue();
  EXPECT_EQ(FormatRanking(), "1 b 0.03, 2 a 0.05");
  ASSERT_OK(Authenticate(database(), token));
}

TEST_F(MaintenanceTest, CorruptByteFailsVerificationAndBackup) {
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  CorruptByte("uploads", 1000);
  CorruptByte("references", 5000);
  EXPECT_TRUE(HasError(VerifyData(directory()), "does not match its digest", kExitInternalError));
  EXPECT_TRUE(HasError(CreateBackup(directory(), temporary_directory_ / "backup"),
                       "does not match its hash", kExitInternalError));
  EXPECT_FALSE(fs::exists(temporary_directory_ / "backup"));
}

TEST_F(MaintenanceTest, BackupOmitsDamagedUploadAndRetainsScores) {
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  CorruptByte("uploads", 1000);
  EXPECT_TRUE(HasError(CreateBackup(directory(), temporary_directory_ / "backup"), "data/uploads/",
                       kExitInternalError));
  EXPECT_TRUE(HasError(VerifyData(directory()), "from a:", kExitInternalError));
  EXPECT_EQ(
      CreateBackup(directory(), temporary_directory_ / "backup", /*drop_damaged=*/true).value(),
      "1 reference, 0 uploaded files and 1 result are intact; omitted 1 damaged upload");
  ASSERT_OK(RestoreBackup(temporary_directory_ / "backup", temporary_directory_ / "restored"));
}

TEST_F(MaintenanceTest, RemovingBenchmarkWithEntriesRequiresForceAndDeletesFiles) {
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  ASSERT_OK(SubmitFiles(AuthenticateTeam("b"), MakeFiles(MakeUniformErrors(6))));
  const Job running = *MakeQueue().ClaimJob("w").value();
  EXPECT_TRUE(HasError(RemoveBenchmark(directory(), "b", false, now_), "2 submissions"));
  ASSERT_OK(RemoveBenchmark(directory(), "b", true, now_));
  ASSERT_OK(MakeQueue().FinishJob(running, Outcome()));
  EXPECT_TRUE(HasError(RemoveBenchmark(directory(), "b", true, now_), "no benchmark 'b'"));
  EXPECT_EQ(CountFiles("references"), 0);
  now_ += absl::Hours(100);
  ASSERT_OK(CollectGarbage(directory(), now_, absl::InfiniteDuration()));
  EXPECT_EQ(VerifyData(directory()).value(),
            "0 references, 0 uploaded files and 0 results are intact");
}

TEST_F(MaintenanceTest, MigrationIsAtomicAndNewerSchemaIsRejected) {
  std::vector<SchemaStep> steps(GetSchemaSteps().begin(), GetSchemaSteps().end());
  steps.insert(steps.end(), {{"CREATE TABLE later (id {ID})"}, {"NOT SQL"}});
  const auto has_new_table = [&] {
    return database().Fetch([](Sql& sql) { return sql.HasTable("later"); }).value();
  };
  EXPECT_FALSE(MigrateSchema(database(), steps).ok());
  EXPECT_FALSE(has_new_table());
  steps.pop_back();
  ASSERT_OK(MigrateSchema(database(), steps));
  EXPECT_TRUE(has_new_table());

  leaderboards_.reset();
  context_.reset();
  const auto before = ReadSmallFile(temporary_directory_ / "data/endoeval.sqlite");
  EXPECT_TRUE(HasError(ChallengeContext::Open(temporary_directory_ / "data",
                                              DataDirectory::Mode::kCreateIfMissing, url_),
                       "use a newer endoeval-server"));
  EXPECT_TRUE(ReadSmallFile(temporary_directory_ / "data/endoeval.sqlite") == before);
}

}  // namespace
}  // namespace endoeval::testing
