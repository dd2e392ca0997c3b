// The database schema and its migrations.
#pragma once

#include <span>

#include "server/store/database.h"

namespace endoeval {

struct SchemaStep {
  const char* statements;
  void (*convert_rows)(Sql&) = nullptr;  // Runs after the statements.
};

// Step i migrates version i to version i + 1. A released step must never change.
std::span<const SchemaStep> GetSchemaSteps();

// Migrates `database` to the latest version in one transaction. Fails without modifying it if its
// version is newer.
absl::Status MigrateSchema(Database& database,
                           std::span<const SchemaStep> steps = GetSchemaSteps());

// Describes each stored message that does not match its checksum.
std::vector<std::string> FindDamagedMessages(Sql& sql);

// Replaces damaged file lists and details, on which no stored score depends, by empty messages.
// Returns their count.
int ClearDamagedMessagesOfTeams(Sql& sql);

// Copies a snapshot of `from` to `to`. Fails if `to` is not empty.
// REQUIRES: both have the same schema version.
absl::Status CopyTables(Database& from, Database& to);

}  // namespace endoeval
