// `endoeval-score --report`: one self-contained page. It shows the reference, so no server makes
// it.
#pragma once

#include "report/diagnosis.h"
#include "report/method_table.h"

namespace endoeval {

// Frames under one heading of the report, each "sequence/frame".
struct FrameSection {
  std::string title;
  std::vector<std::string> names;
};

// Returns up to `max_count` frames: those that regressed the most, if `comparison` is not null and
// failed, or else the worst over `methods`, taken from the sequences in turn.
FrameSection SelectWorstFrames(const std::vector<Method>& methods, const v1::Comparison* comparison,
                               size_t max_count);

// Returns the frames of `index` that `requests` name, as "sequence/frame" or as "frame" in any
// sequence.
absl::StatusOr<FrameSection> SelectNamedFrames(const ReferenceIndex& index,
                                               const std::vector<std::string>& requests);

// `table` is that of `methods`, or null to show one result in detail. `comparison` may be null.
std::string RenderOfflineReport(const std::vector<Method>& methods, const v1::MethodTable* table,
                                const v1::Comparison* comparison, const FileDiagnosis& diagnosis,
                                const std::vector<FrameSection>& sections);

}  // namespace endoeval
