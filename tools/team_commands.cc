#include <map>

#include "base/text.h"
#include "report/listings.h"
#include "report/score_tables.h"
#include "server/admin/teams.h"
#include "server/admin/tokens.h"
#include "server/store/challenges.h"
#include "server/store/teams.h"
#include "tools/commands.h"

namespace endoeval {
namespace {

struct TeamArguments {
  DataFlags data;
  std::string team, new_name, challenge, benchmark, reason, format = "table";
  std::vector<std::string> teams;
  std::optional<int> id;
  int count = 0;
  TokenOptions token;
  bool all = false, pending = false, undo = false;
};

absl::Status RunToken(const TeamArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context,
                   arguments.data.OpenContext(DataDirectory::Mode::kCreateIfMissing));
  ASSIGN_OR_RETURN(const std::optional<store::Team> existing,
                   context->database().Fetch([&](Sql& sql) {
                     return store::FindTeam(sql, SanitizeText(arguments.team));
                   }));
  ASSIGN_OR_RETURN(const std::string token, IssueToken(context->database(), arguments.team,
                                                       context->clock(), arguments.token));
  // A new team or an empty data directory may be the result of a typo.
  if (!existing) {
    PrintDiagnostic(absl::StrCat("created the team '", arguments.team, "'"));
  } else if (existing->name != arguments.team || existing->kind == store::TeamKind::kRegistered) {
    PrintDiagnostic(absl::StrCat("the token is for the existing team '", existing->name, "'",
                                 existing->is_pending() ? ", which awaits `approve`" : ""));
  }
  ASSIGN_OR_RETURN(const auto benchmarks, context->database().Fetch(store::ListAllBenchmarks));
  if (benchmarks.empty())
    PrintDiagnostic(absl::StrCat(arguments.data.path, " has no benchmark yet"));
  return PrintOutput(token + "\n");
}

absl::Status RunTokens(const TeamArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const std::vector<store::Token> tokens,
                   context->database().Fetch(store::ListTokens));
  TextTable table{{{"Id", "Team", "Created", "State"}}};
  for (const store::Token& token : tokens) {
    if (!arguments.team.empty() &&
        store::ComputeNameKey(token.team) != store::ComputeNameKey(arguments.team))
      continue;
    table.rows.push_back({MakeNumberCell(absl::StrCat(token.id)), token.team,
                          FormatTimestamp(token.created), token.revoked ? "revoked" : "active"});
  }
  return PrintOutput(table.FormatText());
}

absl::Status RunRevoke(const TeamArguments& arguments) {
  if (arguments.id.has_value() != arguments.team.empty())
    return MakeInputError("specify either --id or --team");
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const int count, RevokeTokens(context->database(), arguments.id, arguments.team,
                                                 context->clock()));
  return PrintOutput(absl::StrCat("Revoked ", FormatCount(count, "token"), ".\n"));
}

absl::Status RunRename(const TeamArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  RETURN_IF_ERROR(
      RenameTeam(context->database(), arguments.team, arguments.new_name, context->clock()));
  return PrintOutput(absl::StrCat("Renamed the team to ", arguments.new_name, ".\n"));
}

std::string FormatTeamState(const store::Team& team, const store::Registration& registration) {
  if (!team.disqualification.empty()) return "disqualified: " + team.disqualification;
  if (team.kind == store::TeamKind::kRegistered)
    return registration.is_approved ? "approved" : "pending";
  return team.is_baseline() ? "baseline" : "invited";
}

// One row for each registration, and for each team that has none.
TextTable MakeTeamTable(Sql& sql, const TeamArguments& arguments) {
  std::map<int64_t, std::vector<store::Registration>> registrations;
  for (store::Registration& registration : store::ListRegistrations(sql))
    registrations[registration.team_id].push_back(std::move(registration));
  TextTable table{{{"Team", "State", "Challenge", "Affiliation", "Email", "Registered", "Terms"}}};
  for (const store::Team& team : store::ListTeams(sql)) {
    if (registrations[team.id].empty()) registrations[team.id].emplace_back();
    for (const store::Registration& registration : registrations[team.id]) {
      const std::string state = FormatTeamState(team, registration);
      if ((arguments.pending && state != "pending") ||
          (!arguments.challenge.empty() && registration.challenge != arguments.challenge))
        continue;
      table.rows.push_back(
          {team.name, state, registration.challenge, registration.affiliation, registration.email,
           registration.challenge.empty() ? "" : FormatTimestamp(registration.created),
           registration.terms_digest.substr(0, 12)});
    }
  }
  return table;
}

absl::Status RunTeams(const TeamArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const TextTable table, context->database().Fetch([&](Sql& sql) {
    return MakeTeamTable(sql, arguments);
  }));
  return PrintOutput(arguments.format == "csv" ? table.FormatCsv() : table.FormatText());
}

template <RegistrationDecision kDecision>
absl::Status RunDecision(const TeamArguments& arguments) {
  if (arguments.all != arguments.teams.empty())
    return MakeInputError("specify either --team or --all");
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const int count,
                   DecideRegistrations(context->database(), arguments.teams, arguments.challenge,
                                       kDecision, context->clock()));
  return PrintOutput(
      absl::StrCat(kDecision == RegistrationDecision::kApprove ? "Approved " : "Rejected ",
                   FormatCount(count, "pending registration"), ".\n"));
}

absl::Status RunExtend(const TeamArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const v1::Quota quota,
                   ExtendQuota(context->database(), arguments.benchmark, arguments.team,
                               arguments.count, context->clock()));
  return PrintOutput(absl::StrCat("The team has ", FormatQuota(quota), ".\n"));
}

absl::Status RunDisqualify(const TeamArguments& arguments) {
  if (arguments.undo != arguments.reason.empty())
    return MakeInputError("specify either --reason or --undo");
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  RETURN_IF_ERROR(
      SetDisqualification(context->database(), arguments.team, arguments.reason, context->clock()));
  return PrintOutput(arguments.undo ? "The team is reinstated.\n" : "The team is disqualified.\n");
}

void DeclareDecisionCommand(Command program, const std::string& name, const std::string& summary,
                            absl::Status (*run)(const TeamArguments&)) {
  auto [command, arguments] = DeclareDataCommand(program, name, summary, run);
  command.AddOption("--team", &arguments.teams, "The team's name; may be repeated")
      .SetValueName("TEAM");
  command.AddOption("--all", &arguments.all, "Every pending registration");
  command
      .AddOption("--challenge", &arguments.challenge, "Only the registrations for this challenge")
      .SetValueName("NAME");
}

void DeclareRegistrationCommands(Command program) {
  auto [teams, arguments] = DeclareDataCommand(
      program, "teams", "List the teams, with their state and addresses", RunTeams);
  teams
      .AddOption("--challenge", &arguments.challenge,
                 "Only the teams that registered for this challenge")
      .SetValueName("NAME");
  teams.AddOption("--pending", &arguments.pending, "Only the teams that await approval");
  teams.AddOption("--format", &arguments.format, "The output format").SetChoices({"table", "csv"});
  DeclareDecisionCommand(program, "approve", "Approve registrations, so that their tokens work",
                         RunDecision<RegistrationDecision::kApprove>);
  DeclareDecisionCommand(program, "reject", "Delete pending registrations, and free their names",
                         RunDecision<RegistrationDecision::kReject>);
}

void DeclareSupportCommands(Command program) {
  auto [extend, extend_arguments] = DeclareDataCommand(
      program, "extend", "Give one team more submissions to a benchmark", RunExtend);
  extend.AddOption("--name", &extend_arguments.benchmark, "The benchmark name")
      .SetValueName("NAME")
      .SetRequired();
  extend.AddOption("--team", &extend_arguments.team, "The team's name")
      .SetValueName("TEAM")
      .SetRequired();
  extend
      .AddOption("--by", &extend_arguments.count,
                 "Added to the total quota, and to today's; a negative number reverts an extension")
      .SetValueName("N")
      .SetRequired();
  extend.SetExamples(
      {"endoeval-server extend --data data --name imed-nvs-test --team 'Vision Lab' --by 1"});

  auto [disqualify, disqualify_arguments] = DeclareDataCommand(
      program, "disqualify", "Remove a team from every leaderboard, and refuse its submissions",
      RunDisqualify);
  disqualify.AddOption("--team", &disqualify_arguments.team, "The team's name")
      .SetValueName("TEAM")
      .SetRequired();
  disqualify
      .AddOption("--reason", &disqualify_arguments.reason, "The reason, which only the team sees")
      .SetValueName("TEXT");
  disqualify.AddOption("--undo", &disqualify_arguments.undo, "Reinstate the team and its entries");
}

}  // namespace

void DeclareTeamCommands(Command program) {
  auto [token, token_arguments] = DeclareDataCommand(
      program, "token", "Print a new token for a team, and create the team if it is new", RunToken);
  token.AddOption("--team", &token_arguments.team, "The team's name on the leaderboards")
      .SetValueName("TEAM")
      .SetRequired();
  token.AddOption(
      "--baseline", &token_arguments.token.is_baseline,
      "Make it a baseline team: each method gets an unranked row, and no quota or date applies");
  token.AddOption("--replace", &token_arguments.token.replaces_others,
                  "Revoke the team's other tokens, as after a loss");
  token.SetExamples({"endoeval-server token --data data --team 'Vision Lab' > token.txt"});

  auto [tokens, tokens_arguments] =
      DeclareDataCommand(program, "tokens", "List the tokens, without their secrets", RunTokens);
  tokens.AddOption("--team", &tokens_arguments.team, "List only the tokens of this team")
      .SetValueName("TEAM");

  auto [revoke, revoke_arguments] = DeclareDataCommand(
      program, "revoke",
      "Revoke a token immediately; revoking a team's last one also cancels its jobs and uploads",
      RunRevoke);
  revoke.AddOption("--id", &revoke_arguments.id, "The token id, as listed by `tokens`")
      .SetValueName("ID");
  revoke.AddOption("--team", &revoke_arguments.team, "Revoke all tokens of this team")
      .SetValueName("TEAM");

  DeclareRegistrationCommands(program);
  DeclareSupportCommands(program);

  auto [rename, rename_arguments] =
      DeclareDataCommand(program, "rename", "Rename a team", RunRename);
  rename.AddOption("--team", &rename_arguments.team, "The current name")
      .SetValueName("TEAM")
      .SetRequired();
  rename.AddOption("--to", &rename_arguments.new_name, "The new name")
      .SetValueName("TEAM")
      .SetRequired();
}

}  // namespace endoeval
