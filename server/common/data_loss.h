// Errors for damaged stored data. Teams see these messages, so they contain no path.
#pragma once

#include "base/status.h"

namespace endoeval {

inline absl::Status MakeDamagedResultError(int submission_id) {
  return MakeDataLossError(
      "the stored result of submission ", submission_id,
      " is damaged; the organiser can repair it with `endoeval-server rescore`");
}

inline absl::Status MakeDamagedListError() {
  return MakeDataLossError("the stored file list of the submission is damaged");
}

inline absl::Status MakeDamagedReferenceError() {
  return MakeDataLossError(
      "the server's copy of this benchmark's reference is damaged; the organiser can repair it "
      "with `endoeval-server rescore`");
}

}  // namespace endoeval
