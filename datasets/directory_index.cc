#include "datasets/directory_index.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace endoeval {
namespace {

// Returns the offset of the first component of `path` that starts with "session_", or npos.
size_t FindSessionComponent(absl::string_view path) {
  return absl::StrCat("/", path).find("/session_");
}

}  // namespace

DirectoryIndex::DirectoryIndex(const Listing& listing, const FileMatchOptions& options) {
  const bool is_single_file = listing.origin == Origin::kFile;
  for (size_t i = 0; i < listing.files.size(); ++i) {
    const std::string& name = listing.files[i].name;
    // The format of a table is detected from its content. Pixel data requires a known extension,
    // which determines whether the file is a stack.
    const bool is_readable = (is_single_file && !options.stacks) ||
                             std::ranges::contains(options.extensions, GetExtension(name));
    if (!is_readable || (IsIgnoredPath(name) && !is_single_file) ||
        !MatchesGlob(options.glob, name))
      continue;
    // A path with an empty component cannot belong to a sequence.
    if (absl::StrContains(name, "//")) continue;
    files_by_directory_[GetDirectoryName(name)].push_back(static_cast<int>(i));
    const std::string stem_path = JoinPath(GetDirectoryName(name), GetStem(name));
    files_by_stem_path_[stem_path].push_back(static_cast<int>(i));

    // A sequence name has at most three components: session, scene and sequence.
    size_t end = FindSessionComponent(stem_path);
    for (int component = 0; component < 3 && end != std::string::npos; ++component) {
      end = stem_path.find('/', end + 1);
      const std::string path = stem_path.substr(0, end);
      paths_by_alias_[GetSequenceAlias(path)].insert(path);
    }
  }
}

FileIndices DirectoryIndex::GetFilesIn(absl::string_view directory) const {
  const auto entry = files_by_directory_.find(directory);
  return entry == files_by_directory_.end() ? FileIndices() : entry->second;
}

FileIndices DirectoryIndex::GetFilesNamed(const std::string& path) const {
  const auto entry = files_by_stem_path_.find(path);
  return entry == files_by_stem_path_.end() ? FileIndices() : entry->second;
}

std::vector<absl::string_view> DirectoryIndex::FindDirectoriesBelow(
    const std::string& directory) const {
  const std::string prefix = directory.empty() ? "" : directory + "/";
  std::vector<absl::string_view> directories;
  for (auto entry = files_by_directory_.upper_bound(prefix);
       entry != files_by_directory_.end() && absl::StartsWith(entry->first, prefix); ++entry) {
    directories.push_back(entry->first);
  }
  return directories;
}

std::set<std::string> DirectoryIndex::FindAliases(const std::string& path) const {
  const auto entry = paths_by_alias_.find(GetSequenceAlias(path));
  return entry == paths_by_alias_.end() ? std::set<std::string>() : entry->second;
}

std::string GetSequenceAlias(absl::string_view path) {
  const size_t start = FindSessionComponent(path);
  if (start == std::string::npos) return "";
  absl::string_view parent = GetDirectoryName(path.substr(0, start));
  if (GetStem(parent) == "train" || GetStem(parent) == "test") parent = GetDirectoryName(parent);
  return JoinPath(parent, absl::StrReplaceAll(path.substr(start), {{"/", "_"}}));
}

std::vector<size_t> SelectPreferredFiles(const std::vector<std::string>& paths,
                                         const StemPreference& stems) {
  std::map<ptrdiff_t, std::vector<size_t>> indices_by_group;
  for (size_t i = 0; i < paths.size(); ++i) {
    const auto group =
        std::ranges::find_if(stems, [&](const std::vector<std::string>& group_stems) {
          return std::ranges::contains(group_stems, std::string(GetStem(paths[i])));
        });
    indices_by_group[group - stems.begin()].push_back(i);
  }
  return paths.empty() ? std::vector<size_t>() : indices_by_group.begin()->second;
}

}  // namespace endoeval
