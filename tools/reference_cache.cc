#include "tools/reference_cache.h"

#include "absl/strings/escaping.h"
#include "base/command.h"
#include "base/sha256.h"
#include "base/version.h"
#include "datasets/layout.h"
#include "datasets/open_reference.h"
#include "report/progress.h"

namespace endoeval {

absl::StatusOr<std::unique_ptr<Reference>> OpenCachedReference(const ReferenceIndex& requested,
                                                               const std::filesystem::path& path) {
  // Taken before anything is read, so that a file that changes meanwhile makes the copy stale.
  ASSIGN_OR_RETURN(const std::string fingerprint,
                   ComputeSourceFingerprint(requested.source(), /*excluded_path=*/path));
  const std::string stamp = absl::BytesToHexString(Sha256::ComputeDigest(
      absl::StrCat(fingerprint, GetVersion(), requested.SerializeAsString())));
  std::error_code error;
  if (std::filesystem::exists(path, error)) {
    absl::StatusOr<std::unique_ptr<Reference>> cached = OpenPreparedFile(path);
    if (cached.ok() && (*cached)->index().source_stamp() == stamp) return cached;
    if (!IsPreparedFile(path))
      return MakeInputError(path.string(),
                            " is not a prepared reference, so --cache will not replace it");
    PrintDiagnostic(
        cached.ok() ? absl::StrCat(path.string(),
                                   " is out of date: the reference, the settings or the version "
                                   "changed. Preparing it again.")
                    : absl::StrCat(cached.status().message(), ". Preparing it again."));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Reference> reference, OpenReference(requested));
  std::unique_ptr<Reference> prepared;
  RETURN_IF_ERROR(
      WriteFileAtomically(path, [&](const std::filesystem::path& temporary_path) -> absl::Status {
        RETURN_IF_ERROR(
            WritePreparedFile(*reference, temporary_path, stamp, MakeFrameProgress("preparing"))
                .status());
        // Opened before the rename, after which a concurrent run may replace the file.
        ASSIGN_OR_RETURN(prepared, OpenPreparedFile(temporary_path));
        return absl::OkStatus();
      }));
  return prepared;
}

}  // namespace endoeval
