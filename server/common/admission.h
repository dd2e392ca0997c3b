// Admission control for submissions: deadlines, quotas and per-team limits.
#pragma once

#include <span>

#include "base/status.h"
#include "server/store/benchmarks.h"
#include "server/store/submissions.h"
#include "server/store/teams.h"

namespace endoeval {

// The resource limits of each team.
struct TeamLimits {
  std::optional<uint64_t> max_stored_bytes;  // If unset, the limit depends on the free disk space.
  int max_call_count = 16;                   // Concurrent RPCs.
  int max_upload_count = 32;                 // Unfinished uploads; the oldest is evicted.
  int max_pending_count = 32;                // Queued or running submissions.
  int max_uncharged_per_hour = 120;          // Checks, and refused or failed submissions.
};

// True if the feedback level keeps the reference secret.
inline bool IsHeldOut(const Rules& rules) {
  return rules.feedback() == v1::FEEDBACK_SUMMARY || rules.feedback() == v1::FEEDBACK_NONE;
}

// 0 means unlimited. A held-out benchmark has a quota by default, because every score discloses
// information about the reference.
int GetDailyQuota(const Rules& rules);
int GetTotalQuota(const Rules& rules);

// Returns `rank_by`, followed by `further_rank_by`.
std::vector<std::string> ListRankingMetrics(const Rules& rules);

// Fails if `team` awaits the organiser's approval.
absl::Status CheckApproved(const store::Team& team);
// Fails if `team` is disqualified, or is registered only for other challenges.
absl::Status CheckEligibility(const store::Team& team, const store::Benchmark& benchmark);

// `history` contains all submissions of `team`, to any benchmark. The quota starts again at the
// reveal, for late submissions.
v1::Quota ComputeRemainingQuota(const store::Benchmark& benchmark, const store::Team& team,
                                std::span<const store::Submission> history, absl::Time now);

struct AdmissionRequest {
  bool check_only = false;
  absl::Time received_time;  // When the file list with digests was received.
};

absl::Status CheckAdmission(const TeamLimits& limits, const store::Benchmark& benchmark,
                            const store::Team& team, std::span<const store::Submission> history,
                            const AdmissionRequest& request, absl::Time now);

}  // namespace endoeval
