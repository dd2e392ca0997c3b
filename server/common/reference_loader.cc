#include "server/common/reference_loader.h"

#include <algorithm>

#include "datasets/prepared_file.h"
#include "server/common/data_loss.h"
#include "server/common/log.h"

namespace endoeval {
namespace {

constexpr size_t kMaxOpenReferenceCount = 64;

}  // namespace

absl::StatusOr<std::shared_ptr<Reference>> ReferenceLoader::LoadReference(
    const store::ReferenceVersion& version) {
  const std::scoped_lock lock(mutex_);
  const auto cached =
      std::ranges::find_if(cache_, [&](const auto& entry) { return entry.first == version.file; });
  if (cached != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, cached);
  } else {
    absl::StatusOr<std::unique_ptr<Reference>> reference =
        OpenPreparedFile(directory_.GetReferencePath(version.file));
    if (!reference.ok()) {
      LogError("reference_unreadable", {{"error", std::string(reference.status().message())}});
      return IsInputError(reference.status())
                 ? MakeDamagedReferenceError()
                 : MakeInternalError("the benchmark's reference cannot be read");
    }
    cache_.emplace_front(version.file, *std::move(reference));
    if (cache_.size() > kMaxOpenReferenceCount) cache_.pop_back();
  }
  return cache_.front().second;
}

}  // namespace endoeval
