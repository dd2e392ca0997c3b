#include "base/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <functional>
#include <new>

namespace endoeval {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kHugePageSize = size_t{2} << 20;
constexpr size_t kMinBlockSize = 4 * kHugePageSize;

size_t RoundUp(size_t value, size_t step) { return (value + step - 1) / step * step; }

class HugePageMemory final : public std::pmr::memory_resource {
  void* do_allocate(size_t byte_count, size_t /*alignment*/) override {
    void* block =
        mmap(nullptr, byte_count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    madvise(block, byte_count, MADV_HUGEPAGE);
    return block;
  }
  void do_deallocate(void* block, size_t byte_count, size_t /*alignment*/) override {
    munmap(block, byte_count);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

Arena::Arena() {
  static auto* const huge_page_memory = new HugePageMemory;
  memory_ = huge_page_memory;
}

Arena::~Arena() {
  for (const auto block : blocks_) memory_->deallocate(block.data(), block.size(), kAlignment);
}

void* Arena::AllocateBytes(size_t byte_count) {
  byte_count = RoundUp(byte_count, kAlignment);
  if (used_bytes_ > 0 && used_bytes_ + byte_count > blocks_[block_index_].size()) {
    ++block_index_;
    used_bytes_ = 0;
  }
  if (block_index_ == blocks_.size() || blocks_[block_index_].size() < byte_count) {
    const size_t size = std::max(kMinBlockSize, RoundUp(byte_count, kHugePageSize));
    const std::span block(static_cast<std::byte*>(memory_->allocate(size, kAlignment)), size);
    if (block_index_ == blocks_.size()) {
      blocks_.push_back(block);
    } else {
      memory_->deallocate(blocks_[block_index_].data(), blocks_[block_index_].size(), kAlignment);
      blocks_[block_index_] = block;
    }
  }
  std::byte* start = blocks_[block_index_].data() + used_bytes_;
  used_bytes_ += byte_count;
  return start;
}

size_t Arena::GetCapacity() const {
  size_t capacity = 0;
  for (const auto block : blocks_) capacity += block.size();
  return capacity;
}

bool Arena::Contains(const void* address) const {
  const std::less<> is_less;
  return std::ranges::any_of(blocks_, [&](std::span<std::byte> block) {
    return !is_less(address, block.data()) && is_less(address, block.data() + block.size());
  });
}

}  // namespace endoeval
