#include <random>

#include "absl/strings/escaping.h"
#include "base/cgroup.h"
#include "base/checksum.h"
#include "base/directory_walk.h"
#include "base/text.h"
#include "tests/support/temporary_directory.h"

namespace endoeval::testing {
namespace {

namespace fs = std::filesystem;

TEST(BlockChecksum, IsIndependentOfChunkingAndDetectsBitFlips) {
  std::mt19937 generator(15);
  constexpr uint64_t kBlockSize = BlockChecksum::kBlockSize;
  BlockChecksum streamed;
  for (const size_t size : {size_t{1}, size_t{200}, kBlockSize, 2 * kBlockSize + 7}) {
    std::vector<uint8_t> bytes(size);
    std::ranges::generate(bytes, std::ref(generator));
    for (Bytes remaining = bytes; !remaining.empty();) {
      const size_t chunk_size = std::min<size_t>(remaining.size(), generator() % 700'000);
      streamed.Add(remaining.first(chunk_size));
      remaining = remaining.subspan(chunk_size);
    }
    const uint64_t expected = streamed.Finish();
    const size_t head_size = std::min(size, kBlockSize);
    EXPECT_EQ(BlockChecksum::SumBlocks(Bytes(bytes).first(head_size), 0) +
                  BlockChecksum::SumBlocks(Bytes(bytes).subspan(head_size), 1),
              expected);
    bytes[generator() % size] ^= 4;
    EXPECT_NE(BlockChecksum::SumBlocks(bytes, 0), expected);
  }
}

TEST(Cgroup, ReturnsMinimumLimitOfAncestorsForV1AndV2) {
  const TemporaryDirectory root;
  EXPECT_EQ(ReadCgroupLimits(root / "absent").core_count, INFINITY);
  root.Write("v2/proc/self/cgroup", "0::/job/step\n");
  root.Write("v2/sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  root.Write("v2/sys/fs/cgroup/job/step/memory.max", "4096\n");
  root.Write("v2/sys/fs/cgroup/job/cpu.max", "150000 100000\n");
  root.Write("v2/sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(ReadCgroupLimits(root / "v2").core_count, 1.5);
  EXPECT_EQ(ReadCgroupLimits(root / "v2").memory_bytes, 4096);
  root.Write("v1/proc/self/cgroup", "4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n");
  root.Write("v1/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  root.Write("v1/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.Write("v1/sys/fs/cgroup/memory/docker/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(ReadCgroupLimits(root / "v1").core_count, 3);
  EXPECT_EQ(ReadCgroupLimits(root / "v1").memory_bytes, 8192);
}

TEST(WalkDirectory, ListsMutuallyLinkedDirectoriesAtMostTwice) {
  const TemporaryDirectory root;
  constexpr int kDirectoryCount = 20;
  for (int i = 0; i < kDirectoryCount; ++i) {
    root.Write(absl::StrCat("run", i, "/log"), "");
    for (int peer = 0; peer < kDirectoryCount; ++peer)
      fs::create_directory_symlink(absl::StrCat("../run", peer),
                                   root / absl::StrCat("run", i, "/peer", peer));
  }
  const std::vector<ListedFile> files = WalkDirectory(root / "").value();
  EXPECT_LE(files.size(), 2 * kDirectoryCount);
  for (int i = 0; i < kDirectoryCount; ++i)
    EXPECT_TRUE(std::ranges::contains(files, absl::StrCat("run", i, "/log"), &ListedFile::name));
}

TEST(WalkDirectory, ListsDirectoryUnderEachLink) {
  const TemporaryDirectory root;
  root.Write("clean/0.npy", "");
  fs::create_directory_symlink("..", root / "clean/parent");
  for (const char* name : {"a", "d", "e"}) fs::create_directory_symlink("clean", root / name);
  EXPECT_EQ(WalkDirectory(root / "").value().size(), 4);
}

TEST(SanitizeText, ReplacesBidirectionalControlsAndNoncharacters) {
  for (const char* escape_sequence :
       {"\\u202e", "\\u202a", "\\u2066", "\\u2069", "\\u2028", "\\uffff", "\\ufffe"}) {
    std::string character;
    ASSERT_TRUE(absl::CUnescape(escape_sequence, &character));
    EXPECT_EQ(SanitizeText(absl::StrCat("a", character, character, "b")), "a??b")
        << escape_sequence;
  }
  EXPECT_EQ(SanitizeText("é – אב ‧ 😀"), "é – אב ‧ 😀");
}

}  // namespace
}  // namespace endoeval::testing
