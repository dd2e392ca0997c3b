#include "client/connection.h"

#include <google/protobuf/struct.pb.h>
#include <grpc/support/log.h>
#include <grpcpp/grpcpp.h>
#include <sys/stat.h>

#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/address.h"
#include "base/file.h"
#include "report/json.h"

namespace endoeval {
namespace {

constexpr const char* kDefaultServer = "127.0.0.1:50051";
constexpr absl::Duration kInitialConnectTimeout = absl::Seconds(3);
constexpr absl::Duration kReconnectTimeout = absl::Minutes(10);

std::string GetEnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::filesystem::path GetLoginPath() {
  const std::string config_directory = GetEnvironmentVariable("XDG_CONFIG_HOME");
  return std::filesystem::path(config_directory.empty()
                                   ? GetEnvironmentVariable("HOME") + "/.config"
                                   : config_directory) /
         "endoeval/login.json";
}

// Fills the empty fields of `flags` from login.json. The saved token and CA apply only if
// flags.server equals the saved server.
absl::Status ApplySavedLogin(ServerFlags& flags) {
  std::error_code error;
  if ((!flags.server.empty() && !flags.token.empty() && !flags.ca_path.empty()) ||
      !std::filesystem::exists(GetLoginPath(), error)) {
    return absl::OkStatus();
  }
  google::protobuf::Struct login;
  RETURN_IF_ERROR(ReadJson(GetLoginPath(), login));
  auto& fields = *login.mutable_fields();
  if (flags.server.empty()) flags.server = fields["server"].string_value();
  if (flags.server != fields["server"].string_value()) return absl::OkStatus();
  if (flags.token.empty()) flags.token = fields["token"].string_value();
  if (flags.ca_path.empty()) flags.ca_path = fields["ca"].string_value();
  return absl::OkStatus();
}

// gRPC reads the proxy variables in lower case only.
void ExportLowercaseProxyVariables() {
  for (const char* name : {"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"}) {
    if (!GetEnvironmentVariable(name).empty())
      setenv(absl::AsciiStrToLower(name).c_str(), GetEnvironmentVariable(name).c_str(),
             /*overwrite=*/0);
  }
}

}  // namespace

void ServerFlags::Declare(Command command) {
  const char* group = "Server";
  command.AddOption("--server", &server, "Server address")
      .SetValueName("HOST:PORT")
      .SetEnvironmentVariable("ENDOEVAL_SERVER")
      .SetGroup(group);
  command.AddOption("--token", &token, "Your team's token")
      .SetValueName("TOKEN")
      .SetEnvironmentVariable("ENDOEVAL_TOKEN")
      .SetGroup(group);
  command.AddOption("--ca", &ca_path, "Trust this certificate authority")
      .SetValueName("FILE")
      .SetEnvironmentVariable("ENDOEVAL_CA")
      .SetGroup(group);
  command.AddOption("--timeout", &timeout, "Exit with code 3 after this many seconds")
      .SetValueName("SECONDS")
      .SetGroup(group);
}

absl::StatusOr<std::string> SaveLogin(const ServerFlags& flags) {
  google::protobuf::Struct login;
  auto& fields = *login.mutable_fields();
  fields["server"].set_string_value(flags.server);
  fields["token"].set_string_value(flags.token);
  fields["ca"].set_string_value(
      flags.ca_path.empty() ? "" : std::filesystem::absolute(flags.ca_path).string());
  RETURN_IF_ERROR(ReplacePrivateFile(GetLoginPath(), AsBytes(ToJson(login))));
  return GetLoginPath().string();
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(ServerFlags flags) {
  RETURN_IF_ERROR(ApplySavedLogin(flags));
  if (flags.server.empty()) flags.server = kDefaultServer;
  flags.token =
      std::string(absl::StripAsciiWhitespace(absl::StripPrefix(flags.token, "\xEF\xBB\xBF")));
  if (!std::ranges::all_of(flags.token, absl::ascii_isgraph)) {
    return absl::UnauthenticatedError(
        "the token contains invalid characters: expected printable ASCII without spaces; copy it "
        "again");
  }
  if (flags.timeout && !(*flags.timeout > 0))
    return MakeInputError("--timeout must be a positive number of seconds, got ", *flags.timeout);
  absl::string_view host_port = absl::StripSuffix(absl::StripAsciiWhitespace(flags.server), "/");
  const bool has_http_scheme = absl::ConsumePrefix(&host_port, "http://");
  const bool has_https_scheme = absl::ConsumePrefix(&host_port, "https://");
  ASSIGN_OR_RETURN(const Address address, Address::Parse(host_port, has_http_scheme ? 80 : 443));

  std::unique_ptr<Connection> connection(new Connection);
  connection->target_ = "dns:///" + address.ToString();
  connection->is_loopback_ = address.IsLoopback();
  connection->use_tls_ =
      !has_http_scheme && (has_https_scheme || !flags.ca_path.empty() || !address.IsLoopback());
  // Without TLS, bypass DNS so that a resolver cannot map localhost to a remote address.
  if (!connection->use_tls_ && address.host == "localhost")
    connection->target_ = absl::StrCat("ipv4:127.0.0.1:", address.port);
  if (!connection->use_tls_ && !address.IsLoopback() && !flags.token.empty()) {
    return MakeInputError("refusing to send the token unencrypted to ", address.host,
                          "; remove http:// to use TLS, or use an SSH tunnel");
  }
  // gRPC ignores SSL_CERT_FILE.
  const std::string certificate_path =
      flags.ca_path.empty() ? GetEnvironmentVariable("SSL_CERT_FILE") : flags.ca_path;
  if (connection->use_tls_ && !certificate_path.empty()) {
    ASSIGN_OR_RETURN(connection->root_certificates_, ReadSmallFile(certificate_path, 16 << 20));
    if (!connection->root_certificates_.contains("-----BEGIN"))
      return MakeInputError(certificate_path, ": no PEM certificate found");
  }
  if (flags.timeout) connection->deadline_ = absl::Now() + absl::Seconds(*flags.timeout);
  connection->flags_ = std::move(flags);
  ExportLowercaseProxyVariables();
  if (GetEnvironmentVariable("GRPC_VERBOSITY").empty())
    gpr_set_log_function([](gpr_log_func_args* /*entry*/) {});
  connection->channel_ = connection->CreateChannel();
  return connection;
}

std::shared_ptr<grpc::Channel> Connection::CreateChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 64 << 10);
  // Retry() resumes uploads; gRPC's built-in retries would buffer every sent message.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A proxy could read the token of a plaintext loopback connection.
  if (is_loopback_) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(target_,
                                   use_tls_ ? grpc::SslCredentials({root_certificates_, "", ""})
                                            : grpc::InsecureChannelCredentials(),
                                   arguments);
}

std::unique_ptr<grpc::ClientContext> Connection::CreateContext() const {
  auto context = std::make_unique<grpc::ClientContext>();
  if (!flags_.token.empty()) context->AddMetadata("authorization", "Bearer " + flags_.token);
  if (deadline_ != absl::InfiniteFuture()) context->set_deadline(absl::ToChronoTime(deadline_));
  return context;
}

void Connection::RecordResponseTime() { last_response_micros_ = absl::ToUnixMicros(absl::Now()); }

absl::Status Connection::Retry(absl::FunctionRef<absl::Status()> attempt) {
  const absl::Time start_time = absl::Now();
  std::minstd_rand random(std::random_device{}());
  for (absl::Duration backoff = absl::Milliseconds(50);;
       backoff = std::min(2 * backoff, absl::Seconds(10))) {
    absl::Status status = attempt();
    if (status.ok()) RecordResponseTime();
    if (absl::IsDeadlineExceeded(status))
      return MakeInternalError(
          "--timeout exceeded; uploaded data is retained, so rerun the same command to resume");
    // The server returns ABORTED to request a restart, and RESOURCE_EXHAUSTED if its buffers are
    // full. UNAVAILABLE, CANCELLED and UNKNOWN indicate a broken connection.
    if (!absl::IsAborted(status) && !absl::IsResourceExhausted(status) &&
        !absl::IsUnavailable(status) && !absl::IsCancelled(status) && !absl::IsUnknown(status))
      return status;
    if (absl::Now() > (last_response_micros_ == 0
                           ? start_time + kInitialConnectTimeout
                           : std::max(start_time, absl::FromUnixMicros(last_response_micros_)) +
                                 kReconnectTimeout)) {
      const char* hint = use_tls_ ? " (with TLS; a private certificate requires --ca)"
                                  : " (without TLS; pass --ca or https:// if the server uses TLS)";
      return MakeInternalError("cannot reach ", flags_.server, hint, ": ", status.message());
    }
    if (last_response_micros_ != 0) PrintDiagnostic(absl::StrCat("retrying: ", status.message()));
    // Jitter keeps clients from reconnecting simultaneously.
    absl::SleepFor(std::min(backoff * std::uniform_real_distribution(0.5, 1.0)(random),
                            deadline_ - absl::Now()));
    // gRPC makes progress on a reconnection only while a thread polls the channel.
    channel_->WaitForConnected(
        absl::ToChronoTime(std::min(absl::Now() + absl::Seconds(1), deadline_)));
  }
}

absl::Status ConvertGrpcStatus(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace endoeval
