#include "server/store/benchmarks.h"

namespace endoeval::store {
namespace {

std::string MakeBenchmarkQuery(const char* clauses) {
  return std::string(
             "SELECT b.id, b.name, b.rules, e.id, e.file, b.revision FROM benchmarks b JOIN "
             "editions e ON e.id = b.edition ") +
         clauses;
}

ReferenceVersion ToReferenceVersion(const Row& row) { return {row[0].number, row[1].text}; }

Benchmark ToBenchmark(const Row& row) {
  std::optional<Rules> rules = ParseMessage<Rules>(row[2]);
  if (!rules) throw SqlError("the stored rules of this benchmark are damaged");
  return {
      row[0].number, row[1].text, *std::move(rules), {row[3].number, row[4].text}, row[5].number};
}

std::vector<Row> DropDamagedRows(std::vector<Row> rows) {
  std::erase_if(rows, [](const Row& row) { return !VerifyChecksum(row[2].text); });
  return rows;
}

}  // namespace

ReferenceVersion AddReferenceVersion(Sql& sql, const std::string& benchmark,
                                     const std::string& file, absl::Time now) {
  return {sql.QueryInteger(
              "INSERT INTO editions (benchmark, file, created) VALUES ($1, $2, $3) RETURNING id",
              benchmark, file, ToMicroseconds(now)),
          file};
}

std::vector<ReferenceVersion> ListReferenceVersions(Sql& sql) {
  return ConvertRows(sql.RunQuery("SELECT id, file FROM editions ORDER BY id"), ToReferenceVersion);
}

std::vector<ReferenceVersion> ListVersionsOfBenchmark(Sql& sql, const std::string& benchmark) {
  return ConvertRows(sql.RunQuery("SELECT id, file FROM editions WHERE benchmark = $1", benchmark),
                     ToReferenceVersion);
}

std::vector<ReferenceVersion> ListCurrentVersions(Sql& sql) {
  return ConvertRows(
      sql.RunQuery("SELECT id, file FROM editions WHERE id IN (SELECT edition FROM benchmarks)"),
      ToReferenceVersion);
}

std::vector<ReferenceVersion> ListUnfinishedVersions(Sql& sql) {
  return ConvertRows(
      sql.RunQuery("SELECT e.id, e.file FROM editions e JOIN benchmarks b ON b.name = "
                   "e.benchmark WHERE e.id > b.edition"),
      ToReferenceVersion);
}

std::vector<ReferenceVersion> ListVersionsWithoutIndex(Sql& sql) {
  return ConvertRows(
      sql.RunQuery("SELECT id, file FROM editions WHERE id IN (SELECT edition FROM benchmarks) "
                   "AND id NOT IN (SELECT edition FROM edition_indexes)"),
      ToReferenceVersion);
}

void SaveReferenceIndex(Sql& sql, int64_t version_id, const ReferenceIndex& index) {
  sql.RunQuery(
      "INSERT INTO edition_indexes (edition, reference_index) VALUES ($1, $2) ON CONFLICT DO "
      "NOTHING",
      version_id, SerializeMessage(index));
}

std::optional<ReferenceIndex> FindReferenceIndex(Sql& sql, int64_t version_id) {
  return ParseFirstMessage<ReferenceIndex>(
      sql.RunQuery("SELECT reference_index FROM edition_indexes WHERE edition = $1", version_id));
}

void DeleteReferenceIndex(Sql& sql, int64_t version_id) {
  sql.RunQuery("DELETE FROM edition_indexes WHERE edition = $1", version_id);
}

void DeleteReferenceVersion(Sql& sql, int64_t id) {
  DeleteReferenceIndex(sql, id);
  sql.RunQuery("DELETE FROM results WHERE edition = $1", id);
  sql.RunQuery("DELETE FROM editions WHERE id = $1", id);
}

void AddBenchmark(Sql& sql, const std::string& name, const Rules& rules, int64_t version_id) {
  sql.RunQuery("INSERT INTO benchmarks (name, rules, edition) VALUES ($1, $2, $3)", name,
               SerializeMessage(rules), version_id);
}

std::optional<Benchmark> FindBenchmark(Sql& sql, const std::string& name) {
  return ConvertFirstRow(sql.RunQuery(MakeBenchmarkQuery("WHERE b.name = $1"), name), ToBenchmark);
}

std::vector<Benchmark> ListAllBenchmarks(Sql& sql) {
  return ConvertRows(DropDamagedRows(sql.RunQuery(MakeBenchmarkQuery("ORDER BY b.name"))),
                     ToBenchmark);
}

int64_t FindBenchmarkId(Sql& sql, const std::string& name) {
  return sql.QueryInteger("SELECT id FROM benchmarks WHERE name = $1", name);
}

std::optional<Benchmark> FindIntactBenchmark(Sql& sql, int64_t id) {
  return ConvertFirstRow(DropDamagedRows(sql.RunQuery(MakeBenchmarkQuery("WHERE b.id = $1"), id)),
                         ToBenchmark);
}

void UpdateBenchmark(Sql& sql, const Benchmark& benchmark) {
  sql.RunQuery("UPDATE benchmarks SET rules = $2, edition = $3 WHERE id = $1", benchmark.id,
               SerializeMessage(benchmark.rules), benchmark.reference_version.id);
  IncrementRevision(sql, benchmark.id);
}

void DeleteBenchmark(Sql& sql, const Benchmark& benchmark) {
  const std::string condition =
      " WHERE submission IN (SELECT id FROM submissions WHERE benchmark = $1)";
  sql.RunQuery("DELETE FROM results" + condition, benchmark.id);
  sql.RunQuery("DELETE FROM submission_files" + condition, benchmark.id);
  sql.RunQuery("DELETE FROM submissions WHERE benchmark = $1", benchmark.id);
  sql.RunQuery("DELETE FROM uploads WHERE benchmark = $1", benchmark.id);
  sql.RunQuery("DELETE FROM benchmarks WHERE id = $1", benchmark.id);
  for (const ReferenceVersion& version : ListVersionsOfBenchmark(sql, benchmark.name))
    DeleteReferenceVersion(sql, version.id);
}

void IncrementRevision(Sql& sql, int64_t id) {
  sql.RunQuery("UPDATE benchmarks SET revision = revision + 1 WHERE id = $1", id);
}

void IncrementAllRevisions(Sql& sql) {
  sql.RunQuery("UPDATE benchmarks SET revision = revision + 1");
}

}  // namespace endoeval::store
