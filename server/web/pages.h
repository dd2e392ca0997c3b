// The HTML pages. They are rendered only from API messages, so they cannot show redacted data.
#pragma once

#include <string>
#include <vector>

#include "endoeval/v1/challenge.pb.h"

namespace endoeval {

// The addresses at which participants reach this server.
struct PublicAddresses {
  std::string grpc;         // For --server.
  std::string base_url;     // Such as "https://example.org", without a trailing slash.
  bool has_client = false;  // True if the client executable can be downloaded.
};

// Omits those of `benchmarks` that are phases of a challenge.
std::string RenderIndexPage(const std::vector<v1::Challenge>& challenges,
                            const std::vector<v1::Benchmark>& benchmarks);
std::string RenderLeaderboardPage(const v1::Leaderboard& leaderboard);
std::string RenderSubmitPage(const v1::Benchmark& benchmark, const v1::Manifest& manifest,
                             const PublicAddresses& addresses);
// `result` is empty unless the submission is scored.
std::string RenderEntryPage(const v1::Benchmark& benchmark, const v1::Submission& submission,
                            const v1::Result& result);
// REQUIRES: `submissions` is not empty, belongs to one team and method, and is sorted oldest first.
std::string RenderHistoryPage(const v1::Benchmark& benchmark,
                              const std::vector<v1::Submission>& submissions);

}  // namespace endoeval
