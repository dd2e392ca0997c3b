#include <sys/stat.h>

#include <cmath>

#include "base/address.h"
#include "base/appender.h"
#include "base/arena.h"
#include "base/parallel.h"
#include "base/statistics.h"
#include "base/text.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;

// The expected values are those of scipy.stats.wilcoxon and numpy.percentile.
TEST(Statistics, WilcoxonPValueMatchesSciPy) {
  EXPECT_DOUBLE_EQ(ComputeWilcoxonPValue(std::vector<double>{6, 8, 14, 16, 23, 24, 28, 29, 41, -48,
                                                             49, 56, 60, -67, 75}),
                   0.041259765625);
  EXPECT_DOUBLE_EQ(ComputeWilcoxonPValue(std::vector<double>{1, 2, 3, 4, 5, 6}), 0.03125);
  EXPECT_DOUBLE_EQ(ComputeWilcoxonPValue(std::vector<double>{1, 1, -1, 2, 2, 0, 3, -3, 4, 5}),
                   0.12109375);
  EXPECT_DOUBLE_EQ(ComputeWilcoxonPValue(std::vector<double>{0, 0}), 1);
  std::vector<double> differences(80);
  for (int i = 0; i < 80; ++i) differences[i] = (i * 7) % 23 - 9;
  EXPECT_NEAR(ComputeWilcoxonPValue(differences), 0.02132994234165916, 1e-12);
}

TEST(Statistics, HolmCorrectionIsMonotonic) {
  EXPECT_THAT(
      ApplyHolmCorrection(std::vector{0.04, 0.01, 0.03, 0.6}),
      ElementsAre(DoubleNear(0.09, 1e-15), DoubleNear(0.04, 1e-15), DoubleNear(0.09, 1e-15), 0.6));
}

TEST(Statistics, ConfidenceIntervalMatchesNumPyPercentiles) {
  const Range range = ComputeConfidenceInterval({5, 1, 9, 2, 40});
  EXPECT_DOUBLE_EQ(range.low, 1.1);
  EXPECT_DOUBLE_EQ(range.high, 36.9);
}

TEST(Statistics, BootstrapMatchesSciPyAndIsDeterministic) {
  std::vector<double> values(30);
  for (int i = 0; i < 30; ++i) values[i] = (i * i) % 17;
  const std::vector<double> weights(30, 1);
  const Range range = ComputeConfidenceInterval(Bootstrap(weights, 5).ResampleMeans(values));
  // The percentile interval of scipy.stats.bootstrap with 1e6 resamples. The error with 1000
  // resamples is about 0.1.
  EXPECT_NEAR(range.low, 6.033, 0.25);
  EXPECT_NEAR(range.high, 10.100, 0.25);
  EXPECT_EQ(Bootstrap(weights, 5).ResampleMeans(values),
            Bootstrap(weights, 5).ResampleMeans(values));
}

TEST(Arena, ReusesMemoryOfEndedScopesAndPreservesOuterAllocations) {
  Arena arena;
  int* outer_value = arena.AllocateArray<int>(1);
  *outer_value = 7;
  const auto allocate_in_scope = [&](size_t size) {
    const Arena::Scope scope(arena);
    return std::memset(arena.AllocateArray<char>(size), 1, size);
  };
  EXPECT_EQ(allocate_in_scope(100), allocate_in_scope(200));
  allocate_in_scope(size_t{9} << 20);
  EXPECT_TRUE(arena.Contains(allocate_in_scope(size_t{20} << 20)));
  EXPECT_EQ(*outer_value, 7);
}

TEST(ParallelFor, ReturnsErrorOfLowestItem) {
  const auto work = [](size_t item, int /*thread_index*/) {
    return item >= 40 ? MakeInputError(item) : absl::OkStatus();
  };
  EXPECT_EQ(ParallelFor(1000, 8, work), MakeInputError(40));
}

TEST(SanitizeText, ReplacesTerminalControlCharacters) {
  EXPECT_EQ(SanitizeText("é\033[2J\n\xFF\xC2\x9B"), "é?[2J???");
  EXPECT_EQ(SanitizeText("a\nb\r", /*keep_lines=*/true), "a\nb?");
}

TEST(SanitizeText, ReplacesEachByteOfInvalidUtf8) {
  // Overlong, a surrogate, above U+10FFFF, truncated, and continuation bytes without a lead byte.
  for (const absl::string_view invalid :
       {"\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82", "\x80\x80"}) {
    const std::string replacement(invalid.size(), '?');
    EXPECT_FALSE(IsUtf8(invalid));
    EXPECT_EQ(SanitizeText(invalid), replacement);
    EXPECT_EQ(SanitizeText(absl::StrCat("é", invalid, "é")), absl::StrCat("é", replacement, "é"));
  }
}

TEST(Address, DetectsLoopbackWithoutResolvingAndRejectsInvalidSyntax) {
  for (const char* text : {"127.0.0.1:1", "127.8.0.1:1", "[::1]:1", "LocalHost:1"})
    EXPECT_TRUE(Address::Parse(text)->IsLoopback()) << text;
  for (const char* text : {"0.0.0.0:1", "[::]:1", "127.0.0.1.example.org:1"})
    EXPECT_FALSE(Address::Parse(text)->IsLoopback()) << text;
  for (const char* text : {"host", ":1", "host:65536", "::1:1", "a b:1"})
    EXPECT_TRUE(testing::HasError(Address::Parse(text), "HOST:PORT")) << text;
}

TEST(Appender, ExcludesPreallocationFromFileSizeAndReleasesIt) {
  const testing::TemporaryDirectory directory;
  const std::string megabyte(size_t{1} << 20, 'x');
  auto appender = Appender::Create(directory / "pack").value();
  for (int i = 0; i < 6; ++i) ASSERT_OK(appender->Append(AsBytes(megabyte)));
  EXPECT_EQ(std::filesystem::file_size(directory / "pack"), 6 << 20);
  appender.reset();
  struct stat file_stat{};
  ASSERT_EQ(stat((directory / "pack").c_str(), &file_stat), 0);
  EXPECT_EQ(file_stat.st_size, 6 << 20);
  EXPECT_LT(file_stat.st_blocks * 512, 7 << 20);
}

}  // namespace
}  // namespace endoeval
