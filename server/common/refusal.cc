#include "server/common/refusal.h"

#include "absl/strings/cord.h"

namespace endoeval {
namespace {

constexpr const char* kCausePayload = "endoeval.v1.Refusal.Cause";

}  // namespace

absl::Status MakeRefusalError(v1::Refusal::Cause cause, const std::string& message) {
  absl::Status status = MakePermissionError(message);
  status.SetPayload(kCausePayload, absl::Cord(v1::Refusal::Cause_Name(cause)));
  return status;
}

std::optional<v1::Refusal::Cause> GetRefusalCause(const absl::Status& status) {
  if (IsInputError(status)) return v1::Refusal::INPUT;
  if (absl::IsNotFound(status)) return v1::Refusal::BENCHMARK;
  if (!absl::IsPermissionDenied(status)) return std::nullopt;
  v1::Refusal::Cause cause{};
  const auto payload = status.GetPayload(kCausePayload);
  return payload && v1::Refusal::Cause_Parse(std::string(*payload), &cause) ? cause
                                                                            : v1::Refusal::LIMIT;
}

}  // namespace endoeval
