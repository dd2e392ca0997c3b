// Creates and updates a challenge together with the benchmarks of its phases.
#pragma once

#include "base/parallel.h"
#include "server/admin/rules.h"

namespace endoeval {

struct PhaseDefinition {
  std::string benchmark;  // From store::FormatPhaseName().
  ReferenceIndex index;   // The protocol, the settings and the source, with absolute paths.
  RuleChange change;      // Sets every rule that the definition controls, the challenge included.
  // Adds the phase's position in the definition's file to an error.
  std::function<absl::Status(const absl::Status&)> locate_error;
};

struct ChallengeDefinition {
  ChallengeRules rules;
  std::vector<PhaseDefinition> phases;
};

// Opens the phase's reference, and validates its rules against it. Has no side effects.
absl::StatusOr<std::unique_ptr<Reference>> OpenPhaseReference(const PhaseDefinition& phase);

struct ApplyOptions {
  bool is_dry_run = false;
  bool force = false;  // As in RuleEditor::ConfigureBenchmark().
  std::function<Progress(const std::string& benchmark)> make_progress =
      [](const std::string& /*benchmark*/) { return Progress(); };
};

struct ApplySummary {
  std::vector<std::string> changes, warnings;
};

// Makes the stored challenge equal to `definition` in one transaction, or changes nothing. Reads a
// reference only if its phase is new or has a different `index`. Fails if that would change the
// reference of a benchmark with entries. A phase that `definition` lacks becomes a benchmark
// outside the challenge.
absl::StatusOr<ApplySummary> ApplyChallenge(DataDirectory& directory, ReferenceLoader& references,
                                            const ChallengeDefinition& definition,
                                            const ApplyOptions& options, const WallClock& clock);

}  // namespace endoeval
