// The gRPC server, with the health and reflection services.
#pragma once

#include <memory>

#include "base/address.h"
#include "server/common/challenge_context.h"
#include "server/leaderboard/leaderboard_cache.h"
#include "server/rpc/call_limiter.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace endoeval {

class RpcServer {
 public:
  // Port 0 selects any free port. `context` and `leaderboards` must outlive the server.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(ChallengeContext& context,
                                                          LeaderboardCache& leaderboards,
                                                          const Listener& listener);
  // Waits up to 2 s for running calls, then cancels them. Uploads keep the received bytes.
  ~RpcServer();

  int port() const { return port_; }
  const CallLimiter& call_limiter() const { return call_limiter_; }
  // Sets the status that the health service reports.
  void SetServing(bool serving);

 private:
  RpcServer(int max_calls_per_team, absl::Duration idle_timeout);

  CallLimiter call_limiter_;
  std::unique_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
};

}  // namespace endoeval
