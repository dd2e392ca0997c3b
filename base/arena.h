// Scratch memory that is reused from frame to frame.
#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

namespace endoeval {

// A stack allocator of uninitialised, 64-byte aligned memory. It retains its blocks, so a steady
// workload causes no page faults and pins no new memory. It never accesses the memory that it
// allocates, which may therefore be a GPU's. Not thread-safe.
class Arena {
 public:
  // A position in the stack. The default is its bottom.
  struct Mark {
    size_t block_index = 0, used_bytes = 0, owner_count = 0;
  };

  // On destruction, frees everything allocated since its construction.
  class Scope {
   public:
    explicit Scope(Arena& arena) : arena_(arena), mark_(arena.GetMark()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { arena_.Rewind(mark_); }

   private:
    Arena& arena_;
    Mark mark_;
  };

  // Allocates ordinary memory, in huge pages where the system has them.
  Arena();
  // `memory` must outlive the arena.
  explicit Arena(std::pmr::memory_resource* memory) : memory_(memory) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  template <class T>
  T* AllocateArray(size_t count) {
    return static_cast<T*>(AllocateBytes(count * sizeof(T)));
  }

  // Keeps `owner`, such as a file mapping, alive for as long as an allocation made now.
  void RetainOwner(std::shared_ptr<const void> owner) { owners_.push_back(std::move(owner)); }

  Mark GetMark() const { return {block_index_, used_bytes_, owners_.size()}; }
  // Frees everything allocated since GetMark() returned `mark`.
  void Rewind(const Mark& mark) {
    block_index_ = mark.block_index;
    used_bytes_ = mark.used_bytes;
    owners_.resize(mark.owner_count);
  }

  bool Contains(const void* address) const;
  // The total size of the blocks, in bytes.
  size_t GetCapacity() const;

 private:
  void* AllocateBytes(size_t byte_count);

  std::pmr::memory_resource* memory_;
  std::vector<std::span<std::byte>> blocks_;
  size_t block_index_ = 0;
  size_t used_bytes_ = 0;
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace endoeval
