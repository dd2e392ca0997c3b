// Rescores all submissions of a benchmark after its reference or settings were corrected.
#pragma once

#include "kernels/backend.h"
#include "server/common/clock.h"
#include "server/common/reference_loader.h"

namespace endoeval {

struct RescoreOptions {
  // If true, a submission that is incompatible with the new reference, or whose files are lost, is
  // refused and its quota refunded, until a later rescore succeeds for it. If false, such a
  // submission fails the rescore.
  bool drop_incompatible = false;
  // If true, accepts a reference that lacks previous sequences or frames, or that exposes held-out
  // data.
  bool force = false;
  std::function<void(const std::string&)> report_progress = [](const std::string& /*progress*/) {};
};

// Opens the new reference, given the index of the current one.
using ReferenceOpener =
    std::function<absl::StatusOr<std::unique_ptr<Reference>>(const ReferenceIndex&)>;

struct RescoreSummary {
  int scored_count = 0;
  std::string notice;  // The description of the change that the leaderboard displays.
};

class BenchmarkRescorer {
 public:
  // `directory` and `references` must outlive the rescorer.
  BenchmarkRescorer(DataDirectory& directory, ReferenceLoader& references, WallClock clock)
      : directory_(directory), references_(references), clock_(std::move(clock)) {}

  // Prepares a new reference version and scores every scored submission against it, in this process
  // and whether or not the server runs. One transaction then switches the leaderboard, so it never
  // mixes versions. Previous results stay stored, and no quota is charged. Blocks while another
  // rescore runs.
  absl::StatusOr<RescoreSummary> RescoreBenchmark(const std::string& name,
                                                  const ReferenceOpener& open_reference,
                                                  Backend& backend, const RescoreOptions& options);

 private:
  DataDirectory& directory_;
  ReferenceLoader& references_;
  WallClock clock_;
};

// Deletes the reference versions and results of an interrupted rescore.
// REQUIRES: the caller holds DataDirectory::kRescoreLock.
absl::Status DeleteUnfinishedVersions(DataDirectory& directory);

}  // namespace endoeval
