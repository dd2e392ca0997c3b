#include "base/status.h"

namespace endoeval {

absl::Status AnnotateStatus(const std::string& subject, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(subject, ": ", status.message())};
}

absl::Status CombineErrors(const std::vector<std::string>& messages) {
  constexpr size_t kMaxListedErrors = 12;
  if (messages.empty()) return absl::OkStatus();
  if (messages.size() == 1) return MakeInputError(messages[0]);
  std::string text = absl::StrCat(messages.size(), " errors:");
  for (size_t i = 0; i < messages.size() && i < kMaxListedErrors; ++i) {
    absl::StrAppend(&text, "\n  ", messages[i]);
  }
  if (messages.size() > kMaxListedErrors)
    absl::StrAppend(&text, "\n  and ", messages.size() - kMaxListedErrors, " more");
  return MakeInputError(text);
}

ExitCode GetExitCode(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return kExitSuccess;
    case absl::StatusCode::kOutOfRange:
      return kExitRegression;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kAlreadyExists:
      return kExitInputError;
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return kExitPermissionError;
    default:
      return kExitInternalError;
  }
}

}  // namespace endoeval
