// Reclaims the disk space of unreferenced files.
#pragma once

#include "server/store/data_directory.h"

namespace endoeval {

// Files that no submission references are retained this long, so that a team can resume an upload
// or replace a single file.
inline constexpr absl::Duration kUploadRetentionTime = absl::Hours(24);

// Removes abandoned uploads, files orphaned by crashes, and the files of scored submissions that
// are older than `scored_retention`, which makes rescoring them impossible. Does nothing while
// another process holds DataDirectory::kMaintenanceLock.
absl::Status CollectGarbage(DataDirectory& directory, absl::Time now,
                            absl::Duration scored_retention);

}  // namespace endoeval
