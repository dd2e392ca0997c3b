#include "server/rpc/service.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/file_tree.h"
#include "base/text.h"
#include "endoeval/v1/service.grpc.pb.h"
#include "proto/message_chunking.h"
#include "server/common/log.h"
#include "server/submission/submission_catalog.h"
#include "server/submission/submission_handler.h"
#include "server/submission/upload_receiver.h"

namespace endoeval {
namespace {

using grpc::ServerContext;
using grpc::ServerWriter;
using ListStream = grpc::ServerReaderWriter<v1::WantedFiles, v1::FileList>;

// A status is sent in metadata, which gRPC clients limit to 8 kB by default.
constexpr size_t kMaxStatusMessageSize = 4000;
constexpr size_t kMaxFileListSize = size_t{128} << 20;
// The memory that file matching allocates, excluding the names.
constexpr size_t kMatchingBytesPerFile = 900;
// The maximum interval between updates, so that proxies do not close the stream as idle.
constexpr absl::Duration kUpdateInterval = absl::Seconds(20);

struct Call {
  ServerContext& context;
  Principal principal;
  CallLimiter::CallGuard& guard;
  SubmissionAttempt attempt = {};

  template <class Stream, class Message>
  bool Read(Stream* stream, Message& message) {
    return guard.WaitForPeer([&] { return stream->Read(&message); });
  }
  template <class Stream, class Message>
  bool Write(Stream* stream, const Message& message) {
    return guard.WaitForPeer([&] { return stream->Write(message); });
  }
  template <class Stream, class Message>
  absl::Status WriteInChunks(Stream* stream, const Message& message, const char* field_name) {
    const bool sent = SendInChunks(message, field_name, [&](const auto& part) {
      return Write(stream, static_cast<const Message&>(part));
    });
    return sent ? absl::OkStatus() : absl::CancelledError();
  }
  template <class Message>
  absl::Status WriteMessages(ServerWriter<Message>* stream,
                             const absl::StatusOr<std::vector<Message>>& messages) {
    RETURN_IF_ERROR(messages.status());
    for (const Message& message : *messages) {
      if (!Write(stream, message)) return absl::CancelledError();
    }
    return absl::OkStatus();
  }
};

std::string GetBearerToken(const ServerContext& context) {
  const auto header = context.client_metadata().find("authorization");
  if (header == context.client_metadata().end()) return "";
  return std::string(absl::StripPrefix({header->second.data(), header->second.size()}, "Bearer "));
}

absl::StatusOr<v1::FileList> ReadFileList(Call& call, ListStream* stream) {
  RETURN_IF_ERROR(RequireTeam(call.principal));
  v1::FileList list, part;
  for (size_t list_size = 0; call.Read(stream, part); MergeChunk(part, "files", list)) {
    if (list_size == 0) call.attempt.benchmark = part.benchmark();
    list_size +=
        part.ByteSizeLong() + 1024;  // The overhead also bounds a stream of empty messages.
    if (list_size > kMaxFileListSize ||
        static_cast<size_t>(list.files_size()) + part.files_size() > kMaxListedFiles) {
      return MakeInputError("the file list exceeds the maximum of ", kMaxListedFiles, " files or ",
                            FormatByteCount(kMaxFileListSize));
    }
    RETURN_IF_ERROR(call.guard.ReserveMemory(2 * part.ByteSizeLong() +
                                             kMatchingBytesPerFile * part.files_size()));
    for (const v1::FileList::File& file : part.files())
      RETURN_IF_ERROR(CheckListedName(file.name()));
  }
  if (call.context.IsCancelled()) return absl::CancelledError();
  list.DiscardUnknownFields();
  return list;
}

class EvaluationService final : public v1::Evaluation::Service {
 public:
  EvaluationService(ChallengeContext& context, LeaderboardCache& leaderboards,
                    CallLimiter& call_limiter)
      : database_(context.database()),
        submission_updated_(context.events.submission_updated),
        catalog_(context.database(), context.references(), context.clock,
                 context.events.submission_updated),
        handler_(context.directory(), context.references(), context.limits, context.clock,
                 context.events.job_queued),
        leaderboards_(leaderboards),
        call_limiter_(call_limiter) {}

  grpc::Status GetTeam(ServerContext* context, const v1::GetTeamRequest* /*request*/,
                       v1::Team* team) override {
    return HandleCall("GetTeam", context, [&](Call& call) {
      team->set_name(call.principal.team.name);
      return RequireTeam(call.principal);
    });
  }

  grpc::Status ListBenchmarks(ServerContext* context, const v1::ListBenchmarksRequest* /*request*/,
                              ServerWriter<v1::Benchmark>* stream) override {
    return HandleCall("ListBenchmarks", context, [&](Call& call) {
      return call.WriteMessages(stream, catalog_.ListBenchmarks(call.principal));
    });
  }

  grpc::Status GetManifest(ServerContext* context, const v1::GetManifestRequest* request,
                           ServerWriter<v1::Manifest>* stream) override {
    return HandleCall("GetManifest", context, [&](Call& call) -> absl::Status {
      ASSIGN_OR_RETURN(const LoadedBenchmark benchmark,
                       catalog_.FindBenchmark(call.principal, request->benchmark()));
      ASSIGN_OR_RETURN(const v1::Manifest manifest, RedactManifest(benchmark));
      return call.WriteInChunks(stream, manifest, "sequences");
    });
  }

  grpc::Status GetLeaderboard(ServerContext* context, const v1::GetLeaderboardRequest* request,
                              ServerWriter<v1::Leaderboard>* stream) override {
    return HandleCall("GetLeaderboard", context, [&](Call& call) -> absl::Status {
      ASSIGN_OR_RETURN(
          const auto leaderboard,
          leaderboards_.GetLeaderboard(call.principal, request->benchmark(), request->filter()));
      return call.WriteInChunks(stream, *leaderboard, "entries");
    });
  }

  grpc::Status GetChallenge(ServerContext* context, const v1::GetChallengeRequest* request,
                            ServerWriter<v1::Challenge>* stream) override {
    return HandleCall("GetChallenge", context, [&](Call& call) -> absl::Status {
      ASSIGN_OR_RETURN(const RankedChallenge ranked,
                       leaderboards_.GetChallenge(call.principal, request->challenge()));
      return call.WriteInChunks(stream, ranked.challenge, "overall");
    });
  }

  grpc::Status MatchFiles(ServerContext* context, ListStream* stream) override {
    return HandleSubmissionStep("MatchFiles", context, [&](Call& call) -> absl::Status {
      ASSIGN_OR_RETURN(const v1::FileList list, ReadFileList(call, stream));
      ASSIGN_OR_RETURN(const v1::WantedFiles requested, handler_.MatchFiles(call.principal, list));
      return call.WriteInChunks(stream, requested, "files");
    });
  }

  grpc::Status BeginUpload(ServerContext* context, ListStream* stream) override {
    return HandleSubmissionStep("BeginUpload", context, [&](Call& call) -> absl::Status {
      ASSIGN_OR_RETURN(v1::FileList list, ReadFileList(call, stream));
      ASSIGN_OR_RETURN(const v1::WantedFiles requested,
                       handler_.BeginUpload(call.principal, std::move(list)));
      return call.WriteInChunks(stream, requested, "files");
    });
  }

  grpc::Status Upload(ServerContext* context, grpc::ServerReader<v1::Chunk>* stream,
                      v1::UploadResponse* /*response*/) override {
    return HandleSubmissionStep("Upload", context, [&](Call& call) -> absl::Status {
      RETURN_IF_ERROR(RequireTeam(call.principal));
      v1::Chunk chunk;
      if (!call.Read(stream, chunk)) return absl::OkStatus();
      call.attempt.upload_id = chunk.upload();
      ASSIGN_OR_RETURN(const std::unique_ptr<UploadReceiver> receiver,
                       handler_.OpenReceiver(call.principal, chunk.upload()));
      RETURN_IF_ERROR(call.guard.ReserveMemory(receiver->MeasureListMemory()));
      absl::Status status;
      do {
        status = receiver->AddChunk(chunk);
      } while (status.ok() && call.Read(stream, chunk));
      status.Update(receiver->SaveProgress());
      return status;
    });
  }

  grpc::Status Submit(ServerContext* context, const v1::SubmitRequest* request,
                      v1::SubmitResponse* response) override {
    return HandleSubmissionStep("Submit", context, [&](Call& call) -> absl::Status {
      call.attempt.upload_id = request->upload();
      ASSIGN_OR_RETURN(
          const AcceptedSubmission accepted,
          handler_.AcceptSubmission(call.principal, request->upload(),
                                    StripUnknownFields(request->details()), request->private_()));
      LogInfo("accepted", {{"submission", accepted.id},
                           {"team", call.principal.team.name},
                           {"repeated", int64_t{accepted.is_repeated}}});
      response->set_repeated(accepted.is_repeated);
      return FillSubmission(call, accepted.id, *response->mutable_submission());
    });
  }

  grpc::Status GetSubmission(ServerContext* context, const v1::GetSubmissionRequest* request,
                             ServerWriter<v1::SubmissionUpdate>* stream) override {
    return HandleCall("GetSubmission", context, [&](Call& call) -> absl::Status {
      ASSIGN_OR_RETURN(const SubmissionView view, WatchSubmission(call, *request, stream));
      const auto send = [&](const google::protobuf::Message& part) {
        v1::SubmissionUpdate update;
        update.mutable_result()->CopyFrom(part);
        return call.Write(stream, update);
      };
      return !view.result || SendInChunks(*view.result, "sequences", send) ? absl::OkStatus()
                                                                           : absl::CancelledError();
    });
  }

  grpc::Status ListSubmissions(ServerContext* context, const v1::ListSubmissionsRequest* request,
                               ServerWriter<v1::Submission>* stream) override {
    return HandleCall("ListSubmissions", context, [&](Call& call) {
      RETURN_IF_ERROR(RequireTeam(call.principal));
      return call.WriteMessages(
          stream, catalog_.ListSubmissions(call.principal,
                                           {request->benchmark(), call.principal.team.name}));
    });
  }

  grpc::Status ListRefusals(ServerContext* context, const v1::ListRefusalsRequest* /*request*/,
                            ServerWriter<v1::Refusal>* stream) override {
    return HandleCall("ListRefusals", context, [&](Call& call) {
      return call.WriteMessages(stream, catalog_.ListRefusals(call.principal));
    });
  }

  grpc::Status UpdateSubmission(ServerContext* context, const v1::UpdateSubmissionRequest* request,
                                v1::Submission* response) override {
    return HandleCall("UpdateSubmission", context, [&](Call& call) -> absl::Status {
      SubmissionChange change;
      if (request->has_private_()) change.is_private = request->private_();
      if (request->has_withdrawn()) change.withdrawn = request->withdrawn();
      if (request->has_final()) change.is_final = request->final();
      if (request->has_details()) change.details = StripUnknownFields(request->details());
      RETURN_IF_ERROR(catalog_.ChangeSubmission(call.principal, request->id(), change));
      return FillSubmission(call, request->id(), *response);
    });
  }

  grpc::Status CancelSubmission(ServerContext* context, const v1::CancelSubmissionRequest* request,
                                v1::Submission* response) override {
    return HandleCall("CancelSubmission", context, [&](Call& call) -> absl::Status {
      RETURN_IF_ERROR(catalog_.CancelSubmission(call.principal, request->id()));
      return FillSubmission(call, request->id(), *response);
    });
  }

 private:
  // Unknown fields would bypass the size limits, and would be stored and served to all clients.
  static v1::Details StripUnknownFields(v1::Details details) {
    details.DiscardUnknownFields();
    return details;
  }

  absl::Status FillSubmission(const Call& call, int id, v1::Submission& response) {
    ASSIGN_OR_RETURN(SubmissionView view, catalog_.ViewSubmission(call.principal, id));
    response = std::move(view.submission);
    return absl::OkStatus();
  }

  // Writes each state change to `stream`, and returns the last state.
  absl::StatusOr<SubmissionView> WatchSubmission(Call& call,
                                                 const v1::GetSubmissionRequest& request,
                                                 ServerWriter<v1::SubmissionUpdate>* stream) {
    std::string last_state;
    for (absl::Time next_update_time = absl::InfinitePast();;) {
      const uint64_t epoch = submission_updated_.epoch();
      ASSIGN_OR_RETURN(SubmissionView view, catalog_.ViewSubmission(call.principal, request.id()));
      v1::SubmissionUpdate update;
      *update.mutable_submission() = view.submission;
      if (const std::string state = update.SerializeAsString();
          std::exchange(last_state, state) != state || absl::Now() >= next_update_time) {
        next_update_time = absl::Now() + kUpdateInterval;
        if (!call.Write(stream, update)) return absl::CancelledError();
      }
      if (!request.wait() || view.submission.state() > v1::Submission::RUNNING) return view;
      // Rate-limits the queries for a submission that is far from the head of the queue.
      if (view.submission.queue_position() > 8)
        absl::SleepFor(absl::Milliseconds(std::min(500, 2 * view.submission.queue_position())));
      submission_updated_.Wait(epoch, absl::Milliseconds(500));
      if (call.context.IsCancelled()) return absl::CancelledError();
    }
  }

  grpc::Status HandleSubmissionStep(const char* method, ServerContext* context,
                                    absl::FunctionRef<absl::Status(Call&)> handler) {
    return HandleCall(method, context, handler, /*records_refusal=*/true);
  }

  // Authenticates the caller, applies the call limit, runs `handler` and records its status.
  grpc::Status HandleCall(const char* method, ServerContext* context,
                          absl::FunctionRef<absl::Status(Call&)> handler,
                          bool records_refusal = false) {
    const absl::Status status = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(Principal principal, Authenticate(database_, GetBearerToken(*context)));
      ASSIGN_OR_RETURN(const auto guard, call_limiter_.AdmitCall(*context, principal.team.id));
      Call call{*context, std::move(principal), *guard};
      absl::Status result = CheckApproved(call.principal.team);
      if (result.ok()) result = handler(call);
      // The caller gets its own error even if the refusal cannot be stored.
      if (records_refusal)
        handler_.RecordRefusal(call.principal, call.attempt, result).IgnoreError();
      return result;
    }();
    call_limiter_.RecordCall(method, status.code());
    std::string message =
        SanitizeText(status.message().substr(0, kMaxStatusMessageSize), /*keep_lines=*/true);
    const bool is_database_outage = IsDatabaseUnavailable(status);
    if (absl::IsInternal(status) || absl::IsDataLoss(status) || is_database_outage)
      LogError("call_failed", {{"method", method}, {"error", message}});
    // The original message contains the address of the database.
    if (is_database_outage) message = "the server's database is unavailable";
    // absl::StatusCode and grpc::StatusCode have the same values.
    return {static_cast<grpc::StatusCode>(status.code()), message};
  }

  Database& database_;
  const EventCount& submission_updated_;
  SubmissionCatalog catalog_;
  SubmissionHandler handler_;
  LeaderboardCache& leaderboards_;
  CallLimiter& call_limiter_;
};

}  // namespace

std::unique_ptr<grpc::Service> CreateEvaluationService(ChallengeContext& context,
                                                       LeaderboardCache& leaderboards,
                                                       CallLimiter& call_limiter) {
  return std::make_unique<EvaluationService>(context, leaderboards, call_limiter);
}

}  // namespace endoeval
