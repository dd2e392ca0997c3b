#include "datasets/layout.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/sha256.h"
#include "base/text.h"
#include "datasets/labels.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

// Returns the directory prefix of `name` before the first of `markers` that starts a path
// component.
std::optional<std::string> FindDirectoryBefore(const std::string& name,
                                               std::initializer_list<const char*> markers) {
  for (const char* marker : markers) {
    const size_t offset = ("/" + name).find(absl::StrCat("/", marker));
    if (offset != std::string::npos) return name.substr(0, offset == 0 ? 0 : offset - 1);
  }
  return std::nullopt;
}

// Mask directories may be inside the reference directory, and their files are not frames.
bool IsInsideDirectory(const fs::path& path, const std::string& directory) {
  return !directory.empty() &&
         absl::StartsWith(path.string() + "/", NormalizePath(directory).string() + "/");
}

// The frame order of a reference index. The reference digest depends on it.
bool IsFrameBefore(absl::string_view a, absl::string_view b) {
  const absl::string_view number_a = FindLastNumber(a).value_or(""),
                          number_b = FindLastNumber(b).value_or("");
  return std::tuple(number_a.size(), number_a, a) < std::tuple(number_b.size(), number_b, b);
}

}  // namespace

void Layout::AddWarning(const std::string& text, const std::vector<std::string>& names) {
  if (names.empty()) return;
  warnings.push_back(absl::StrCat(text, " ", FormatCount(std::ssize(names), "sequence"), ": ",
                                  JoinTruncated(names)));
}

absl::StatusOr<Layout> FindLayout(const ReferenceSource& source,
                                  absl::FunctionRef<bool(const std::string&)> is_frame) {
  ASSIGN_OR_RETURN(const FileTree tree, FileTree::Open(source.path()));
  const fs::path root = source.path();
  if (tree.listing().origin == Origin::kArchive)
    return MakeInputError(root.string(), ": a reference cannot be an archive; extract it first");

  std::set<std::string> challenge_directories, release_directories, plain_directories;
  const fs::path absolute_root = NormalizePath(root);
  for (const ListedFile& file : tree.listing().files) {
    if (auto directory = FindDirectoryBefore(file.name, {"endoscope1/L/", "endoscope1/depthL/"}))
      challenge_directories.insert(*directory);
    if (auto directory = FindDirectoryBefore(
            file.name, {"endoscope1.mp4", "endoscope1_depth/", "relative_poses.json"}))
      release_directories.insert(*directory);
    if (is_frame(file.name) && !IsInsideDirectory(absolute_root / file.name, source.masks()) &&
        !IsInsideDirectory(absolute_root / file.name, source.exclude_masks())) {
      plain_directories.emplace(GetDirectoryName(file.name));
    }
  }
  if (!challenge_directories.empty() && !release_directories.empty()) {
    return MakeInputError(root.string(),
                          ": found both the iMED challenge layout and the release layout; pass a "
                          "directory with only one");
  }
  Layout layout;
  if (!challenge_directories.empty()) layout.kind = LayoutKind::kChallenge;
  if (!release_directories.empty()) layout.kind = LayoutKind::kRelease;
  if (tree.listing().origin == Origin::kFile) {
    layout = {LayoutKind::kPlain, {{root.stem(), root, {}}}, {}};
  } else {
    for (const std::string& directory :
         !challenge_directories.empty()
             ? challenge_directories
             : (!release_directories.empty() ? release_directories : plain_directories)) {
      layout.sequences.push_back({directory.empty() ? absolute_root.filename().string() : directory,
                                  directory.empty() ? root : root / directory,
                                  {}});
      if (directory.empty() && layout.kind == LayoutKind::kPlain && plain_directories.size() > 1) {
        return MakeInputError(
            root.string(), ": found frames both at the top level and in ",
            *std::next(plain_directories.begin()),
            "/; pass the directory that contains the frames, or select them with --reference-glob");
      }
    }
  }
  if (layout.sequences.empty()) {
    return MakeInputError(root.string(),
                          ": no reference for this protocol in any supported layout");
  }
  for (SequenceDirectory& sequence : layout.sequences) {
    if (layout.kind == LayoutKind::kRelease && tree.listing().origin == Origin::kDirectory) {
      // The name is session/scene/sequence, regardless of the depth of `root` in the release.
      const fs::path path = NormalizePath(sequence.path);
      const bool is_in_release =
          absl::StartsWith(path.parent_path().parent_path().filename().string(), "session_");
      if (is_in_release)
        sequence.name = path.lexically_relative(path.parent_path().parent_path().parent_path());
    }
    if (SanitizeText(sequence.name) != sequence.name) {
      return MakeInputError(SanitizeText(sequence.name),
                            ": invalid sequence name: expected UTF-8 without control characters");
    }
  }
  RETURN_IF_ERROR(LabelAndSelect(source, layout));
  return layout;
}

absl::StatusOr<std::vector<FileRegion>> ListFrameFiles(const fs::path& directory,
                                                       const std::vector<std::string>& extensions) {
  std::vector<FileRegion> files;
  std::error_code error;
  if (!fs::is_directory(directory, error)) return files;
  for (fs::directory_iterator it(directory, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    if (IsIgnoredPath(name) || !absl::c_linear_search(extensions, GetExtension(name))) continue;
    // A dangling symlink is an error, so that a reference never loses frames silently.
    std::error_code size_error;
    const uint64_t size = it->file_size(size_error);
    if (size_error)
      return MakeInputError(it->path().string(), ": cannot read the file: ", size_error.message());
    files.push_back({it->path(), it->path(), 0, size});
  }
  if (error)
    return MakeInputError(directory.string(), ": cannot list the directory: ", error.message());
  std::ranges::sort(files, [](const FileRegion& a, const FileRegion& b) {
    return IsFrameBefore(GetStem(a.name), GetStem(b.name));
  });
  return files;
}

absl::StatusOr<std::string> ComputeSourceFingerprint(const ReferenceSource& source,
                                                     const fs::path& excluded_path) {
  Sha256 hasher;
  struct stat excluded_stat{};
  stat(excluded_path.c_str(), &excluded_stat);
  const auto add_file = [&](const fs::path& path) {
    struct stat file_stat{};
    if (stat(path.c_str(), &file_stat) != 0 ||
        (file_stat.st_dev == excluded_stat.st_dev && file_stat.st_ino == excluded_stat.st_ino))
      return;
    // Includes ctime, which unlike mtime cannot be reset.
    hasher.AddField(absl::StrCat(path.string(), " ", file_stat.st_size, " ",
                                 file_stat.st_mtim.tv_sec, ".", file_stat.st_mtim.tv_nsec, " ",
                                 file_stat.st_ctim.tv_sec, ".", file_stat.st_ctim.tv_nsec));
  };
  for (const std::string& source_path :
       {source.path(), source.masks(), source.exclude_masks(), source.labels_path()}) {
    if (source_path.empty()) continue;
    const fs::path root = NormalizePath(source_path);
    ASSIGN_OR_RETURN(const FileTree tree, FileTree::Open(root));
    for (const ListedFile& file : tree.listing().files)
      add_file(tree.listing().origin == Origin::kDirectory ? root / file.name : root);
    // A subtree of the release also depends on session metadata and calibration files above `root`.
    for (const fs::path& session : {root, root.parent_path(), root.parent_path().parent_path()}) {
      add_file(session / "session_metadata.json");
      for (const char* file : {"L_calibration_chessboard.yaml", "SL_calibration_chessboard.yaml"}) {
        add_file(session.parent_path() / "calibrations" / session.filename() / file);
      }
    }
  }
  return absl::BytesToHexString(hasher.Finish());
}

}  // namespace endoeval
