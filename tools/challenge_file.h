// Reads a challenge's TOML file, whose format is in docs/challenges.md.
#pragma once

#include "server/admin/challenges.h"

namespace endoeval {

// `text` is the content of the file `path`, to which its paths are relative.
// Errors begin with the file and the line: "challenge.toml:12: ". Reads no reference.
absl::StatusOr<ChallengeDefinition> ParseChallenge(std::string_view text,
                                                   const std::filesystem::path& path);

}  // namespace endoeval
