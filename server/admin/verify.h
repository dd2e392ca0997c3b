// Integrity check of a data directory.
#pragma once

#include "server/store/data_directory.h"
#include "server/store/teams.h"

namespace endoeval {

struct TeamFile {
  store::Team team;
  store::StoredFile file;
};

// Returns the completely received files of all teams.
std::vector<TeamFile> ListCompleteFiles(Sql& sql);

// Checks the database and every digest. Returns a summary, or an error that lists all damage. If
// `drop_damaged` is set, damaged uploads are deleted from the database instead: their scores remain
// valid, but they cannot be rescored.
absl::StatusOr<std::string> VerifyData(DataDirectory& directory, bool drop_damaged = false);

}  // namespace endoeval
