// Validation of user-supplied text. The server enforces it; the client runs it before uploading.
#pragma once

#include "base/status.h"
#include "endoeval/v1/challenge.pb.h"

namespace endoeval {

// Validates the name of a team, a method or a label. `field_name` starts the error message.
absl::Status CheckName(absl::string_view field_name, const std::string& name);
// Validates a description, which may be empty or have several lines.
absl::Status CheckDescription(const std::string& text);

// Validates all fields of a submission's `details`.
absl::Status CheckDetails(const v1::Details& details);

}  // namespace endoeval
