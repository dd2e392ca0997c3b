// Access control and redaction. Every response is built here, field by field, from an allow-list: a
// new field is not disclosed until it is added here.
#pragma once

#include "server/common/admission.h"
#include "server/common/reference_loader.h"
#include "server/store/submissions.h"
#include "server/store/teams.h"

namespace endoeval {

struct Principal {
  store::Team team;           // `team.id` is 0 for an anonymous user.
  bool is_organiser = false;  // Has access to the data directory. Never true for a request.

  static Principal MakeOrganiser() { return {{}, true}; }
};

// Returns the anonymous user if `token` is empty, and an error if it is unknown or revoked.
absl::StatusOr<Principal> Authenticate(Database& database, const std::string& token);
absl::Status RequireTeam(const Principal& principal);

// Returns an input error if there is no team `name`.
absl::StatusOr<store::Team> FindExistingTeam(Sql& sql, const std::string& name);

// Returns a new token of `team`, of which only the digest is stored, and its id.
std::pair<std::string, int64_t> CreateToken(Sql& sql, const store::Team& team, absl::Time now);

// A benchmark and its open reference.
struct LoadedBenchmark {
  store::Benchmark row;
  std::shared_ptr<Reference> reference;

  const Rules& rules() const { return row.rules; }
  const ReferenceIndex& index() const { return reference->index(); }
  bool is_held_out() const { return IsHeldOut(rules()); }
};

// A benchmark that `principal` may not view is reported as kNotFound, like one that does not exist.
absl::StatusOr<store::Benchmark> FindVisibleBenchmarkRow(Sql& sql, const Principal& principal,
                                                         const std::string& name);
absl::StatusOr<LoadedBenchmark> FindVisibleBenchmark(ReferenceLoader& references, Sql& sql,
                                                     const Principal& principal,
                                                     const std::string& name);
// The same, in a transaction of its own.
absl::StatusOr<LoadedBenchmark> FindVisibleBenchmark(ReferenceLoader& references,
                                                     Database& database, const Principal& principal,
                                                     const std::string& name);
// Logs and omits benchmarks whose reference cannot be opened.
std::vector<LoadedBenchmark> ListVisibleBenchmarks(ReferenceLoader& references, Sql& sql,
                                                   const Principal& principal);
bool IsPublic(const store::Submission& submission);
bool CanView(const Principal& principal, const store::Submission& submission);

// The sequences over which a score is aggregated.
struct Scope {
  bool is_final = false;  // If true, the private sequences, if any, instead of the public ones.
  std::string label;      // If not empty, only the sequences with this label.
};

// Selects the public sequences until the reveal, and the private ones after it. `preview_final`
// selects the private ones earlier, and is ignored unless `principal` is the organiser. A held-out
// benchmark accepts no `label`.
absl::StatusOr<Scope> GetScope(const LoadedBenchmark& benchmark, const Principal& principal,
                               const std::string& label = "", bool preview_final = false);
std::vector<std::string> ListFilterLabels(const LoadedBenchmark& benchmark, const Scope& scope);

// True under --feedback none until the reveal. Nothing derived from a score may then be disclosed.
bool WithholdsScores(const LoadedBenchmark& benchmark, const Scope& scope);
// The same, for everyone but the organiser.
bool WithholdsScores(const Rules& rules);
inline constexpr const char* kWithheldText = "scores and ranks are withheld until the reveal";

// Returns the full result over `scope`, which must pass through RedactResult() before disclosure.
absl::StatusOr<v1::Result> ComputeResultInScope(const LoadedBenchmark& benchmark,
                                                const Outcome& outcome, const Scope& scope);

// Returns the part of `scoped_result`, computed from `outcome`, that the feedback level allows.
// Warnings are included only if `is_owner`, that is for the submitting team.
v1::Result RedactResult(const LoadedBenchmark& benchmark, const Outcome& outcome,
                        const v1::Result& scoped_result, bool is_owner);

// Returns what a team may see of `redacted`, from RedactResult(), while scores are withheld:
// nothing that depends on the reference.
v1::Result WithholdScores(const v1::Result& redacted);

// For a held-out benchmark, rounds the interval outwards to one decimal fewer than `metric` has.
v1::Interval RedactInterval(const LoadedBenchmark& benchmark, const v1::Metric& metric, double low,
                            double high);

v1::Submission RedactSubmission(const store::Submission& submission, const Principal& principal);
absl::StatusOr<v1::Benchmark> RedactBenchmark(const LoadedBenchmark& benchmark);
// Returns the challenge `name` with the phases that `principal` may view, and without a ranking.
absl::StatusOr<v1::Challenge> FindRedactedChallenge(ReferenceLoader& references, Sql& sql,
                                                    const Principal& principal,
                                                    const std::string& name);
// If `include_frames` is false, the manifest lists no sequences.
absl::StatusOr<v1::Manifest> RedactManifest(const LoadedBenchmark& benchmark,
                                            bool include_frames = true);

}  // namespace endoeval
