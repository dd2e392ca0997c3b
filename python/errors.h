// Conversion of a failed absl::Status to a Python exception.
#pragma once

#include <nanobind/nanobind.h>

#include "base/status.h"

namespace endoeval::python {

// Raises endoeval.InputError or endoeval.InternalError, or the pending Python exception if there is
// one. REQUIRES: the caller holds the GIL.
inline void RaiseIfError(const absl::Status& status) {
  if (status.ok()) return;
  if (PyErr_Occurred() == nullptr) {
    nanobind::module_::import_("endoeval._errors")
        .attr("raise_error")(int{GetExitCode(status)}, std::string(status.message()).c_str());
  }
  throw nanobind::python_error();
}

template <class T>
T GetValueOrRaise(absl::StatusOr<T> result) {
  RaiseIfError(result.status());
  return *std::move(result);
}

}  // namespace endoeval::python
