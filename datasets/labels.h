// Sequence labels ("label=value") and the --select filter.
#pragma once

#include "datasets/layout.h"

namespace endoeval {

// Labels each sequence from its name (session_004_scene_2_tool_1), the release's metadata and
// source.labels_path(), and removes those that source.select() does not match.
absl::Status LabelAndSelect(const ReferenceSource& source, Layout& layout);

}  // namespace endoeval
