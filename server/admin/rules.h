// Creation, validation and modification of a benchmark's rules.
#pragma once

#include "server/common/clock.h"
#include "server/common/reference_loader.h"

namespace endoeval {

inline constexpr int kDefaultGraceMinutes = 60;

// Modifies the rules, and returns a description of the changes.
using RuleChange = std::function<absl::StatusOr<std::string>(Rules&)>;

// Validates an identifier that appears in commands and URLs. `subject` starts the error message.
absl::Status CheckIdentifier(const std::string& subject, const std::string& name);

// Returns the default rules for `index`, with `change` applied and validated. Has no side effects,
// so it can be called before the data directory is created.
absl::StatusOr<Rules> MakeRules(const std::string& name, const ReferenceIndex& index,
                                const RuleChange& change);
absl::Status CheckRules(const Rules& rules, const ReferenceIndex& index);

// RuleEditor::ConfigureBenchmark() within a write transaction. Returns the description of the
// changes, which is empty if there are none.
absl::StatusOr<std::string> ApplyRuleChange(ReferenceLoader& references, Sql& sql,
                                            const std::string& name, const RuleChange& change,
                                            bool force, absl::Time now);

class RuleEditor {
 public:
  // `database` and `references` must outlive the editor.
  RuleEditor(Database& database, ReferenceLoader& references, WallClock clock)
      : database_(database), references_(references), clock_(std::move(clock)) {}

  // Applies `change`, and returns the resulting rules. Unless `force` is set, fails if the change
  // discloses more than before, moves sequences between public and private when scores exist, or
  // alters revealed standings.
  absl::StatusOr<Rules> ConfigureBenchmark(const std::string& name, const RuleChange& change,
                                           bool force = false);

  // Ends the benchmark and publishes the final standings. This is irreversible, so it fails while
  // any submission is pending and, unless `close_now` is set, while the benchmark is open. Unless
  // `force` is set, it also fails if another benchmark keeps the same frames private.
  absl::Status RevealBenchmark(const std::string& name, bool close_now, bool force = false);
  // Reveals every phase of a challenge in one transaction.
  absl::Status RevealChallenge(const std::string& name, bool close_now, bool force = false);

 private:
  absl::Status RevealBenchmarks(Sql& sql, const std::vector<std::string>& names, bool close_now,
                                bool force);

  Database& database_;
  ReferenceLoader& references_;
  WallClock clock_;
};

}  // namespace endoeval
