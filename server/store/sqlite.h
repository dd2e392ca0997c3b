#pragma once

#include <filesystem>
#include <memory>

#include "server/store/sql.h"

namespace endoeval {

// Creates `file` if it does not exist. Commits are durable when they return. Throws SqlError.
std::unique_ptr<Sql> ConnectToSqlite(const std::filesystem::path& file);

}  // namespace endoeval
