#include "datasets/frame_set.h"

#include "base/parallel.h"
#include "base/text.h"

namespace endoeval {

FrameFileOr OpenMatchedFile(const FileRegion& region, const MatchedFile& matched, Content content) {
  ASSIGN_OR_RETURN(
      auto file,
      AnnotateStatus(region.name, OpenFrameFile(region, {content, matched.stack_frame_count > 0})));
  if (matched.stack_frame_count > 0 && file->frame_count() != matched.stack_frame_count) {
    return MakeInputError(
        region.name, ": expected ", FormatCount(matched.stack_frame_count, "frame"),
        " to match the reference, got ", FormatCount(file->frame_count(), "frame"), " of ",
        FormatSize(file->size()));
  }
  return file;
}

absl::Status ValidateInParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> check) {
  std::vector<std::string> errors(count);
  // Reading a cached header takes microseconds, so a small `count` uses few threads. An uncached
  // header blocks on disk I/O, so a large `count` uses more threads than cores.
  const int thread_count =
      std::min(std::max(GetCoreCount(), static_cast<int>(std::min<size_t>(count / 256, 16))),
               static_cast<int>(1 + count / 8));
  RETURN_IF_ERROR(ParallelFor(count, thread_count, [&](size_t i, int /*thread*/) {
    absl::Status status = check(i);
    if (!IsInputError(status)) return status;
    errors[i] = std::string(status.message());
    return absl::OkStatus();
  }));
  std::erase(errors, "");
  return CombineErrors(errors);
}

absl::StatusOr<std::vector<FrameRef>> OpenMasks(const FileTree& tree,
                                                const ReferenceIndex& reference) {
  constexpr Content kContent = Content::kMask;
  ASSIGN_OR_RETURN(const Match match,
                   MatchFiles(tree.listing(), reference,
                              {.extensions = GetExtensions(kContent), .is_mask = true}));
  ASSIGN_OR_RETURN(const std::vector<FileRegion> regions,
                   tree.LocateFiles(match.GetListingIndices()));
  std::vector<std::shared_ptr<FrameFile>> files(regions.size());
  RETURN_IF_ERROR(ValidateInParallel(files.size(), [&](size_t i) -> absl::Status {
    ASSIGN_OR_RETURN(files[i], OpenMatchedFile(regions[i], match.files[i], kContent));
    return absl::OkStatus();
  }));
  std::vector<FrameRef> frames;
  frames.reserve(match.slots.size());
  for (const Slot& slot : match.slots)
    frames.push_back({regions[slot.file].name, files[slot.file], slot.index});
  return frames;
}

}  // namespace endoeval
