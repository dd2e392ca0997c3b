#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"

namespace endoeval {

// Rendered pages by key. All are discarded when they would exceed `max_bytes`. Thread-safe.
class PageCache {
 public:
  explicit PageCache(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Returns null if there is no page with `key`.
  std::shared_ptr<const std::string> FindPage(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto page = pages_.find(key);
    return page != pages_.end() ? page->second : nullptr;
  }

  void AddPage(const std::string& key, const std::shared_ptr<const std::string>& body) {
    const std::scoped_lock lock(mutex_);
    if (byte_count_ + body->size() > max_bytes_) {
      pages_.clear();
      byte_count_ = 0;
    }
    if (pages_.try_emplace(key, body).second) byte_count_ += body->size();
  }

 private:
  const size_t max_bytes_;
  std::mutex mutex_;
  size_t byte_count_ = 0;
  absl::flat_hash_map<std::string, std::shared_ptr<const std::string>> pages_;
};

}  // namespace endoeval
