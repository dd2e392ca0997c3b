#include "tests/server/fixture.h"

#include "absl/strings/str_join.h"
#include "datasets/open_reference.h"
#include "server/store/postgres.h"
#include "tests/support/file_bytes.h"

namespace endoeval::testing {
namespace {

std::string MakeDepthFile(float depth) {
  return MakeNpy("{'descr': '<f4', 'fortran_order': False, 'shape': (20, 30), }",
                 ToRawBytes(std::vector<float>(600, depth)));
}

}  // namespace

void ChallengeTest::SetUp() {
  if (const char* postgres = std::getenv("ENDOEVAL_TEST_DATABASE")) {
    const std::string schema = "test_" + GenerateRandomHex(8);
    ConnectToPostgres(postgres)->ExecuteSchema("CREATE SCHEMA " + schema);
    url_ = absl::StrCat(postgres, "?options=-csearch_path%3D", schema);
  }
  OpenDataDirectory(temporary_directory_ / "data", url_);
  ImportBenchmark("b", 100);
}

void ChallengeTest::OpenDataDirectory(const std::filesystem::path& root, const std::string& url) {
  leaderboards_.reset();
  context_ = ChallengeContext::Open(root, DataDirectory::Mode::kCreateIfMissing, url).value();
  context_->clock = [this] { return now_; };
  leaderboards_ = std::make_unique<LeaderboardCache>(database(), context_->references());
}

JobQueue ChallengeTest::MakeQueue() { return {database(), context_->clock}; }

Worker ChallengeTest::MakeWorker(Backend& backend) {
  return {MakeQueue(), context_->events,
          directory(), context_->references(),
          backend,     {"worker", absl::Minutes(5), /*min_upload_bytes=*/1}};
}

SubmissionCatalog ChallengeTest::MakeCatalog() {
  return {database(), context_->references(), context_->clock, context_->events.submission_updated};
}

SubmissionHandler ChallengeTest::MakeHandler() {
  return {directory(), context_->references(), context_->limits, context_->clock,
          context_->events.job_queued};
}

RuleEditor ChallengeTest::MakeRuleEditor() {
  return {database(), context_->references(), context_->clock};
}

void ChallengeTest::ImportBenchmark(const std::string& name, float depth) {
  const std::unique_ptr<Reference> reference = MakeReference(depth);
  const Rules rules =
      MakeRules(name, reference->index(), [](Rules& /*rules*/) { return ""; }).value();
  BenchmarkImporter importer(directory(), context_->references(), context_->clock);
  ASSERT_OK(importer.ImportBenchmark(name, *reference, rules));
}

std::unique_ptr<Reference> ChallengeTest::MakeReference(float depth, int frame_count) {
  std::filesystem::remove_all(temporary_directory_ / "reference");
  for (int i = 0; i < 8 * frame_count; ++i)
    temporary_directory_.Write(absl::StrCat("reference/s", i % 8, "/", i / 8, ".npy"),
                               MakeDepthFile(depth));
  ReferenceIndex index;
  index.set_protocol("depth");
  *index.mutable_settings() = FindProtocol("depth").value()->settings;
  index.mutable_settings()->set_align("none");
  index.mutable_source()->set_path(temporary_directory_ / "reference");
  return OpenReference(index).value();
}

absl::StatusOr<int> ChallengeTest::RescoreWithDepth(float depth, int frame_count,
                                                    const RescoreOptions& options) {
  const auto open_reference = [&](const ReferenceIndex& /*before*/) {
    return MakeReference(depth, frame_count);
  };
  BenchmarkRescorer rescorer(directory(), context_->references(), context_->clock);
  ASSIGN_OR_RETURN(const RescoreSummary summary,
                   rescorer.RescoreBenchmark("b", open_reference, *backend_, options));
  return summary.scored_count;
}

Principal ChallengeTest::AuthenticateTeam(const std::string& name) {
  return Authenticate(database(), IssueToken(database(), name, now_).value()).value();
}

void ChallengeTest::SetRules(const std::function<void(Rules&)>& change) {
  ASSERT_OK(MakeRuleEditor().ConfigureBenchmark(
      "b",
      [&](Rules& rules) {
        change(rules);
        return "test change";
      },
      /*force=*/true));
}

ChallengeTest::PredictionFiles ChallengeTest::MakeFiles(const DepthErrors& errors) {
  PredictionFiles files;
  files.list.set_benchmark("b");
  for (const float error : errors) {
    v1::FileList::File& file = *files.list.add_files();
    file.set_name(absl::StrCat("s", files.bytes.size(), "/0.npy"));
    files.bytes.push_back(MakeDepthFile(100 + error));
    file.set_size(files.bytes.back().size());
    file.set_sha256(Sha256::ComputeDigest(files.bytes.back()));
  }
  return files;
}

v1::Details ChallengeTest::MakeDetails(const std::string& method) {
  v1::Details details;
  details.set_method(method);
  return details;
}

absl::Status ChallengeTest::SendFiles(const Principal& team, const PredictionFiles& files,
                                      const v1::WantedFiles& requested) {
  ASSIGN_OR_RETURN(const auto receiver, MakeHandler().OpenReceiver(team, requested.upload()));
  for (const v1::WantedFiles::File& file : requested.files()) {
    v1::Chunk chunk;
    chunk.set_file(file.index());
    chunk.set_offset(file.offset());
    chunk.set_data(files.bytes[file.index()].substr(file.offset()));
    RETURN_IF_ERROR(receiver->AddChunk(chunk));
  }
  return receiver->SaveProgress();
}

absl::StatusOr<AcceptedSubmission> ChallengeTest::SubmitFiles(const Principal& team,
                                                              const PredictionFiles& files) {
  ASSIGN_OR_RETURN(const v1::WantedFiles requested, MakeHandler().BeginUpload(team, files.list));
  RETURN_IF_ERROR(SendFiles(team, files, requested));
  return MakeHandler().AcceptSubmission(team, requested.upload(), MakeDetails("m"), false);
}

absl::StatusOr<Outcome> ChallengeTest::ScoreJob(const Job& job) {
  ASSIGN_OR_RETURN(std::shared_ptr<Reference> reference,
                   context_->references().LoadReference(job.reference_version));
  return ScoreStoredFiles(directory(), std::move(reference), job.submission.team_id, *job.files,
                          *backend_);
}

void ChallengeTest::DrainQueue() {
  Worker worker = MakeWorker(*backend_);
  while (worker.RunNextJob().value()) {
  }
}

int ChallengeTest::SubmitAndScore(const Principal& team, const DepthErrors& errors) {
  const int id = SubmitFiles(team, MakeFiles(errors)).value().id;
  DrainQueue();
  return id;
}

v1::Submission ChallengeTest::GetSubmission(int id) {
  return MakeCatalog().ViewSubmission(Principal::MakeOrganiser(), id).value().submission;
}

std::string ChallengeTest::FormatRanking() {
  return absl::StrJoin(leaderboards_->GetLeaderboard(Principal(), "b").value()->entries(), ", ",
                       [](std::string* text, const v1::Entry& entry) {
                         absl::StrAppend(text, entry.rank(), " ", entry.team(), " ",
                                         entry.metrics().at("abs_rel"));
                       });
}

}  // namespace endoeval::testing
