// Verified copies of a data directory.
#pragma once

#include "server/store/data_directory.h"

namespace endoeval {

// Both create `destination` only if the copy passes VerifyData(), and return its summary. A backup
// is itself a data directory, always with SQLite, and may be created while the server runs.
// Both fail if `destination` exists and is not empty.
absl::StatusOr<std::string> CreateBackup(DataDirectory& directory,
                                         const std::filesystem::path& destination,
                                         bool drop_damaged = false);
absl::StatusOr<std::string> RestoreBackup(const std::filesystem::path& backup,
                                          const std::filesystem::path& destination,
                                          bool drop_damaged = false);

}  // namespace endoeval
