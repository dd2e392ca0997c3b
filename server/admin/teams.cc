#include "server/admin/teams.h"

#include <map>

#include "absl/algorithm/container.h"
#include "base/text.h"
#include "proto/details.h"
#include "server/common/access.h"
#include "server/common/audit.h"
#include "server/queue/job_queue.h"
#include "server/store/challenges.h"

namespace endoeval {

absl::StatusOr<std::vector<std::string>> FindUnknownTeams(Database& database,
                                                          std::vector<std::string> names) {
  return database.Fetch([&](Sql& sql) {
    std::erase_if(names, [&](const std::string& name) {
      const std::optional<store::Team> team = store::FindTeam(sql, SanitizeText(name));
      return team && team->name == name;
    });
    return names;
  });
}

absl::Status RenameTeam(Database& database, const std::string& old_name,
                        const std::string& new_name, absl::Time now) {
  RETURN_IF_ERROR(CheckName("the team's name", new_name));
  return database.Write([&](Sql& sql) -> absl::Status {
    ASSIGN_OR_RETURN(store::Team team, FindExistingTeam(sql, old_name));
    if (const auto other = store::FindTeam(sql, new_name); other && other->id != team.id)
      return MakeInputError("team '", other->name, "' already exists");
    for (store::Benchmark& benchmark : store::ListAllBenchmarks(sql)) {
      absl::c_replace(*benchmark.rules.mutable_members(), team.name, new_name);
      store::UpdateBenchmark(sql, benchmark);  // Also invalidates the cached leaderboard.
    }
    RecordAuditEvent(sql, now, absl::StrCat("renamed the team ", team.name, " to ", new_name));
    team.name = new_name;
    store::UpdateTeam(sql, team);
    return absl::OkStatus();
  });
}

absl::StatusOr<int> DecideRegistrations(Database& database, const std::vector<std::string>& teams,
                                        const std::string& challenge, RegistrationDecision decision,
                                        absl::Time now) {
  return database.Write([&](Sql& sql) -> absl::StatusOr<int> {
    if (!challenge.empty() && !store::FindChallenge(sql, SanitizeText(challenge)))
      return MakeInputError("there is no challenge '", challenge, "'");
    std::map<int64_t, std::string> selected_names;
    for (const std::string& name : teams) {
      ASSIGN_OR_RETURN(const store::Team team, FindExistingTeam(sql, name));
      selected_names[team.id] = team.name;
    }
    if (teams.empty()) {
      for (const store::Team& team : store::ListTeams(sql)) selected_names[team.id] = team.name;
    }
    const bool is_approved = decision == RegistrationDecision::kApprove;
    int decided_count = 0;
    for (store::Registration& registration : store::ListRegistrations(sql)) {
      if (registration.is_approved || !selected_names.contains(registration.team_id) ||
          (!challenge.empty() && registration.challenge != challenge))
        continue;
      registration.is_approved = is_approved;
      if (is_approved) {
        store::SaveRegistration(sql, registration);
      } else {
        store::DeleteRegistration(sql, registration);
        if (store::ListRegistrations(sql, registration.team_id).empty())
          store::DeleteTeam(sql, registration.team_id);
      }
      RecordAuditEvent(
          sql, now,
          absl::StrCat(is_approved ? "approved " : "rejected ",
                       selected_names[registration.team_id], " for ", registration.challenge));
      ++decided_count;
    }
    return decided_count;
  });
}

absl::Status SetDisqualification(Database& database, const std::string& team,
                                 const std::string& reason, absl::Time now) {
  if (!reason.empty()) RETURN_IF_ERROR(CheckName("the reason", reason));
  return database.Write([&](Sql& sql) -> absl::Status {
    ASSIGN_OR_RETURN(store::Team selected, FindExistingTeam(sql, team));
    selected.disqualification = reason;
    store::UpdateTeam(sql, selected);
    store::IncrementAllRevisions(sql);
    if (!reason.empty())
      CancelTeamWork(sql, selected.id, "cancelled, because the team was disqualified");
    RecordAuditEvent(sql, now,
                     reason.empty() ? "reinstated " + selected.name
                                    : absl::StrCat("disqualified ", selected.name, ": ", reason));
    return absl::OkStatus();
  });
}

absl::StatusOr<v1::Quota> ExtendQuota(Database& database, const std::string& benchmark,
                                      const std::string& team, int count, absl::Time now) {
  return database.Write([&](Sql& sql) -> absl::StatusOr<v1::Quota> {
    ASSIGN_OR_RETURN(store::Benchmark row,
                     FindVisibleBenchmarkRow(sql, Principal::MakeOrganiser(), benchmark));
    ASSIGN_OR_RETURN(const store::Team selected, FindExistingTeam(sql, team));
    Rules::QuotaExtension& extension = *row.rules.add_quota_extensions();
    extension.set_team_id(selected.id);
    extension.set_count(count);
    extension.set_time(absl::ToUnixSeconds(now));
    v1::Quota quota =
        ComputeRemainingQuota(row, selected, store::ListSubmissionsByTeam(sql, selected.id), now);
    if (!quota.has_left_today() && !quota.has_left_in_total())
      return MakeInputError("team '", selected.name, "' has no quota on ", row.name);
    store::UpdateBenchmark(sql, row);
    RecordAuditEvent(
        sql, now,
        absl::StrCat("extended the quota of ", selected.name, " on ", row.name, " by ", count));
    return quota;
  });
}

void CancelTeamWork(Sql& sql, int64_t team_id, const std::string& message) {
  store::DeleteUploadsOfTeam(sql, team_id);
  for (const store::Submission& submission : store::ListSubmissionsByTeam(sql, team_id)) {
    if (submission.is_pending()) FailSubmission(sql, submission, message);
  }
}

}  // namespace endoeval
