// The RPC handlers, which delegate to server/submission and server/leaderboard.
#pragma once

#include <memory>

#include "server/common/challenge_context.h"
#include "server/leaderboard/leaderboard_cache.h"
#include "server/rpc/call_limiter.h"

namespace grpc {
class Service;
}

namespace endoeval {

// The arguments must outlive the service.
std::unique_ptr<grpc::Service> CreateEvaluationService(ChallengeContext& context,
                                                       LeaderboardCache& leaderboards,
                                                       CallLimiter& call_limiter);

}  // namespace endoeval
