// Operations on a submission that are restricted to the organiser.
#pragma once

#include "endoeval/v1/challenge.pb.h"
#include "server/common/reference_loader.h"

namespace endoeval {

// The submission's team sees `reason`, which may be empty.
absl::Status SetSubmissionHidden(Database& database, int id, bool hidden, absl::Time now,
                                 const std::string& reason = "");

// Returns the results of submission `id` over all sequences, regardless of the feedback level: one
// for each reference version, oldest first.
absl::StatusOr<std::vector<v1::Result>> ListFullResults(Database& database, int id);

// Returns the current result of submission `id` over the sequences of its leaderboard, regardless
// of the feedback level. `label` and `preview_final` are as in GetScope().
absl::StatusOr<v1::Result> GetUnredactedResult(Database& database, ReferenceLoader& references,
                                               int id, const std::string& label,
                                               bool preview_final);

}  // namespace endoeval
