#include "base/file.h"

#include <algorithm>
#include <random>

#include "base/file_region.h"
#include "tests/support/temporary_directory.h"

namespace endoeval::testing {
namespace {

namespace fs = std::filesystem;

// The parameter is true for a region in memory, and false for one on disk.
class RegionReaderTest : public ::testing::TestWithParam<bool> {
 protected:
  FileRegion MakeRegion(const std::string& contents) const {
    return GetParam() ? MakeMemoryRegion("file", contents) : directory_.Write("file", contents);
  }

  TemporaryDirectory directory_;
};

INSTANTIATE_TEST_SUITE_P(Storage, RegionReaderTest, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "memory" : "disk"; });

TEST_P(RegionReaderTest, ReturnsAlignedViewsThatOutliveTheRegion) {
  std::string contents(size_t{1} << 20, '\0');
  std::ranges::generate(contents, std::mt19937(1));
  Arena arena;
  for (const size_t offset : {0, 3, 8, 4104}) {
    // The larger size is above the threshold for mapping.
    for (const size_t size : {0, 100, 600'000}) {
      const Bytes view =
          RegionReader::Open(MakeRegion(contents))->View(offset, size, arena).value();
      EXPECT_EQ(reinterpret_cast<uintptr_t>(view.data()) % alignof(double), 0);
      EXPECT_TRUE(AsText(view) == contents.substr(offset, size)) << offset << ", " << size;
    }
  }
}

TEST_P(RegionReaderTest, ReadsOnlyWithinTheRegion) {
  FileRegion region = MakeRegion("0123456789");
  region.offset = 2;
  region.size = 5;
  const RegionReader reader = RegionReader::Open(region).value();
  uint8_t buffer[3];
  ASSERT_OK(reader.Read(2, buffer));
  EXPECT_EQ(AsText(buffer), "456");
  EXPECT_TRUE(HasError(reader.Read(3, buffer), "expected at least 6 bytes, got 5"));
  EXPECT_TRUE(HasError(reader.Read(UINT64_MAX, buffer), "truncated file"));
  region.size = 9;
  EXPECT_TRUE(HasError(RegionReader::Open(region), "expected at least 11 bytes, got 10"));
}

TEST(WriteFileAtomically, PreservesOldContentsAndRemovesTemporaryFileOnError) {
  const TemporaryDirectory directory;
  const fs::path path = directory.Write("parent/file", "old").path;
  const auto write_and_fail = [](const fs::path& temporary_path) {
    RETURN_IF_ERROR(File::Create(temporary_path)->Write(0, AsBytes("new")));
    return MakeInputError("injected error");
  };
  EXPECT_EQ(WriteFileAtomically(path, write_and_fail), MakeInputError("injected error"));
  EXPECT_EQ(ReadSmallFile(path).value(), "old");
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(path.parent_path())), 1);
}

TEST(ReadSmallFile, PrefixesErrorWithPath) {
  const TemporaryDirectory directory;
  EXPECT_TRUE(HasError(ReadSmallFile(directory / "missing"), "/missing: cannot open: "));
}

}  // namespace
}  // namespace endoeval::testing
