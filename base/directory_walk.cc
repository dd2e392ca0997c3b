#include "base/directory_walk.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

// Acyclic links can still multiply the number of paths at each level.
constexpr int kMaxRevisitCount = 100'000;

// True if `link` points to one of its ancestor directories, such as "..".
bool IsLinkToAncestor(const fs::path& link) {
  std::error_code error;
  return (fs::canonical(link.parent_path(), error) / "")
      .string()
      .starts_with((fs::canonical(link, error) / "").string());
}

class DirectoryWalker {
 public:
  // Returns true if `directory` leads into a cycle of links between directories.
  // NOLINTNEXTLINE(misc-no-recursion): the system limits the depth.
  absl::StatusOr<bool> VisitDirectory(const fs::path& directory, uint64_t directory_id,
                                      const std::string& prefix) {
    if (!states_.insert_or_assign(directory_id, State::kInProgress).second &&
        ++revisit_count_ > kMaxRevisitCount) {
      return MakeInputError("symbolic links reach the same directories by more than ",
                            kMaxRevisitCount, " paths, such as ", directory.string());
    }
    ASSIGN_OR_RETURN(const auto subdirectories, ListEntries(directory, prefix));
    bool has_cycle = false;
    for (const auto& [name, child_id] : subdirectories) {
      const fs::path path = directory / name;
      const auto state_entry = states_.find(child_id);
      const State state = state_entry == states_.end() ? State::kAcyclic : state_entry->second;
      if (state == State::kInProgress) {
        has_cycle |= !IsLinkToAncestor(path);
      } else if (std::error_code error; state == State::kCyclic && fs::is_symlink(path, error)) {
        has_cycle = true;
      } else {
        ASSIGN_OR_RETURN(const bool child_has_cycle,
                         VisitDirectory(path, child_id, prefix + name + "/"));
        has_cycle |= child_has_cycle;
      }
    }
    states_[directory_id] = has_cycle ? State::kCyclic : State::kAcyclic;
    return has_cycle;
  }

  std::vector<ListedFile> files;

 private:
  enum class State { kInProgress, kAcyclic, kCyclic };
  using Subdirectories = std::vector<std::pair<std::string, uint64_t>>;

  // Appends the files of `directory` to `files`. Returns its subdirectories' names and ids, sorted.
  absl::StatusOr<Subdirectories> ListEntries(const fs::path& directory, const std::string& prefix) {
    Subdirectories subdirectories;
    std::error_code error;
    for (fs::directory_iterator it(directory, error), end; !error && it != end;
         it.increment(error)) {
      const std::string name = it->path().filename();
      struct stat file_stat{};
      // Skips dangling links; a frame that requires one is reported as missing.
      if (IsIgnoredPath(name) || name == "lost+found" || stat(it->path().c_str(), &file_stat) != 0)
        continue;
      if (S_ISDIR(file_stat.st_mode)) subdirectories.emplace_back(name, GetFileId(file_stat));
      if (!S_ISREG(file_stat.st_mode)) continue;
      if (files.size() == kMaxListedFiles)
        return MakeInputError("file count exceeds the maximum of ", kMaxListedFiles);
      files.push_back(
          {prefix + name, static_cast<uint64_t>(file_stat.st_size), GetFileId(file_stat)});
    }
    if (error)
      return MakeInputError(directory.string(), ": cannot list directory: ", error.message());
    std::ranges::sort(subdirectories);
    return subdirectories;
  }

  absl::flat_hash_map<uint64_t, State> states_;
  int revisit_count_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<ListedFile>> WalkDirectory(const fs::path& root) {
  DirectoryWalker walker;
  RETURN_IF_ERROR(walker.VisitDirectory(root, GetFileId(root), "").status());
  return std::move(walker.files);
}

}  // namespace endoeval
