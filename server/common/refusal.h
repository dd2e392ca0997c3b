// Classification of the errors with which a submission is refused.
#pragma once

#include <optional>

#include "base/status.h"
#include "endoeval/v1/challenge.pb.h"

namespace endoeval {

// Returns a permission error that GetRefusalCause() classifies as `cause`.
absl::Status MakeRefusalError(v1::Refusal::Cause cause, const std::string& message);

// Returns nullopt if `status` is OK, or an error of the server or the connection.
std::optional<v1::Refusal::Cause> GetRefusalCause(const absl::Status& status);

}  // namespace endoeval
