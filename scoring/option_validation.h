// Which settings and prediction options apply to a protocol, and their valid values.
#pragma once

#include "scoring/protocols.h"

namespace endoeval {

// Returns `base` with the fields that `overrides` has. Fails if one does not apply to `protocol`,
// or has an invalid value.
absl::StatusOr<v1::Settings> ApplyOverrides(const Protocol& protocol, v1::Settings base,
                                            const v1::Settings& overrides,
                                            OptionFormatter option_formatter);

// Fails if options.prediction has a field that does not apply to `kind`, or an invalid value.
absl::Status ValidatePredictionOptions(FrameKind kind, const ScoringOptions& options);

// The fields that are set, in the order of their numbers.
std::vector<const google::protobuf::FieldDescriptor*> ListSetFields(const v1::Settings& settings);

}  // namespace endoeval
