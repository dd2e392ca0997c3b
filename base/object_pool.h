// Reuse of objects that are expensive to construct.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace endoeval {

// Thread-safe. Must outlive the pointers that it returns.
template <class T>
class ObjectPool {
 public:
  // Returns an idle object, or one constructed from `arguments`. When its last pointer is
  // destroyed, the object returns to the pool if its Reset() returns true.
  template <class... Arguments>
  std::shared_ptr<T> Acquire(Arguments&... arguments) {
    std::unique_ptr<T> object;
    if (const std::scoped_lock lock(mutex_); !idle_objects_.empty()) {
      object = std::move(idle_objects_.back());
      idle_objects_.pop_back();
    }
    if (!object) object = std::make_unique<T>(arguments...);
    return {object.release(), [this](T* released) { Release(std::unique_ptr<T>(released)); }};
  }

 private:
  void Release(std::unique_ptr<T> object) {
    if (!object->Reset()) return;
    const std::scoped_lock lock(mutex_);
    idle_objects_.push_back(std::move(object));
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_objects_;
};

}  // namespace endoeval
