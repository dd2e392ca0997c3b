// Blocking wrappers of the Evaluation RPCs. Each merges the chunks of a streamed response and,
// unless stated otherwise, retries through Connection::Retry().
#pragma once

#include <functional>

#include "client/connection.h"
#include "endoeval/v1/service.pb.h"

namespace endoeval {

absl::StatusOr<v1::Team> GetTeam(Connection& connection);
absl::StatusOr<std::vector<v1::Benchmark>> ListBenchmarks(Connection& connection);
absl::StatusOr<v1::Manifest> GetManifest(Connection& connection, const std::string& benchmark);
absl::StatusOr<v1::Leaderboard> GetLeaderboard(Connection& connection, const std::string& benchmark,
                                               const std::string& filter = "");
absl::StatusOr<std::vector<v1::Submission>> ListSubmissions(Connection& connection,
                                                            const std::string& benchmark);
absl::StatusOr<v1::Challenge> GetChallenge(Connection& connection, const std::string& challenge);
// Returns an empty list if the server predates the RPC.
absl::StatusOr<std::vector<v1::Refusal>> ListRefusals(Connection& connection);
absl::StatusOr<v1::Submission> UpdateSubmission(Connection& connection,
                                                const v1::UpdateSubmissionRequest& request);
absl::StatusOr<v1::Submission> CancelSubmission(Connection& connection, int id);
absl::StatusOr<v1::WantedFiles> MatchFiles(Connection& connection, const v1::FileList& file_list);

// Returns the latest state, and the complete result if there is one. If `wait` is true, blocks
// until the submission reaches a terminal state. `on_state` is called for every state received.
absl::StatusOr<v1::SubmissionUpdate> GetSubmission(
    Connection& connection, int id, bool wait,
    const std::function<void(const v1::Submission&)>& on_state = nullptr);

// The upload RPCs do not retry: after a connection failure, the caller restarts from BeginUpload().
absl::StatusOr<v1::WantedFiles> BeginUpload(Connection& connection, const v1::FileList& file_list);
absl::StatusOr<v1::SubmitResponse> Submit(Connection& connection, const v1::SubmitRequest& request);

// Streams the chunks that `read_chunk` fills in, until it returns false. If `use_new_channel` is
// true, the stream gets a separate TCP connection.
absl::Status UploadChunks(Connection& connection, bool use_new_channel,
                          absl::FunctionRef<absl::StatusOr<bool>(v1::Chunk&)> read_chunk);

}  // namespace endoeval
