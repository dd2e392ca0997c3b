// The tables of benchmarks and of their reference versions, which the schema calls editions.
#pragma once

#include "datasets/reference.pb.h"
#include "server/store/records.h"
#include "server/store/rules.pb.h"

namespace endoeval::store {

struct ReferenceVersion {
  int64_t id = 0;
  std::string file;  // The name of the prepared file under references/.
};

struct Benchmark {
  int64_t id = 0;
  std::string name;
  Rules rules;
  ReferenceVersion reference_version;  // The current version.
  int64_t revision = 0;  // Incremented by every change that may affect the leaderboard.
};

ReferenceVersion AddReferenceVersion(Sql& sql, const std::string& benchmark,
                                     const std::string& file, absl::Time now);
std::vector<ReferenceVersion> ListReferenceVersions(Sql& sql);
std::vector<ReferenceVersion> ListVersionsOfBenchmark(Sql& sql, const std::string& benchmark);
std::vector<ReferenceVersion> ListCurrentVersions(Sql& sql);
// Returns the versions of running or interrupted rescores.
std::vector<ReferenceVersion> ListUnfinishedVersions(Sql& sql);

// The database stores a copy of the current version's index, so that a damaged prepared file can be
// prepared again.
std::vector<ReferenceVersion> ListVersionsWithoutIndex(Sql& sql);
void SaveReferenceIndex(Sql& sql, int64_t version_id, const ReferenceIndex& index);
std::optional<ReferenceIndex> FindReferenceIndex(Sql& sql, int64_t version_id);
void DeleteReferenceIndex(Sql& sql, int64_t version_id);

// Also deletes the results that were scored against the version.
void DeleteReferenceVersion(Sql& sql, int64_t id);

void AddBenchmark(Sql& sql, const std::string& name, const Rules& rules, int64_t version_id);
std::optional<Benchmark> FindBenchmark(Sql& sql, const std::string& name);
// Returns 0 if the benchmark does not exist.
int64_t FindBenchmarkId(Sql& sql, const std::string& name);
// Returns nullopt if the benchmark's rules are damaged.
std::optional<Benchmark> FindIntactBenchmark(Sql& sql, int64_t id);
// Omits benchmarks whose rules are damaged.
std::vector<Benchmark> ListAllBenchmarks(Sql& sql);
// Stores `rules` and `reference_version`, and increments the revision.
void UpdateBenchmark(Sql& sql, const Benchmark& benchmark);
// Also deletes its reference versions, uploads, submissions and results.
void DeleteBenchmark(Sql& sql, const Benchmark& benchmark);
void IncrementRevision(Sql& sql, int64_t id);
void IncrementAllRevisions(Sql& sql);

}  // namespace endoeval::store
