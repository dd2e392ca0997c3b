// Sequential writer of a new file.
#pragma once

#include <memory>

#include "base/file.h"

namespace endoeval {

// Holds an exclusive lock on the file until destruction. Not thread-safe. Error messages omit the
// path; add it with AnnotateStatus().
class Appender {
 public:
  static absl::StatusOr<std::unique_ptr<Appender>> Create(const std::filesystem::path& path);

  // True if any process holds an Appender for `path`, or if the lock cannot be tested.
  static bool IsInUse(const std::filesystem::path& path);

  // Truncates the file to end_offset_ to release preallocated blocks.
  ~Appender();

  // Advances the write offset to the alignment of a mapped array, and returns it.
  uint64_t AlignOffset();
  absl::Status Append(Bytes bytes);

  // Makes the appended bytes and the file's directory entry durable.
  absl::Status Sync();

 private:
  Appender(File file, std::filesystem::path directory)
      : file_(std::move(file)), directory_(std::move(directory)) {}

  File file_;
  std::filesystem::path directory_;  // Empty after the first Sync().
  uint64_t end_offset_ = 0, capacity_ = 0, write_back_offset_ = 0;
};

}  // namespace endoeval
