#include "report/score_tables.h"
#include "server/admin/backup.h"
#include "server/admin/verify.h"
#include "server/store/teams.h"
#include "tools/commands.h"

namespace endoeval {
namespace {

struct MaintenanceArguments {
  DataFlags data;
  std::string backup_directory;
  bool drop_damaged = false;
};

absl::Status PrintSummary(const char* prefix, const absl::StatusOr<std::string>& summary) {
  RETURN_IF_ERROR(summary.status());
  return PrintOutput(absl::StrCat(prefix, *summary, ".\n"));
}

absl::Status RunBackup(const MaintenanceArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  return PrintSummary("Backed up: ", CreateBackup(context->directory(), arguments.backup_directory,
                                                  arguments.drop_damaged));
}

absl::Status RunMove(const MaintenanceArguments& arguments) {
  const DataFlags& data = arguments.data;
  if (data.database.empty())
    return MakeInputError(
        "specify the destination PostgreSQL URL with --database or ENDOEVAL_DATABASE");
  ASSIGN_OR_RETURN(std::unique_ptr<ChallengeContext> context,
                   ChallengeContext::Open(data.path, DataDirectory::Mode::kMustExist));
  ASSIGN_OR_RETURN(const std::optional<File> lock,
                   context->directory().TryLock(DataDirectory::kServeLock));
  if (!lock) return MakeInputError("stop the server first");
  context.reset();
  RETURN_IF_ERROR(DataDirectory::MoveToPostgres(data.path, data.database));
  return PrintOutput("The tables are in PostgreSQL. Pass its URL to every subsequent command.\n");
}

absl::Status RunRestore(const MaintenanceArguments& arguments) {
  RETURN_IF_ERROR(PrintSummary(
      "Restored: ",
      RestoreBackup(arguments.backup_directory, arguments.data.path, arguments.drop_damaged)));
  return arguments.data.database.empty() ? absl::OkStatus() : RunMove(arguments);
}

absl::Status RunVerify(const MaintenanceArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  return PrintSummary("", VerifyData(context->directory()));
}

absl::Status RunAudit(const MaintenanceArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const std::vector<store::AuditEvent> events,
                   context->database().Fetch(store::ListAuditEvents));
  TextTable table{{{"Time", "User", "Action"}}};
  for (const store::AuditEvent& event : events)
    table.rows.push_back({FormatTimestamp(event.time), event.actor, event.action});
  return PrintOutput(table.FormatText());
}

}  // namespace

void DeclareMaintenanceCommands(Command program) {
  auto [backup, backup_arguments] = DeclareDataCommand(
      program, "backup", "Copy and verify the data directory, even while serving", RunBackup);
  backup.AddOption("TO", &backup_arguments.backup_directory, "A new directory").SetRequired();

  auto [restore, restore_arguments] =
      DeclareDataCommand(program, "restore", "Create a data directory from a backup", RunRestore);
  restore
      .AddOption("BACKUP", &restore_arguments.backup_directory, "A directory that `backup` created")
      .SetRequired();
  const char* help = "Omit damaged uploads; their scores are retained";
  backup.AddOption("--drop-damaged", &backup_arguments.drop_damaged, help);
  restore.AddOption("--drop-damaged", &restore_arguments.drop_damaged, help);

  DeclareDataCommand(program, "verify", "Check the database and every digest", RunVerify);
  DeclareDataCommand(program, "move", "Move the tables from SQLite to an empty PostgreSQL",
                     RunMove);
  DeclareDataCommand(program, "audit", "Print the audit log of the organisers' actions", RunAudit);
}

}  // namespace endoeval
