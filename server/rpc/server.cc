#include "server/rpc/server.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>

#include "server/common/log.h"
#include "server/rpc/service.h"

namespace endoeval {

RpcServer::RpcServer(int max_calls_per_team, absl::Duration idle_timeout)
    : call_limiter_(max_calls_per_team, idle_timeout) {}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(ChallengeContext& context,
                                                            LeaderboardCache& leaderboards,
                                                            const Listener& listener) {
  gpr_set_log_function(
      [](gpr_log_func_args* entry) { LogError("grpc", {{"message", entry->message}}); });
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  std::unique_ptr<RpcServer> server(
      new RpcServer(context.limits.max_call_count, listener.idle_timeout));
  server->service_ = CreateEvaluationService(context, leaderboards, server->call_limiter_);

  grpc::ServerBuilder builder;
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({listener.private_key, listener.certificate});
  builder.AddListeningPort(
      listener.address.ToString(),
      listener.has_tls() ? grpc::SslServerCredentials(tls) : grpc::InsecureServerCredentials(),
      &server->port_);
  builder.RegisterService(server->service_.get());
  const auto idle_milliseconds = static_cast<int>(absl::ToInt64Milliseconds(listener.idle_timeout));
  // With SO_REUSEPORT, a second server could bind the same port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, idle_milliseconds);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, idle_milliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, idle_milliseconds);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 64);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  // If the disk is slower than the network, gRPC buffers about 100 MB per stream. Near this quota
  // it shrinks the flow-control windows. A fixed window would slow down high-latency connections.
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(size_t{256} << 20));
  // A compressed message would be decompressed before its size is checked.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  server->server_ = builder.BuildAndStart();
  if (!server->server_) {
    return MakeInternalError(
        "cannot serve gRPC on ", listener.address.ToString(), ": the port may be in use",
        listener.has_tls() ? ", or the key may not match the certificate" : "");
  }
  return server;
}

RpcServer::~RpcServer() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(2));
}

void RpcServer::SetServing(bool serving) {
  server_->GetHealthCheckService()->SetServingStatus(serving);
}

}  // namespace endoeval
