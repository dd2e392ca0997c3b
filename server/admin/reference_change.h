// Describes how a benchmark's new reference differs from its previous one.
#pragma once

#include "datasets/reference.pb.h"

namespace endoeval {

// Returns the sequences of `before` that are missing from `after` or have fewer frames there.
std::vector<std::string> ListMissingSequences(const ReferenceIndex& before,
                                              const ReferenceIndex& after);

// Describes the changed settings and, if `include_digests` is set, the digest and size of the
// reference.
std::string DescribeReferenceChange(const ReferenceIndex& before, const ReferenceIndex& after,
                                    bool include_digests);

}  // namespace endoeval
