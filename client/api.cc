#include "client/api.h"

#include <grpcpp/channel.h>

#include "base/text.h"
#include "endoeval/v1/service.grpc.pb.h"
#include "proto/message_chunking.h"

namespace endoeval {
namespace {

using Stub = v1::Evaluation::Stub;

template <class Request, class Response>
absl::StatusOr<Response> CallOnce(Connection& connection,
                                  grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                               Response*),
                                  const Request& request) {
  Response response;
  RETURN_IF_ERROR(ConvertGrpcStatus(
      (Stub(connection.channel()).*method)(connection.CreateContext().get(), request, &response)));
  return response;
}

template <class Attempt>
std::invoke_result_t<Attempt> CallWithRetry(Connection& connection, Attempt attempt) {
  std::invoke_result_t<Attempt> result;
  RETURN_IF_ERROR(connection.Retry([&] { return (result = attempt()).status(); }));
  return result;
}

// Accumulates a server stream into an Output with merge(chunk, output). A retry restarts the
// stream.
template <class Output, class Request, class Chunk, class Merge>
absl::StatusOr<Output> ReadStream(Connection& connection,
                                  std::unique_ptr<grpc::ClientReader<Chunk>> (Stub::*method)(
                                      grpc::ClientContext*, const Request&),
                                  const Request& request, Merge merge) {
  return CallWithRetry(connection, [&]() -> absl::StatusOr<Output> {
    const auto context = connection.CreateContext();
    Stub stub(connection.channel());
    const auto stream = (stub.*method)(context.get(), request);
    Output output;
    for (Chunk chunk; stream->Read(&chunk); connection.RecordResponseTime()) merge(chunk, output);
    RETURN_IF_ERROR(ConvertGrpcStatus(stream->Finish()));
    return output;
  });
}

constexpr auto kAppendMessage = [](const auto& chunk, auto& messages) {
  messages.push_back(chunk);
};

auto MakeChunkMerger(const char* field_name) {
  return [field_name](const auto& chunk, auto& output) { MergeChunk(chunk, field_name, output); };
}

absl::StatusOr<v1::WantedFiles> SendFileList(
    Connection& connection,
    std::unique_ptr<grpc::ClientReaderWriter<v1::FileList, v1::WantedFiles>> (Stub::*method)(
        grpc::ClientContext*),
    const v1::FileList& file_list) {
  const auto context = connection.CreateContext();
  Stub stub(connection.channel());
  const auto stream = (stub.*method)(context.get());
  // A failed Write() is reported by Finish().
  SendInChunks(file_list, "files", [&](const auto& chunk) {
    return stream->Write(static_cast<const v1::FileList&>(chunk));
  });
  stream->WritesDone();
  v1::WantedFiles requested;
  for (v1::WantedFiles chunk; stream->Read(&chunk);) MergeChunk(chunk, "files", requested);
  RETURN_IF_ERROR(ConvertGrpcStatus(stream->Finish()));
  for (const v1::WantedFiles::File& file : requested.files()) {
    if (file.index() >= static_cast<uint32_t>(file_list.files_size()))
      return MakeInternalError("the server requested file index ", file.index(),
                               ", but the list has ", FormatCount(file_list.files_size(), "file"));
  }
  return requested;
}

}  // namespace

absl::StatusOr<v1::Team> GetTeam(Connection& connection) {
  return CallWithRetry(connection,
                       [&] { return CallOnce(connection, &Stub::GetTeam, v1::GetTeamRequest()); });
}

absl::StatusOr<std::vector<v1::Benchmark>> ListBenchmarks(Connection& connection) {
  return ReadStream<std::vector<v1::Benchmark>>(connection, &Stub::ListBenchmarks,
                                                v1::ListBenchmarksRequest(), kAppendMessage);
}

absl::StatusOr<v1::Manifest> GetManifest(Connection& connection, const std::string& benchmark) {
  v1::GetManifestRequest request;
  request.set_benchmark(SanitizeText(benchmark));
  return ReadStream<v1::Manifest>(connection, &Stub::GetManifest, request,
                                  MakeChunkMerger("sequences"));
}

absl::StatusOr<v1::Leaderboard> GetLeaderboard(Connection& connection, const std::string& benchmark,
                                               const std::string& filter) {
  v1::GetLeaderboardRequest request;
  request.set_benchmark(SanitizeText(benchmark));
  request.set_filter(SanitizeText(filter));
  return ReadStream<v1::Leaderboard>(connection, &Stub::GetLeaderboard, request,
                                     MakeChunkMerger("entries"));
}

absl::StatusOr<std::vector<v1::Submission>> ListSubmissions(Connection& connection,
                                                            const std::string& benchmark) {
  v1::ListSubmissionsRequest request;
  request.set_benchmark(SanitizeText(benchmark));
  return ReadStream<std::vector<v1::Submission>>(connection, &Stub::ListSubmissions, request,
                                                 kAppendMessage);
}

absl::StatusOr<v1::Challenge> GetChallenge(Connection& connection, const std::string& challenge) {
  v1::GetChallengeRequest request;
  request.set_challenge(SanitizeText(challenge));
  return ReadStream<v1::Challenge>(connection, &Stub::GetChallenge, request,
                                   MakeChunkMerger("overall"));
}

absl::StatusOr<std::vector<v1::Refusal>> ListRefusals(Connection& connection) {
  auto refusals = ReadStream<std::vector<v1::Refusal>>(connection, &Stub::ListRefusals,
                                                       v1::ListRefusalsRequest(), kAppendMessage);
  if (absl::IsUnimplemented(refusals.status())) return std::vector<v1::Refusal>();
  return refusals;
}

absl::StatusOr<v1::Submission> UpdateSubmission(Connection& connection,
                                                const v1::UpdateSubmissionRequest& request) {
  return CallWithRetry(connection,
                       [&] { return CallOnce(connection, &Stub::UpdateSubmission, request); });
}

absl::StatusOr<v1::Submission> CancelSubmission(Connection& connection, int id) {
  v1::CancelSubmissionRequest request;
  request.set_id(id);
  return CallWithRetry(connection,
                       [&] { return CallOnce(connection, &Stub::CancelSubmission, request); });
}

absl::StatusOr<v1::WantedFiles> MatchFiles(Connection& connection, const v1::FileList& file_list) {
  return CallWithRetry(connection,
                       [&] { return SendFileList(connection, &Stub::MatchFiles, file_list); });
}

absl::StatusOr<v1::SubmissionUpdate> GetSubmission(
    Connection& connection, int id, bool wait,
    const std::function<void(const v1::Submission&)>& on_state) {
  v1::GetSubmissionRequest request;
  request.set_id(id);
  request.set_wait(wait);
  const auto merge = [&](const v1::SubmissionUpdate& chunk, v1::SubmissionUpdate& output) {
    if (chunk.has_result()) MergeChunk(chunk.result(), "sequences", *output.mutable_result());
    if (chunk.has_submission()) *output.mutable_submission() = chunk.submission();
    if (chunk.has_submission() && on_state) on_state(chunk.submission());
  };
  return ReadStream<v1::SubmissionUpdate>(connection, &Stub::GetSubmission, request, merge);
}

absl::StatusOr<v1::WantedFiles> BeginUpload(Connection& connection, const v1::FileList& file_list) {
  return SendFileList(connection, &Stub::BeginUpload, file_list);
}

absl::StatusOr<v1::SubmitResponse> Submit(Connection& connection,
                                          const v1::SubmitRequest& request) {
  return CallOnce(connection, &Stub::Submit, request);
}

absl::Status UploadChunks(Connection& connection, bool use_new_channel,
                          absl::FunctionRef<absl::StatusOr<bool>(v1::Chunk&)> read_chunk) {
  const auto context = connection.CreateContext();
  Stub stub(use_new_channel ? connection.CreateChannel() : connection.channel());
  v1::UploadResponse response;
  const auto stream = stub.Upload(context.get(), &response);
  v1::Chunk chunk;
  absl::StatusOr<bool> has_chunk;
  while ((has_chunk = read_chunk(chunk)).value_or(false) && stream->Write(chunk))
    connection.RecordResponseTime();
  stream->WritesDone();
  const absl::Status status = ConvertGrpcStatus(stream->Finish());
  return has_chunk.ok() ? status : has_chunk.status();
}

}  // namespace endoeval
