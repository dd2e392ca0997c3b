#include "base/file_tree.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/directory_walk.h"
#include "base/parallel.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOtherArchiveExtensions[] = {".tar", ".tgz", ".gz", ".bz2",
                                                        ".xz",  ".zst", ".7z", ".rar"};

}  // namespace

bool IsIgnoredPath(absl::string_view name) {
  const auto components = absl::StrSplit(name, '/');
  return absl::c_any_of(components, [](absl::string_view component) {
    return absl::StartsWith(component, ".") || component == "__MACOSX" || component == "Thumbs.db";
  });
}

absl::Status CheckListedName(absl::string_view name) {
  constexpr size_t kMaxNameLength = 1000;
  if (name.size() > kMaxNameLength)
    return MakeInputError("path length of ", name.size(), " bytes exceeds the maximum of ",
                          kMaxNameLength);
  if (!absl::StartsWith(name, "/") && !absl::StrContains(absl::StrCat("/", name, "/"), "/../"))
    return absl::OkStatus();
  return MakeInputError(
      name, ": path is outside the predictions directory; use a relative path without '..'");
}

absl::string_view GetDirectoryName(absl::string_view name) {
  const size_t slash = name.rfind('/');
  return name.substr(0, slash == absl::string_view::npos ? 0 : slash);
}

absl::string_view GetStem(absl::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  return name.substr(0, name.rfind('.'));
}

std::string GetExtension(absl::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  return absl::AsciiStrToLower(name.substr(GetStem(name).size()));
}

std::optional<absl::string_view> FindLastNumber(absl::string_view stem) {
  constexpr absl::string_view kDigits = "0123456789";
  const size_t last_digit = stem.find_last_of(kDigits);
  if (last_digit == absl::string_view::npos) return std::nullopt;
  stem = stem.substr(0, last_digit + 1);
  stem.remove_prefix(stem.find_last_not_of(kDigits) + 1);
  while (stem.size() > 1 && stem[0] == '0') stem.remove_prefix(1);
  return stem;
}

std::string JoinPath(absl::string_view directory, absl::string_view name) {
  return absl::StrCat(directory, directory.empty() || name.empty() ? "" : "/", name);
}

bool MatchesGlob(const std::string& glob, absl::string_view path) {
  const auto matches_pattern = [](const std::string& pattern, const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), FNM_LEADING_DIR) == 0;
  };
  return glob.empty() || matches_pattern("*/" + glob, absl::StrCat("/", path)) ||
         matches_pattern(glob, std::string(GetStem(path)));
}

std::vector<std::string> FileTree::RemoveFiles(std::span<const uint64_t> file_ids) {
  std::vector<std::string> names;
  if (listing_.origin == Origin::kArchive) return names;
  const absl::flat_hash_set<uint64_t> ids(file_ids.begin(), file_ids.end());
  std::erase_if(listing_.files, [&](const ListedFile& file) {
    const bool is_removed = ids.contains(file.id);
    if (is_removed) names.push_back(file.name);
    return is_removed;
  });
  return names;
}

absl::StatusOr<FileTree> FileTree::Open(const fs::path& root) {
  struct stat file_stat{};
  if (stat(root.c_str(), &file_stat) != 0) {
    return MakeInputError(root.string(), ": cannot open: ", std::generic_category().message(errno));
  }
  const auto compare_names = [](const auto& a, const auto& b) { return a.name < b.name; };
  const auto size = static_cast<uint64_t>(file_stat.st_size);
  FileTree tree;
  std::vector<ListedFile>& files = tree.listing_.files;
  if (!S_ISREG(file_stat.st_mode) && !S_ISDIR(file_stat.st_mode))
    return MakeInputError(root.string(),
                          ": expected a file or a directory, got a pipe or a device");
  if (S_ISDIR(file_stat.st_mode)) {
    tree.directory_ = root;
    ASSIGN_OR_RETURN(files, WalkDirectory(root));
    std::ranges::sort(files, compare_names);
  } else if (GetExtension(root.string()) == ".zip") {
    tree.listing_.origin = Origin::kArchive;
    ASSIGN_OR_RETURN(tree.members_,
                     AnnotateStatus(root, ListZip(MakeFileRegion(root), kMaxListedFiles)));
    for (ZipMember& member : tree.members_) {
      member.name = std::string(absl::StripPrefix(member.name, "./"));
      RETURN_IF_ERROR(CheckListedName(member.name));
    }
    std::erase_if(tree.members_,
                  [](const ZipMember& member) { return IsIgnoredPath(member.name); });
    std::ranges::sort(tree.members_, compare_names);
    for (const ZipMember& member : tree.members_) files.push_back({member.name, member.size});
  } else if (std::ranges::contains(kOtherArchiveExtensions, GetExtension(root.string()))) {
    return MakeInputError(root.string(), ": unsupported archive format; extract it, or use .zip");
  } else {
    tree.directory_ = root.parent_path();
    tree.listing_ = {Origin::kFile, {{root.filename(), size, GetFileId(file_stat)}}};
  }
  return tree;
}

absl::StatusOr<std::vector<FileRegion>> FileTree::LocateFiles(
    const std::vector<int>& file_indices) const {
  std::vector<FileRegion> regions;
  for (const int index : file_indices) {
    const ListedFile& file = listing_.files[index];
    regions.push_back({file.name, directory_ / file.name, 0, file.size});
  }
  if (listing_.origin != Origin::kArchive) return regions;

  ASSIGN_OR_RETURN(File file, AnnotateStatus("archive extraction", File::CreateTemporary()));
  const auto temporary_file = std::make_shared<const File>(std::move(file));
  uint64_t end_offset = 0;
  for (FileRegion& region : regions) {
    region = {region.name, {}, end_offset, region.size, temporary_file};
    end_offset += (region.size + 4095) / 4096 * 4096;
  }
  RETURN_IF_ERROR(
      ParallelFor(file_indices.size(), GetCoreCount(), [&](size_t i, int /*thread_index*/) {
        return AnnotateStatus(
            regions[i].name,
            ExtractZipMember(members_[file_indices[i]], *temporary_file, regions[i].offset));
      }));
  return regions;
}

}  // namespace endoeval
