// The interface through which decoders read bytes, and its in-memory implementation.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/arena.h"
#include "base/status.h"

namespace endoeval {

using Bytes = std::span<const uint8_t>;

inline Bytes AsBytes(absl::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
inline absl::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Returns the input error for a file that ends before `expected_size` bytes.
absl::Status MakeTruncationError(uint64_t expected_size, uint64_t actual_size);

// Bytes that can be read at any offset. Implementations are thread-safe. Error messages omit the
// file name; add it with AnnotateStatus().
class RandomAccessFile {
 public:
  static constexpr size_t kViewAlignment = alignof(double);

  virtual ~RandomAccessFile() = default;

  virtual absl::StatusOr<uint64_t> GetSize() const = 0;

  // Fills all of `output`, or fails.
  virtual absl::Status Read(uint64_t offset, std::span<uint8_t> output) const = 0;

  // Returns `size` bytes, aligned to kViewAlignment and without a copy where possible. They are
  // valid until the current scope of `arena` ends, even if this object is destroyed first.
  // REQUIRES: offset + size <= GetSize().
  virtual absl::StatusOr<Bytes> View(uint64_t offset, size_t size, Arena& arena) const = 0;

 protected:
  // Implements View() with Read().
  absl::StatusOr<Bytes> CopyToArena(uint64_t offset, size_t size, Arena& arena) const;
};

// A RandomAccessFile that owns its contents in memory.
class MemoryFile final : public RandomAccessFile {
 public:
  explicit MemoryFile(std::string contents)
      : contents_(std::make_shared<const std::string>(std::move(contents))) {}

  absl::StatusOr<uint64_t> GetSize() const override { return contents_->size(); }
  absl::Status Read(uint64_t offset, std::span<uint8_t> output) const override;
  absl::StatusOr<Bytes> View(uint64_t offset, size_t size, Arena& arena) const override;

 private:
  std::shared_ptr<const std::string> contents_;  // Shared with the arenas that hold views.
};

// Fails unless `size` bytes at `offset` are within a file of `file_size` bytes.
absl::Status CheckByteRange(uint64_t offset, uint64_t size, uint64_t file_size);

}  // namespace endoeval
