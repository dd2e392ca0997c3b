// Queries and updates of benchmarks and submissions, with access control and redaction applied.
#pragma once

#include <map>

#include "server/common/access.h"
#include "server/common/clock.h"
#include "server/common/event_count.h"

namespace endoeval {

struct SubmissionView {
  v1::Submission submission;
  std::optional<v1::Result> result;  // Set if the submission is scored.
  bool is_owner = false;             // The principal is the submission's team.
  LoadedBenchmark benchmark = {};    // From the same snapshot. Not redacted.
};

// An empty field matches every submission.
struct SubmissionFilter {
  std::string benchmark = {}, team = {}, method = {};
};

// Unset fields stay unchanged.
struct SubmissionChange {
  std::optional<bool> is_private, withdrawn, is_final;
  std::optional<v1::Details> details;
};

// Thread-safe.
class SubmissionCatalog {
 public:
  // The arguments that are passed by reference must outlive the catalog.
  SubmissionCatalog(Database& database, ReferenceLoader& references, WallClock clock,
                    EventCount& submission_updated)
      : database_(database),
        references_(references),
        clock_(std::move(clock)),
        submission_updated_(submission_updated) {}

  // The result is not redacted.
  absl::StatusOr<LoadedBenchmark> FindBenchmark(const Principal& principal,
                                                const std::string& name);

  // Includes the remaining quota of the principal's team.
  absl::StatusOr<std::vector<v1::Benchmark>> ListBenchmarks(const Principal& principal);

  // Unless `include_result`, the view has neither `result` nor metrics, and loads no scores.
  absl::StatusOr<SubmissionView> ViewSubmission(const Principal& principal, int id,
                                                bool include_result = true);

  // Returns the submissions that `principal` may view and that match `filter`, oldest first.
  absl::StatusOr<std::vector<v1::Submission>> ListSubmissions(const Principal& principal,
                                                              const SubmissionFilter& filter);

  // Returns the refusals of the principal's team, oldest first. The organiser gets those of `team`,
  // or of all teams if it is empty.
  absl::StatusOr<std::vector<v1::Refusal>> ListRefusals(const Principal& principal,
                                                        const std::string& team = "");

  // The challenges have no ranking.
  absl::StatusOr<std::vector<v1::Challenge>> ListChallenges(const Principal& principal);
  absl::StatusOr<v1::Challenge> FindChallenge(const Principal& principal, const std::string& name);

  // Counts the submissions of all benchmarks by state, for monitoring.
  absl::StatusOr<std::map<v1::Submission::State, int64_t>> CountSubmissions();
  absl::StatusOr<std::map<v1::Refusal::Cause, int64_t>> CountRefusals();

  // Fails a queued or running submission. Allowed for its team and for the organiser.
  absl::Status CancelSubmission(const Principal& principal, int id);

  // Allowed for the submission's team. After the reveal, only the description and links of a
  // submission that is not late can change, because a team could otherwise select its final entry
  // by the private scores.
  absl::Status ChangeSubmission(const Principal& principal, int id, const SubmissionChange& change);

 private:
  Database& database_;
  ReferenceLoader& references_;
  WallClock clock_;
  EventCount& submission_updated_;
};

}  // namespace endoeval
