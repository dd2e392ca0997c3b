// Error handling. A status code identifies the source of a failure and determines the exit code.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                                        \
  do {                                                                                     \
    if (absl::Status macro_status = (expression); !macro_status.ok()) return macro_status; \
  } while (false)

// `target` may be a declaration, so it cannot be parenthesised.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, expression) \
  ASSIGN_OR_RETURN_IMPL(STATUS_CONCAT(status_or_, __LINE__), target, expression)
#define ASSIGN_OR_RETURN_IMPL(status_or, target, expression) \
  auto status_or = (expression);                             \
  if (!status_or.ok()) return std::move(status_or).status(); \
  target = *std::move(status_or)
// NOLINTEND(bugprone-macro-parentheses)
#define STATUS_CONCAT(a, b) STATUS_CONCAT_IMPL(a, b)
#define STATUS_CONCAT_IMPL(a, b) a##b

namespace endoeval {

enum ExitCode : int {
  kExitSuccess = 0,
  kExitRegression = 1,
  kExitInputError = 2,
  kExitInternalError = 3,
  kExitPermissionError = 4,
};

// An error that the user can fix by changing files or flags.
template <class... Args>
absl::Status MakeInputError(const Args&... args) {
  return absl::InvalidArgumentError(absl::StrCat(args...));
}

// A request that a token, a quota or a deadline forbids.
template <class... Args>
absl::Status MakePermissionError(const Args&... args) {
  return absl::PermissionDeniedError(absl::StrCat(args...));
}

// A failure that is independent of the input: a disk error, a GPU error or a bug.
template <class... Args>
absl::Status MakeInternalError(const Args&... args) {
  return absl::InternalError(absl::StrCat(args...));
}

// Stored data failed verification.
template <class... Args>
absl::Status MakeDataLossError(const Args&... args) {
  return absl::DataLossError(absl::StrCat(args...));
}

// A comparison completed and found a regression.
template <class... Args>
absl::Status MakeRegressionError(const Args&... args) {
  return absl::OutOfRangeError(absl::StrCat(args...));
}

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): used within one expression.
inline const absl::Status& GetStatus(const absl::Status& status) { return status; }
template <class T>
const absl::Status& GetStatus(const absl::StatusOr<T>& result) {
  return result.status();
}

inline bool IsInputError(const absl::Status& status) { return absl::IsInvalidArgument(status); }

// Returns `status` with its message prefixed by `subject` and ": ", as in "a.png: truncated file".
// Returns OK unchanged.
absl::Status AnnotateStatus(const std::string& subject, const absl::Status& status);

template <class T>
absl::StatusOr<T> AnnotateStatus(const std::string& subject, absl::StatusOr<T> result) {
  if (!result.ok()) return AnnotateStatus(subject, result.status());
  return result;
}

// Returns an input error that lists the first 12 of `messages`, one per line, or OK if `messages`
// is empty.
absl::Status CombineErrors(const std::vector<std::string>& messages);

ExitCode GetExitCode(const absl::Status& status);

}  // namespace endoeval
