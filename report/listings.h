// Formats benchmarks, submissions and refusals.
#pragma once

#include <string>
#include <vector>

#include "endoeval/v1/challenge.pb.h"
#include "report/text_table.h"

namespace endoeval {

// Returns, for example, "queued at position 3" or "scored, private".
std::string FormatState(const v1::Submission& submission);
// Returns the labels sorted by name: "branch=main commit=3f2a1c".
std::string FormatLabels(const v1::Details& details);
std::string FormatCause(const v1::Refusal& refusal);

// Returns, for example, "1 of 3 left today, 98 of 100 left in total".
std::string FormatQuota(const v1::Quota& quota);

TextTable MakeSubmissionTable(const std::vector<v1::Submission>& submissions,
                              const std::vector<v1::Benchmark>& benchmarks, bool include_team);

// The rest formats for a terminal.

std::string FormatRefusals(const std::vector<v1::Refusal>& refusals);
std::string FormatBenchmarks(const std::vector<v1::Benchmark>& benchmarks);
std::string FormatSubmissions(const std::vector<v1::Submission>& submissions,
                              const std::vector<v1::Benchmark>& benchmarks);
// The last column is a text plot of the ranking metric.
std::string FormatHistory(const std::vector<v1::Submission>& submissions,
                          const v1::Benchmark& benchmark);

}  // namespace endoeval
