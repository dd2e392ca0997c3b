// The owner of a server process's shared state. Only composition roots use it: they pass each
// component the parts that it needs.
#pragma once

#include <thread>

#include "absl/time/clock.h"
#include "server/common/admission.h"
#include "server/common/clock.h"
#include "server/common/event_count.h"
#include "server/common/reference_loader.h"
#include "server/store/data_directory.h"

namespace endoeval {

// Thread-safe.
class ChallengeContext {
 public:
  // The parameters are those of DataDirectory::Open().
  static absl::StatusOr<std::unique_ptr<ChallengeContext>> Open(const std::filesystem::path& root,
                                                                DataDirectory::Mode mode,
                                                                const std::string& url = "");

  // With PostgreSQL, starts a thread that notifies `events` of changes made by other machines.
  void ListenForNotifications();

  DataDirectory& directory() { return *directory_; }
  Database& database() { return directory_->database(); }
  ReferenceLoader& references() { return references_; }

  // Set these before constructing the components that use them.
  TeamLimits limits;
  WallClock clock = absl::Now;

  QueueEvents events;

 private:
  explicit ChallengeContext(std::unique_ptr<DataDirectory> directory)
      : directory_(std::move(directory)), references_(*directory_) {}

  std::unique_ptr<DataDirectory> directory_;
  ReferenceLoader references_;
  std::jthread listener_;
};

}  // namespace endoeval
