// Lists an input path: a directory, a single file or a zip archive. Shared by the client and the
// offline scorer, so that both produce the same listing.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "base/file_region.h"
#include "base/zip.h"

namespace endoeval {

inline constexpr size_t kMaxListedFiles = 1'000'000;

enum class Origin { kDirectory, kFile, kArchive };

struct ListedFile {
  std::string name;  // Relative to the root, with '/' as the separator.
  uint64_t size = 0;
  uint64_t id = 0;  // GetFileId() of a local file; otherwise 0.
};

struct Listing {
  Origin origin = Origin::kDirectory;
  std::vector<ListedFile> files;
};

// True if any component of `name` is hidden, `__MACOSX` or `Thumbs.db`.
bool IsIgnoredPath(absl::string_view name);

// Rejects a name from an archive or a client that is absolute, has a ".." component, or is too
// long. Listed names are never used as paths, but no valid listing contains such a name.
absl::Status CheckListedName(absl::string_view name);

// For "a/b/c.tar.GZ", these return "a/b", "c.tar" and ".gz".
absl::string_view GetDirectoryName(absl::string_view name);
absl::string_view GetStem(absl::string_view name);
std::string GetExtension(absl::string_view name);
// Returns the last run of digits in `stem` without leading zeros, or nullopt if it has no digit.
std::optional<absl::string_view> FindLastNumber(absl::string_view stem);
// `directory` and `name` may each be empty.
std::string JoinPath(absl::string_view directory, absl::string_view name);

// True if the shell pattern `glob` is empty, or matches the stem of `path` or consecutive
// components of it: "*.npy", "Depth_*", "ours_3000", "test/*/renders".
bool MatchesGlob(const std::string& glob, absl::string_view path);

class FileTree {
 public:
  // Lists the regular files at `root`, sorted by name. WalkDirectory() describes links and ignored
  // paths.
  static absl::StatusOr<FileTree> Open(const std::filesystem::path& root);

  const Listing& listing() const { return listing_; }

  // Removes the files whose GetFileId() is in `file_ids` from the listing. Returns their names.
  std::vector<std::string> RemoveFiles(std::span<const uint64_t> file_ids);

  // Returns the regions of listing().files[i] for each i in `file_indices`. Extracts archive
  // members into one temporary file, so check their sizes first.
  absl::StatusOr<std::vector<FileRegion>> LocateFiles(const std::vector<int>& file_indices) const;

 private:
  std::filesystem::path directory_;
  Listing listing_;
  std::vector<ZipMember> members_;  // For an archive, in the order of listing_.files.
};

}  // namespace endoeval
