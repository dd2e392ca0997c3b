// Creates benchmarks from references, and deletes them.
#pragma once

#include "datasets/prepared_file.h"
#include "server/common/clock.h"
#include "server/common/reference_loader.h"

namespace endoeval {

// Writes `reference` as a prepared file in `directory`, and calls `commit` with the file's name and
// contents. If `commit` rejects the file, it is removed.
absl::Status PrepareReferenceVersion(
    const DataDirectory& directory, Reference& reference, const Progress& progress,
    absl::FunctionRef<absl::Status(const std::string& file, const std::shared_ptr<Reference>&)>
        commit,
    const std::string& source_stamp = "");

// Adds the benchmark `name` with the prepared reference in `file`. The result and `force` are as in
// BenchmarkImporter::ImportBenchmark().
// REQUIRES: `sql` is in a write transaction, and `name` is unused.
absl::StatusOr<std::vector<std::string>> AddPreparedBenchmark(ReferenceLoader& references, Sql& sql,
                                                              const std::string& name,
                                                              const std::string& file,
                                                              Reference& prepared, Rules rules,
                                                              bool force, absl::Time now);

// Counts the submissions that would be lost with the benchmark.
int64_t CountEntries(Sql& sql, int64_t benchmark_id);

class BenchmarkImporter {
 public:
  // `directory` and `references` must outlive the importer.
  BenchmarkImporter(DataDirectory& directory, ReferenceLoader& references, WallClock clock)
      : directory_(directory), references_(references), clock_(std::move(clock)) {}

  // Returns warnings, which must be shown only to the organiser. Unless `force` is set, fails if
  // FindExposures() reports any exposure.
  absl::StatusOr<std::vector<std::string>> ImportBenchmark(const std::string& name,
                                                           Reference& reference, const Rules& rules,
                                                           bool force = false,
                                                           const Progress& progress = nullptr);

 private:
  DataDirectory& directory_;
  ReferenceLoader& references_;
  WallClock clock_;
};

// Deletes the benchmark `name` and its references. Unless `force` is set, fails if it has entries.
// Deletes a challenge with its last phase.
absl::Status RemoveBenchmark(DataDirectory& directory, const std::string& name, bool force,
                             absl::Time now);

}  // namespace endoeval
