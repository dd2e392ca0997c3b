#include "datasets/file_matcher.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "datasets/directory_index.h"
#include "datasets/frame_pairing.h"

namespace endoeval {
namespace {

constexpr int kNoFile = -1;

enum ErrorKind : int {
  kDuplicate,
  kUnpaired,
  kNumberOrPosition,
  kOrder,
  kSeveralCandidates,
  kMissing,
  kErrorKindCount
};

struct ErrorText {
  const char *description, *prediction_remedy, *mask_remedy;
};

constexpr const char* kGlobRemedy = "; --prediction-glob selects a subset of the files";
constexpr const char* kRenameRemedy = "; rename the files to the frame names";
constexpr std::array<ErrorText, kErrorKindCount> kErrorTexts = {{
    {"two files for the same frame", kGlobRemedy, ""},
    {"files that match no frame's name, number or position", kGlobRemedy, ""},
    {"names that could be frame numbers or positions", kRenameRemedy, kRenameRemedy},
    {"the reference's names sort differently as numbers (2, 10) and as text (10, 2), so the order "
     "is ambiguous in",
     "; pass --frame-order natural or lexicographic", kRenameRemedy},
    {"several candidates for one sequence", kGlobRemedy, ""},
    {"no file for", "", ""},
}};

bool HasStackExtension(absl::string_view name) {
  const std::string extension = GetExtension(name);
  return extension == ".npy" || extension == ".npz";
}

// The files that may contain a sequence.
struct Candidates {
  FileIndices files;
  // The name that identifies each file's frame; empty if one file contains all frames.
  std::vector<absl::string_view> stems;

  bool empty() const { return files.empty(); }
};

class FileMatcher {
 public:
  // Searches below `root`. If `may_search_root` is false, the subdirectories of `root` are not
  // searched for the files of a single-sequence reference. The arguments must outlive the matcher.
  FileMatcher(const Listing& listing, const ReferenceIndex& reference,
              const FileMatchOptions& options, const DirectoryIndex& index, std::string root,
              bool may_search_root)
      : listing_(listing),
        reference_(reference),
        options_(options),
        index_(index),
        root_(std::move(root)),
        may_search_root_(may_search_root),
        frame_order_(SortFrames(reference, options.frame_order.value_or(FrameOrder::kNatural))),
        positions_(frame_order_.size()),
        slots_(frame_order_.size() * options.conditions.size()) {
    int frame_count = 0;
    for (const SequenceInfo& sequence : reference.sequences()) {
      pairers_.emplace_back(sequence, options);
      first_frame_indices_.push_back(
          std::exchange(frame_count, frame_count + sequence.frames_size()));
      sequence_names_.insert(sequence.name());
      ++alias_counts_[GetSequenceAlias(sequence.name())];
    }
    for (int position = 0; position < frame_count; ++position)
      positions_[frame_order_[position]] = position;
  }

  absl::StatusOr<Match> MatchConditions() {
    for (condition_index_ = 0; condition_index_ < options_.conditions.size(); ++condition_index_)
      MatchCondition(JoinPath(root_, options_.conditions[condition_index_]));
    if (CountFoundFiles() == 0) return MakeNothingFoundError();
    if (options_.allow_missing) errors_[kMissing].clear();
    std::vector<std::string> messages;
    for (const auto& [text, items] : std::views::zip(kErrorTexts, errors_)) {
      if (items.empty()) continue;
      messages.push_back(
          absl::StrCat(text.description, ": ", JoinTruncated(items),
                       options_.is_mask ? text.mask_remedy : text.prediction_remedy));
    }
    RETURN_IF_ERROR(CombineErrors(messages));

    Match match{{}, std::move(slots_), std::move(frame_order_)};
    std::vector<int> match_indices(listing_.files.size());
    for (const auto& [listing_index, file] : matched_files_) {
      match_indices[listing_index] = static_cast<int>(match.files.size());
      match.files.push_back(file);
    }
    for (Slot& slot : match.slots) {
      if (slot.file != kNoFile) slot.file = match_indices[slot.file];
    }
    return match;
  }

  // Counts the files identified as predictions, including those with errors.
  size_t CountFoundFiles() const {
    size_t count = matched_files_.size();
    for (int error_kind = 0; error_kind < kMissing; ++error_kind)
      count += errors_[error_kind].size();
    return count;
  }

 private:
  const std::string& GetName(int file) const { return listing_.files[file].name; }

  bool CanContainFrames(int file, int frame_count) const {
    return frame_count == 1 || (options_.stacks && HasStackExtension(GetName(file)));
  }

  // Returns the files named `path` plus an extension that can contain `frame_count` frames.
  Candidates FindCompleteFiles(const std::string& path, int frame_count) const {
    FileIndices files = index_.GetFilesNamed(path);
    std::erase_if(files, [&](int file) { return !CanContainFrames(file, frame_count); });
    return {files, {}};
  }

  Candidates GetFilesIn(absl::string_view directory, int frame_count) const {
    Candidates candidates{index_.GetFilesIn(directory), {}};
    FileIndices& files = candidates.files;
    if (options_.has_file_per_sequence()) {
      std::vector<std::string> names;
      for (const int file : files) names.push_back(GetName(file));
      FileIndices preferred;
      for (const size_t i : SelectPreferredFiles(names, options_.sequence_file_stems))
        preferred.push_back(files[i]);
      return {frame_count == 1 ? preferred : FileIndices(), {}};
    }
    // A single file contains all frames if the user passed it directly, or if its name has no frame
    // number.
    if (files.size() == 1 && CanContainFrames(files[0], frame_count) &&
        (listing_.origin == Origin::kFile || !FindLastNumber(GetStem(GetName(files[0]))))) {
      return candidates;
    }
    for (const int file : files) candidates.stems.push_back(GetStem(GetName(file)));
    return candidates;
  }

  // Returns FRAME/depth.exr for each frame or, with a glob, the files that it selects in FRAME/.
  Candidates FindPerFrameDirectoryFiles(const std::string& parent,
                                        const std::vector<absl::string_view>& directories) const {
    Candidates candidates;
    for (const absl::string_view directory : directories) {
      if (GetDirectoryName(directory) != parent) continue;
      for (const int file : index_.GetFilesIn(directory)) {
        if (options_.glob.empty() && GetStem(GetName(file)) != options_.task_directory) continue;
        candidates.files.push_back(file);
        candidates.stems.push_back(directory.substr(directory.rfind('/') + 1));
      }
    }
    return candidates;
  }

  // Returns the directories below `path`, excluding those that belong to a nested sequence.
  std::vector<absl::string_view> FindSubdirectories(const std::string& condition_root,
                                                    const std::string& path) const {
    std::vector<absl::string_view> directories = index_.FindDirectoriesBelow(path);
    std::erase_if(directories, [&](absl::string_view directory) {
      for (; directory.size() > path.size(); directory = GetDirectoryName(directory)) {
        if (sequence_names_.contains(
                directory.substr(condition_root.empty() ? 0 : condition_root.size() + 1)))
          return true;
      }
      return false;
    });
    return directories;
  }

  // Chooses between `direct_files`, the files directly at `path`, and those in its subdirectories.
  // Returns nullopt after recording an ambiguity error.
  std::optional<Candidates> SearchSubdirectories(int sequence, const std::string& condition_root,
                                                 const std::string& path, Candidates direct_files) {
    const int frame_count = reference_.sequences(sequence).frames_size();
    const std::vector<absl::string_view> directories = FindSubdirectories(condition_root, path);
    if (directories.empty() || options_.is_mask) return direct_files;
    std::vector<std::string> task_directories;
    for (const absl::string_view directory : directories) {
      if (directory.substr(directory.rfind('/') + 1) == options_.task_directory)
        task_directories.emplace_back(directory);
    }
    const bool is_complete =
        !direct_files.empty() &&
        (direct_files.stems.empty() ||
         (std::ssize(direct_files.stems) == frame_count &&
          pairers_[sequence].PairStems(direct_files.stems).unpaired_count == 0));
    if (is_complete && task_directories.size() != 1) return direct_files;
    if (is_complete) task_directories.push_back(GetName(direct_files.files[0]));
    if (task_directories.size() > 1) {
      errors_[kSeveralCandidates].push_back(
          absl::StrCat(task_directories[0], " and ", task_directories[1]));
      return std::nullopt;
    }
    if (task_directories.size() == 1) return GetFilesIn(task_directories[0], frame_count);
    if (!options_.glob.empty() && directories.size() == 1 && direct_files.empty())
      return GetFilesIn(directories[0], frame_count);
    Candidates per_frame = options_.has_file_per_sequence()
                               ? Candidates()
                               : FindPerFrameDirectoryFiles(path, directories);
    return per_frame.empty() ? direct_files : per_frame;
  }

  // Returns nullopt after recording an ambiguity error.
  std::optional<Candidates> FindCandidates(int sequence, const std::string& condition_root) {
    const SequenceInfo& info = reference_.sequences(sequence);
    const int frame_count = info.frames_size();
    std::string path = JoinPath(condition_root, info.name());
    if (const auto aliases = index_.FindAliases(path);
        !aliases.empty() && !aliases.contains(path) &&
        alias_counts_[GetSequenceAlias(info.name())] == 1) {
      path = *aliases.begin();
      if (aliases.size() > 1) {
        errors_[kSeveralCandidates].push_back(absl::StrJoin(aliases, " and "));
        return std::nullopt;
      }
    }
    const bool is_single_sequence = reference_.sequences_size() == 1;
    for (const std::string& parent : {path, is_single_sequence ? condition_root : path}) {
      if (options_.task_directory.empty()) break;
      Candidates files = GetFilesIn(JoinPath(parent, options_.task_directory), frame_count);
      if (!files.empty()) return files;
    }
    Candidates direct_files = GetFilesIn(path, frame_count);
    if (direct_files.empty()) direct_files = FindCompleteFiles(path, frame_count);
    std::optional<Candidates> found =
        SearchSubdirectories(sequence, condition_root, path, std::move(direct_files));
    if (!found || !found->empty() || !is_single_sequence) return found;
    direct_files = GetFilesIn(condition_root, frame_count);
    return may_search_root_ ? SearchSubdirectories(sequence, condition_root, condition_root,
                                                   std::move(direct_files))
                            : direct_files;
  }

  void MatchCondition(const std::string& condition_root) {
    const size_t missing_count = errors_[kMissing].size(), found_count = CountFoundFiles();
    for (int sequence = 0; sequence < reference_.sequences_size(); ++sequence) {
      const SequenceInfo& info = reference_.sequences(sequence);
      const std::optional<Candidates> candidates = FindCandidates(sequence, condition_root);
      if (!candidates) continue;
      if (candidates->empty()) {
        errors_[kMissing].push_back(JoinPath(condition_root, info.name()));
      } else if (candidates->stems.empty()) {
        const std::span positions(&positions_[first_frame_indices_[sequence]], info.frames_size());
        AssignCompleteFile(candidates->files, std::ranges::min(positions), info.frames_size(),
                           pairers_[sequence].IsOrderAmbiguous());
      } else {
        AssignPerFrameFiles(sequence, *candidates);
      }
    }
    const auto frame_count = static_cast<int>(frame_order_.size());
    Candidates global_stack =
        condition_root.empty() ? Candidates() : FindCompleteFiles(condition_root, frame_count);
    if (CountFoundFiles() > found_count) {
      if (!global_stack.empty())
        errors_[kDuplicate].push_back(
            absl::StrCat(GetName(global_stack.files[0]), " and the directory ", condition_root));
      return;
    }
    if (const Candidates root_files = GetFilesIn(condition_root, frame_count);
        global_stack.empty() && root_files.stems.empty())
      global_stack = root_files;
    if (global_stack.empty() && condition_root.empty()) return;
    errors_[kMissing].resize(missing_count);
    if (global_stack.empty()) {
      errors_[kMissing].push_back(condition_root);
    } else {
      AssignCompleteFile(global_stack.files, 0, frame_count,
                         !options_.frame_order &&
                             frame_order_ != SortFrames(reference_, FrameOrder::kLexicographic));
    }
  }

  void AssignFile(int file, int first_position, int frame_count, bool is_stack) {
    matched_files_[file] = {file, is_stack ? frame_count : 0, first_position};
    for (int i = 0; i < frame_count; ++i)
      slots_[frame_order_[first_position + i] * options_.conditions.size() + condition_index_] = {
          file, i};
  }

  void ReportDuplicate(int file, int other_file) {
    errors_[kDuplicate].push_back(absl::StrCat(GetName(file), " and ", GetName(other_file)));
  }

  void AssignCompleteFile(const FileIndices& files, int first_position, int frame_count,
                          bool is_order_ambiguous) {
    if (files.size() > 1) ReportDuplicate(files[0], files[1]);
    if (is_order_ambiguous) errors_[kOrder].push_back(GetName(files[0]));
    AssignFile(files[0], first_position, frame_count,
               options_.stacks && HasStackExtension(GetName(files[0])));
  }

  void AssignPerFrameFiles(int sequence, const Candidates& candidates) {
    const SequenceInfo& info = reference_.sequences(sequence);
    const Pairing pairing = pairers_[sequence].PairStems(candidates.stems);
    if (pairing.ambiguity != Pairing::Ambiguity::kNone) {
      const ErrorKind error_kind =
          pairing.ambiguity == Pairing::Ambiguity::kFrameOrder ? kOrder : kNumberOrPosition;
      for (const int file : candidates.files) errors_[error_kind].push_back(GetName(file));
      return;
    }
    std::vector<int> file_by_frame(info.frames_size(), kNoFile);
    for (const auto [file, frame] : std::views::zip(candidates.files, pairing.frames)) {
      if (frame == kNoFrame) {
        if (!options_.is_mask) errors_[kUnpaired].push_back(GetName(file));
      } else if (file_by_frame[frame] != kNoFile) {
        ReportDuplicate(file_by_frame[frame], file);
      } else {
        file_by_frame[frame] = file;
        AssignFile(file, positions_[first_frame_indices_[sequence] + frame], 1, /*is_stack=*/false);
      }
    }
    const absl::string_view first_name = GetName(candidates.files[0]);
    const absl::string_view directory = GetStem(first_name) == candidates.stems[0]
                                            ? GetDirectoryName(first_name)
                                            : GetDirectoryName(GetDirectoryName(first_name));
    for (int frame = 0; frame < info.frames_size(); ++frame) {
      if (file_by_frame[frame] == kNoFile)
        errors_[kMissing].push_back(JoinPath(directory, info.frames(frame).name()));
    }
  }

  absl::Status MakeNothingFoundError() const {
    const SequenceInfo& sequence = reference_.sequences(0);
    const std::string directory =
        JoinPath(options_.conditions[0], reference_.sequences_size() > 1 ? sequence.name() : "");
    std::vector<std::string> names;
    names.reserve(listing_.files.size());
    for (const ListedFile& file : listing_.files) names.push_back(file.name);
    return MakeInputError(
        "found no file for any frame",
        options_.glob.empty() ? "" : " that matches --prediction-glob", ". Expected files such as ",
        JoinPath(directory, sequence.frames(0).name()), options_.extensions[0], " (",
        absl::StrJoin(options_.extensions, ", "), "); ",
        names.empty() ? "the input contains no files" : "got " + JoinTruncated(names));
  }

  const Listing& listing_;
  const ReferenceIndex& reference_;
  const FileMatchOptions& options_;
  const DirectoryIndex& index_;
  const std::string root_;
  const bool may_search_root_;
  std::vector<int> frame_order_, positions_;  // Inverse permutations.
  std::vector<FramePairer> pairers_;
  std::vector<int> first_frame_indices_;
  std::set<absl::string_view> sequence_names_;
  std::map<std::string, int> alias_counts_;

  size_t condition_index_ = 0;
  std::vector<Slot> slots_;
  std::map<int, MatchedFile> matched_files_;
  std::array<std::vector<std::string>, kErrorKindCount> errors_;
};

// Returns the single top-level directory of an archive, as created by zipping a directory, or "".
// Top-level files such as a README are ignored.
std::string FindWrapperDirectory(const Listing& listing) {
  if (listing.origin != Origin::kArchive) return "";
  std::set<std::string> top_directories;
  for (const ListedFile& file : listing.files) {
    if (const size_t slash = file.name.find('/'); slash != std::string::npos)
      top_directories.insert(file.name.substr(0, slash));
  }
  return top_directories.size() == 1 ? *top_directories.begin() : "";
}

}  // namespace

std::vector<int> Match::GetListingIndices() const {
  return files | std::views::transform(&MatchedFile::listing_index) |
         std::ranges::to<std::vector>();
}

absl::StatusOr<Match> MatchFiles(const Listing& listing, const ReferenceIndex& reference,
                                 const FileMatchOptions& options) {
  const DirectoryIndex index(listing, options);
  const std::string wrapper_directory = FindWrapperDirectory(listing);
  // If --select reduced the reference to one sequence, the root's subdirectories belong to the
  // excluded sequences.
  const bool may_search_root = reference.source().select().empty();
  FileMatcher root_matcher(listing, reference, options, index, "",
                           may_search_root && wrapper_directory.empty());
  absl::StatusOr<Match> match = root_matcher.MatchConditions();
  if (match.ok() || wrapper_directory.empty()) return match;
  FileMatcher wrapper_matcher(listing, reference, options, index, wrapper_directory,
                              may_search_root);
  absl::StatusOr<Match> wrapper_match = wrapper_matcher.MatchConditions();
  // If both fail, the attempt that found more files has the more specific error message.
  return wrapper_match.ok() || wrapper_matcher.CountFoundFiles() >= root_matcher.CountFoundFiles()
             ? wrapper_match
             : match;
}

}  // namespace endoeval
