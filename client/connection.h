// Server address, credentials, gRPC channel and retry policy of the client.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/command.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace endoeval {

// Precedence for `server`, `token` and `ca_path`: flag, environment variable, saved login.
struct ServerFlags {
  std::string server, token, ca_path;
  std::optional<double> timeout;  // In seconds.

  void Declare(Command command);
};

// Writes the server address, token and CA path to login.json with owner-only permissions, and
// returns the file's path.
absl::StatusOr<std::string> SaveLogin(const ServerFlags& flags);

// Uses TLS unless the server is on loopback or its address begins with http://. Never sends a token
// unencrypted to a non-loopback address. Thread-safe after Open().
class Connection {
 public:
  static absl::StatusOr<std::unique_ptr<Connection>> Open(ServerFlags flags);

  // The flags passed to Open(), completed from the saved login.
  const ServerFlags& flags() const { return flags_; }

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  // Returns a channel with a separate TCP connection, for parallel streams.
  std::shared_ptr<grpc::Channel> CreateChannel() const;
  // Returns a call context with the bearer token and the --timeout deadline.
  std::unique_ptr<grpc::ClientContext> CreateContext() const;

  // Calls `attempt` with exponential backoff while it returns a transient error. The timeout is 3 s
  // if the server has never responded, and otherwise 10 min after its last response.
  absl::Status Retry(absl::FunctionRef<absl::Status()> attempt);
  // Restarts the timeout of Retry(). Call it whenever the server responds.
  void RecordResponseTime();

 private:
  Connection() = default;

  ServerFlags flags_;
  std::string target_;
  bool use_tls_ = false, is_loopback_ = false;
  std::string root_certificates_;
  absl::Time deadline_ = absl::InfiniteFuture();
  std::atomic<int64_t> last_response_micros_ = 0;  // Unix time; 0 before the first response.
  std::shared_ptr<grpc::Channel> channel_;
};

absl::Status ConvertGrpcStatus(const grpc::Status& status);

}  // namespace endoeval
