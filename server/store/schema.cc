#include "server/store/schema.h"

#include "server/store/submissions.h"
#include "server/store/teams.h"

namespace endoeval {
namespace {

// Times are microseconds since the Unix epoch. docs/storage.md describes the tables.
constexpr const char* kVersion1 = R"sql(
CREATE TABLE teams (
  id {ID}, name TEXT NOT NULL UNIQUE, last_served BIGINT NOT NULL DEFAULT 0);
CREATE TABLE tokens (
  id {ID}, team BIGINT NOT NULL REFERENCES teams, digest {BLOB} NOT NULL UNIQUE,
  created BIGINT NOT NULL, revoked BIGINT NOT NULL DEFAULT 0);
CREATE TABLE editions (
  id {ID}, benchmark TEXT NOT NULL, file TEXT NOT NULL UNIQUE, created BIGINT NOT NULL);
CREATE TABLE benchmarks (
  id {ID}, name TEXT NOT NULL UNIQUE, rules {BLOB} NOT NULL,
  edition BIGINT NOT NULL REFERENCES editions, revision BIGINT NOT NULL DEFAULT 0);
CREATE TABLE blobs (
  team BIGINT NOT NULL REFERENCES teams, digest {BLOB} NOT NULL, size BIGINT NOT NULL,
  received BIGINT NOT NULL, pack TEXT NOT NULL, start BIGINT NOT NULL, touched BIGINT NOT NULL,
  PRIMARY KEY (team, digest, size));
CREATE INDEX blobs_by_pack ON blobs (pack);
CREATE TABLE uploads (
  id TEXT PRIMARY KEY, team BIGINT NOT NULL REFERENCES teams,
  benchmark BIGINT NOT NULL REFERENCES benchmarks, content {BLOB} NOT NULL,
  stamped BIGINT NOT NULL, touched BIGINT NOT NULL, reserved BIGINT NOT NULL, files {BLOB} NOT NULL,
  UNIQUE (team, content));
CREATE TABLE submissions (
  id {ID}, team BIGINT NOT NULL REFERENCES teams, benchmark BIGINT NOT NULL REFERENCES benchmarks,
  content {BLOB} NOT NULL, submitted BIGINT NOT NULL, check_only BIGINT NOT NULL,
  details {BLOB} NOT NULL, is_private BIGINT NOT NULL, withdrawn BIGINT NOT NULL DEFAULT 0,
  hidden BIGINT NOT NULL DEFAULT 0, is_final BIGINT NOT NULL DEFAULT 0,
  state BIGINT NOT NULL DEFAULT 0, message TEXT NOT NULL DEFAULT '',
  attempt BIGINT NOT NULL DEFAULT 0, strikes BIGINT NOT NULL DEFAULT 0,
  worker TEXT NOT NULL DEFAULT '', lease BIGINT NOT NULL DEFAULT 0,
  frames_done BIGINT NOT NULL DEFAULT 0, frames_total BIGINT NOT NULL DEFAULT 0);
CREATE INDEX submissions_by_state ON submissions (state);
CREATE INDEX submissions_by_team ON submissions (team, benchmark);
CREATE INDEX submissions_by_benchmark ON submissions (benchmark);
CREATE TABLE submission_files (
  submission BIGINT PRIMARY KEY REFERENCES submissions, files {BLOB} NOT NULL);
CREATE TABLE results (
  submission BIGINT NOT NULL REFERENCES submissions, edition BIGINT NOT NULL REFERENCES editions,
  summary {BLOB} NOT NULL, outcome {BLOB} NOT NULL, PRIMARY KEY (submission, edition));
CREATE TABLE audit (
  id {ID}, happened BIGINT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL);
)sql";

constexpr const char* kVersion2 = R"sql(
ALTER TABLE uploads ADD COLUMN worker TEXT NOT NULL DEFAULT '';
ALTER TABLE blobs ADD COLUMN checksum BIGINT NOT NULL DEFAULT 0;
ALTER TABLE blobs ADD COLUMN is_damaged BIGINT NOT NULL DEFAULT 0;
CREATE TABLE edition_indexes (
  edition BIGINT PRIMARY KEY REFERENCES editions, reference_index {BLOB} NOT NULL);
ALTER TABLE teams ADD COLUMN name_key TEXT NOT NULL DEFAULT '';
ALTER TABLE teams ADD COLUMN kind BIGINT NOT NULL DEFAULT 0;
ALTER TABLE teams ADD COLUMN disqualification TEXT NOT NULL DEFAULT '';
CREATE INDEX teams_by_name_key ON teams (name_key);
ALTER TABLE submissions ADD COLUMN hidden_reason TEXT NOT NULL DEFAULT '';
ALTER TABLE submissions ADD COLUMN is_late BIGINT NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN files_digest TEXT NOT NULL DEFAULT '';
CREATE INDEX submissions_by_files_digest ON submissions (files_digest);
CREATE TABLE challenges (name TEXT PRIMARY KEY, rules {BLOB} NOT NULL);
CREATE TABLE registrations (
  team BIGINT NOT NULL REFERENCES teams, challenge TEXT NOT NULL, affiliation TEXT NOT NULL,
  email TEXT NOT NULL, terms_digest TEXT NOT NULL, created BIGINT NOT NULL,
  is_approved BIGINT NOT NULL, PRIMARY KEY (team, challenge));
CREATE TABLE sessions (
  id {ID}, token BIGINT NOT NULL REFERENCES tokens, digest {BLOB} NOT NULL UNIQUE,
  created BIGINT NOT NULL);
CREATE TABLE refusals (
  id {ID}, team BIGINT NOT NULL REFERENCES teams, benchmark TEXT NOT NULL,
  submission BIGINT NOT NULL, happened BIGINT NOT NULL, cause BIGINT NOT NULL,
  message TEXT NOT NULL);
CREATE INDEX refusals_by_team ON refusals (team);
CREATE TABLE refusal_counts (cause BIGINT PRIMARY KEY, total BIGINT NOT NULL);
)sql";

// A column of Protobuf messages. The pair of `key` and `second_key` identifies a row.
struct MessageColumn {
  const char *table, *column, *key, *second_key = "0";
};

constexpr MessageColumn kMessageColumns[] = {{"benchmarks", "rules", "id"},
                                             {"uploads", "files", "id"},
                                             {"submissions", "details", "id"},
                                             {"submission_files", "files", "submission"},
                                             {"results", "summary", "submission", "edition"},
                                             {"results", "outcome", "submission", "edition"},
                                             {"edition_indexes", "reference_index", "edition"},
                                             {"challenges", "rules", "name"}};

Parameter ToParameter(const Field& field) {
  if (field.kind == Field::kNumber) return field.number;
  return field.kind == Field::kBlob ? Parameter(Blob{field.text}) : field.text;
}

// Calls visit(column, condition, keys, blob) for each stored message, loading one at a time.
// `condition` selects the message's row, with `keys` as $1 and $2.
void VisitMessages(Sql& sql, const auto& visit) {
  for (const MessageColumn& column : kMessageColumns) {
    const std::string from = absl::StrCat(" FROM ", column.table);
    const std::string condition =
        absl::StrCat(" WHERE ", column.key, " = $1 AND ", column.second_key, " = $2");
    for (const Row& keys : sql.RunQuery(absl::StrCat("SELECT ", column.key, ", CAST(",
                                                     column.second_key, " AS BIGINT)", from))) {
      for (Row& row : sql.RunQuery(absl::StrCat("SELECT ", column.column, from, condition),
                                   ToParameter(keys[0]), ToParameter(keys[1])))
        visit(column, condition, keys, row[0].text);
    }
  }
}

void WriteMessage(Sql& sql, const MessageColumn& column, const std::string& condition,
                  const Row& keys, std::string payload) {
  sql.RunQuery(absl::StrCat("UPDATE ", column.table, " SET ", column.column, " = $3", condition),
               ToParameter(keys[0]), ToParameter(keys[1]), AppendChecksum(std::move(payload)));
}

void ConvertToVersion2(Sql& sql) {
  VisitMessages(sql, std::bind_front(WriteMessage, std::ref(sql)));  // Appends the checksums.
  for (const Row& row : sql.RunQuery("SELECT id, name FROM teams"))
    sql.RunQuery("UPDATE teams SET name_key = $2 WHERE id = $1", row[0].number,
                 store::ComputeNameKey(row[1].text));
  for (const Row& row : sql.RunQuery("SELECT id FROM submissions WHERE check_only = 0")) {
    if (const auto files = store::FindSubmissionFiles(sql, row[0].number))
      sql.RunQuery("UPDATE submissions SET files_digest = $2 WHERE id = $1", row[0].number,
                   store::ComputeFilesDigest(*files));
  }
}

constexpr SchemaStep kSteps[] = {{kVersion1}, {kVersion2, ConvertToVersion2}};

struct Table {
  const char* name;
  const char* key;  // Empty if the key is an {ID} column.
  int page_size;    // The number of rows that CopyTables() loads at once.
};

// In dependency order: each table follows those that it references.
constexpr Table kTables[] = {{"teams", "", 100'000},
                             {"tokens", "", 100'000},
                             {"editions", "", 100'000},
                             {"edition_indexes", "edition", 20},
                             {"benchmarks", "", 1000},
                             {"blobs", "team, digest, size", 100'000},
                             {"uploads", "id", 20},
                             {"submissions", "", 10'000},
                             {"submission_files", "submission", 20},
                             {"results", "submission, edition", 20},
                             {"audit", "", 100'000},
                             {"challenges", "name", 20},
                             {"registrations", "team, challenge", 10'000},
                             {"sessions", "", 100'000},
                             {"refusals", "", 10'000},
                             {"refusal_counts", "cause", 1000}};

void InsertRow(Sql& sql, const Table& table, const Row& row) {
  std::vector<Parameter> values;
  std::string placeholders;
  for (const Field& field : row) {
    values.push_back(ToParameter(field));
    absl::StrAppend(&placeholders, placeholders.empty() ? "$" : ", $", values.size());
  }
  sql.ExecuteStatement(absl::StrCat("INSERT INTO ", table.name, " VALUES (", placeholders, ")"),
                       values);
}

}  // namespace

absl::Status CopyTables(Database& from, Database& to) {
  return from.Read([&](Sql& source) {
    return to.Write([&](Sql& target) {
      for (const Table& table : kTables) {
        if (target.QueryInteger(absl::StrCat("SELECT count(*) FROM ", table.name)) > 0)
          return MakeInputError("the destination database is not empty");
        const bool has_id = *table.key == '\0';
        const std::string select = absl::StrCat("SELECT * FROM ", table.name, " ORDER BY ",
                                                has_id ? "id" : table.key, " LIMIT $1 OFFSET $2");
        for (int64_t copied_count = 0, previous_count = -1; copied_count > previous_count;) {
          previous_count = copied_count;
          for (const Row& row : source.RunQuery(select, table.page_size, copied_count)) {
            InsertRow(target, table, row);
            ++copied_count;
          }
        }
        if (has_id) target.ResetIdSequence(table.name);
      }
      return absl::OkStatus();
    });
  });
}

std::vector<std::string> FindDamagedMessages(Sql& sql) {
  std::vector<std::string> problems;
  VisitMessages(sql, [&](const MessageColumn& column, const std::string& /*condition*/,
                         const Row& keys, std::string& blob) {
    if (VerifyChecksum(blob)) return;
    problems.push_back(
        absl::StrCat(column.table, ".", column.column, " of ", column.key, " ",
                     keys[0].kind == Field::kNumber ? absl::StrCat(keys[0].number) : keys[0].text,
                     " does not match its checksum"));
  });
  return problems;
}

int ClearDamagedMessagesOfTeams(Sql& sql) {
  int count = 0;
  VisitMessages(sql, [&](const MessageColumn& column, const std::string& condition, const Row& keys,
                         std::string& blob) {
    const std::string_view name = column.column;
    if (VerifyChecksum(blob) || (name != "files" && name != "details")) return;
    WriteMessage(sql, column, condition, keys, "");
    ++count;
  });
  return count;
}

std::span<const SchemaStep> GetSchemaSteps() { return kSteps; }

absl::Status MigrateSchema(Database& database, std::span<const SchemaStep> steps) {
  const int64_t latest_version = std::ssize(steps);
  const auto read_version = [&](Sql& sql) -> absl::StatusOr<int64_t> {
    const int64_t version =
        sql.HasTable("format") ? sql.QueryInteger("SELECT version FROM format") : 0;
    if (version <= latest_version) return version;
    return MakeInputError("the data directory has format version ", version,
                          ", but this program supports at most ", latest_version,
                          "; use a newer endoeval-server");
  };
  ASSIGN_OR_RETURN(const int64_t current_version, database.Read(read_version));
  if (current_version == latest_version) return absl::OkStatus();
  return database.Write([&](Sql& sql) -> absl::Status {
    // Read again, because another process may have migrated the database.
    ASSIGN_OR_RETURN(const int64_t version, read_version(sql));
    if (version == 0)
      sql.ExecuteSchema(
          "CREATE TABLE format (version BIGINT NOT NULL); INSERT INTO format VALUES (0)");
    for (const SchemaStep& step : steps.subspan(version)) {
      sql.ExecuteSchema(step.statements);
      if (step.convert_rows != nullptr) step.convert_rows(sql);
    }
    sql.RunQuery("UPDATE format SET version = $1", latest_version);
    return absl::OkStatus();
  });
}

}  // namespace endoeval
