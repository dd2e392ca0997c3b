// Indexes by directory the files of a listing that a task can read.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "base/file_tree.h"
#include "datasets/file_match_options.h"

namespace endoeval {

// Indices into Listing::files.
using FileIndices = std::vector<int>;

// Holds views into `listing`, which must outlive it. Immutable, and so thread-safe.
class DirectoryIndex {
 public:
  DirectoryIndex(const Listing& listing, const FileMatchOptions& options);

  FileIndices GetFilesIn(absl::string_view directory) const;

  // Returns the files whose name is `path` plus an extension.
  FileIndices GetFilesNamed(const std::string& path) const;

  // Returns the descendants of `directory` that contain files.
  std::vector<absl::string_view> FindDirectoriesBelow(const std::string& directory) const;

  // Returns the directories and extensionless file paths with the same GetSequenceAlias() as
  // `path`.
  std::set<std::string> FindAliases(const std::string& path) const;

 private:
  std::map<absl::string_view, FileIndices> files_by_directory_;
  absl::flat_hash_map<std::string, FileIndices> files_by_stem_path_;
  absl::flat_hash_map<std::string, std::set<std::string>> paths_by_alias_;
};

// Returns the canonical form of an iMED sequence name: "test/session_1_liver_zoom" and
// "session_1/liver/zoom" both give "session_1_liver_zoom". Returns "" for other paths.
std::string GetSequenceAlias(absl::string_view path);

// Returns the indices of the `paths` whose stem is in the first matching group of `stems`, or all
// indices if no group matches.
std::vector<size_t> SelectPreferredFiles(const std::vector<std::string>& paths,
                                         const StemPreference& stems);

}  // namespace endoeval
