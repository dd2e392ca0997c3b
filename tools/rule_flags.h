// A benchmark's rules as flags, which `import` and `configure` share.
#pragma once

#include "base/command.h"
#include "server/store/rules.pb.h"

namespace endoeval {

struct RuleFlags {
  std::optional<std::string> title, description, feedback, rank_by, opens, closes, after_reveal;
  std::optional<int> grace_minutes, daily_quota, total_quota;
  std::vector<std::string> members, private_sequences;
  bool is_public = false, no_private = false;

  void Declare(Command command);

  // Returns a description of the changes for the audit log; empty if no rule changed.
  absl::StatusOr<std::string> ApplyTo(Rules& rules) const;
};

// Describes the rules that differ, with their values in `after`.
std::string DescribeRuleChanges(const Rules& before, const Rules& after);

// Formats `rules` for the organiser, one per line.
std::string FormatRules(const Rules& rules);

}  // namespace endoeval
