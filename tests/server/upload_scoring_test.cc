// Scoring the files of an upload before it is submitted.
#include <fstream>

#include "tests/server/fixture.h"

namespace endoeval::testing {
namespace {

class UploadScoringTest : public ChallengeTest {
 protected:
  void SetUp() override {
    ChallengeTest::SetUp();
    team_ = AuthenticateTeam("a");
    requested_ = MakeHandler().BeginUpload(team_, files_.list).value();
    worker_.emplace(MakeQueue(), context_->events, directory(), context_->references(), *backend_,
                    Worker::Options{"early", absl::Minutes(5), /*min_upload_bytes=*/1});
  }

  // Sends the files at `indices`, and returns whether the worker then scores something.
  bool SendAndScore(std::initializer_list<int> indices) {
    v1::WantedFiles subset;
    subset.set_upload(requested_.upload());
    for (const int index : indices) subset.add_files()->set_index(index);
    now_ += absl::Milliseconds(200);
    EXPECT_TRUE(SendFiles(team_, files_, subset).ok());
    return worker_->ScoreUploadedFiles(context_->events.job_queued.epoch()).value();
  }

  int SubmitUpload() {
    return MakeHandler().AcceptSubmission(team_, requested_.upload(), MakeDetails("m"), false)->id;
  }

  // Changes the last pixel of a stored file, so that a job fails if it reads the file again.
  void DamageFile(int index) {
    const auto find_file = [&](Sql& sql) {
      return *store::FindFile(sql, team_.team.id, files_.list.files(index));
    };
    const FileRegion region = directory().GetRegion("", database().Fetch(find_file).value());
    std::fstream file(region.path, std::ios::in | std::ios::out | std::ios::binary);
    file.seekp(static_cast<std::streamoff>(region.offset + region.size - 2)).put('x');
  }

  PredictionFiles files_ = MakeFiles({1, 2, 3, 4, 5, 6, 7, 8});
  Principal team_;
  v1::WantedFiles requested_;
  std::optional<Worker> worker_;
};

TEST_F(UploadScoringTest, JobResumesAfterFilesThatArrivedInAnyOrder) {
  EXPECT_FALSE(SendAndScore({}));
  EXPECT_TRUE(SendAndScore({5, 2}));
  EXPECT_FALSE(SendAndScore({}));
  EXPECT_TRUE(SendAndScore({0, 7, 3}));
  DamageFile(5);
  EXPECT_TRUE(SendAndScore({1, 4, 6}));
  EXPECT_EQ(FormatRanking(), "");
  SubmitUpload();
  EXPECT_TRUE(worker_->RunNextJob().value());
  EXPECT_EQ(FormatRanking(), "1 a 0.045");
}

TEST_F(UploadScoringTest, OtherWorkerTakesOverAfterCrash) {
  EXPECT_TRUE(SendAndScore({0, 1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(SendAndScore({7}));
  worker_.reset();
  Worker other = MakeWorker(*backend_);
  EXPECT_FALSE(other.ScoreUploadedFiles(context_->events.job_queued.epoch()).value());
  SubmitUpload();
  EXPECT_FALSE(other.RunNextJob().value());
  now_ += absl::Seconds(4);
  EXPECT_TRUE(other.RunNextJob().value());
  EXPECT_EQ(FormatRanking(), "1 a 0.045");
}

TEST_F(UploadScoringTest, DiscardsScoresAgainstReplacedReference) {
  EXPECT_TRUE(SendAndScore({0, 1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(SendAndScore({7}));
  ASSERT_OK(RescoreWithDepth(50));
  SubmitUpload();
  EXPECT_TRUE(worker_->RunNextJob().value());
  EXPECT_EQ(FormatRanking(), "1 a 1.09");
}

TEST_F(UploadScoringTest, IgnoresScoresOfTeamsOtherUpload) {
  EXPECT_TRUE(SendAndScore({0, 1, 2, 3}));
  ASSERT_OK(SubmitFiles(team_, MakeFiles(MakeUniformErrors(20))));
  EXPECT_TRUE(worker_->RunNextJob().value());
  EXPECT_EQ(FormatRanking(), "1 a 0.2");
}

TEST_F(UploadScoringTest, DamagedFileNeverBecomesScore) {
  EXPECT_TRUE(SendAndScore({0}));
  now_ += absl::Seconds(1);
  ASSERT_OK(SendFiles(team_, files_, requested_));
  DamageFile(3);
  EXPECT_TRUE(SendAndScore({}));
  const v1::WantedFiles repeated = MakeHandler().BeginUpload(team_, files_.list).value();
  ASSERT_EQ(repeated.files_size(), 1);
  EXPECT_EQ(repeated.files(0).index(), 3);
  EXPECT_TRUE(SendAndScore({}));
  EXPECT_TRUE(SendAndScore({3}));
  SubmitUpload();
  EXPECT_TRUE(worker_->RunNextJob().value());
  EXPECT_EQ(FormatRanking(), "1 a 0.045");
}

}  // namespace
}  // namespace endoeval::testing
