// Opens the prepared references of a data directory.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "datasets/reference.h"
#include "server/store/benchmarks.h"
#include "server/store/data_directory.h"

namespace endoeval {

// Keeps the most recently used references open. Thread-safe.
class ReferenceLoader {
 public:
  // `directory` must outlive the loader.
  explicit ReferenceLoader(const DataDirectory& directory) : directory_(directory) {}

  // The cause of a failure is logged; the returned error contains no path.
  absl::StatusOr<std::shared_ptr<Reference>> LoadReference(const store::ReferenceVersion& version);

 private:
  const DataDirectory& directory_;
  std::mutex mutex_;
  // Keyed by file name, most recently used first.
  std::list<std::pair<std::string, std::shared_ptr<Reference>>> cache_;
};

}  // namespace endoeval
