// The file that `import` writes: docs/storage.md has the format.
#pragma once

#include <memory>

#include "base/parallel.h"
#include "datasets/reference.h"

namespace endoeval {

// Prepares every frame on all cores into a new file, which is synced on return. A failure
// leaves no file. Returns the file's index.
absl::StatusOr<ReferenceIndex> WritePreparedFile(Reference& reference,
                                                 const std::filesystem::path& path,
                                                 const std::string& source_stamp = "",
                                                 const Progress& progress = nullptr);

// Can be read any number of times, in any order. Each read verifies the frame's hash.
absl::StatusOr<std::unique_ptr<Reference>> OpenPreparedFile(const std::filesystem::path& path);

// True if the file starts with the magic number, whatever its version or integrity.
bool IsPreparedFile(const std::filesystem::path& path);

// Checks every frame against its hash.
absl::Status VerifyPreparedFile(const std::filesystem::path& path);

}  // namespace endoeval
