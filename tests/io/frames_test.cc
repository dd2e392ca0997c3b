#include <cmath>
#include <random>

#include "base/parallel.h"
#include "io/frame_file.h"
#include "tests/support/backend_test.h"
#include "tests/support/file_bytes.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

using ::testing::ElementsAre;
using testing::HasError;
using testing::MakePng;
using testing::MakeZip;
using testing::ToRawBytes;

std::string MakeNpyFile(const std::string& dtype, const std::string& shape, const std::string& data,
                        bool is_fortran_order = false) {
  return testing::MakeNpy(absl::StrCat("{'descr': '", dtype,
                                       "', 'fortran_order': ", is_fortran_order ? "True" : "False",
                                       ", 'shape': ", shape, ", }"),
                          data);
}

class FrameFileTest : public testing::BackendTest {
 protected:
  static FrameFileOr OpenBytes(const std::string& bytes, const DecodeOptions& options = {}) {
    return OpenFrameFile(MakeMemoryRegion("file", bytes), options);
  }

  absl::StatusOr<TensorView> ReadFirstFrame(const std::string& bytes,
                                            const DecodeOptions& options = {}) {
    ASSIGN_OR_RETURN(const auto file, OpenBytes(bytes, options));
    return file->Read(0, arena_);
  }

  absl::StatusOr<std::vector<float>> ReadDepth(const std::string& bytes, double scale = 1) {
    ASSIGN_OR_RETURN(const TensorView array, ReadFirstFrame(bytes));
    ASSIGN_OR_RETURN(const ImageView<float> depth, ConvertToDepth(array, scale, arena_));
    return std::vector(depth.data, depth.data + depth.size.pixel_count());
  }

  absl::StatusOr<std::vector<uint8_t>> ReadImage(const std::string& bytes) {
    ASSIGN_OR_RETURN(const TensorView array, ReadFirstFrame(bytes, {Content::kImage}));
    ASSIGN_OR_RETURN(const ImageView<uint8_t> image, ConvertToImage(array, arena_));
    return std::vector(image.data, image.data + 3 * image.size.pixel_count());
  }

  Arena arena_;
};

INSTANTIATE_TEST_SUITE_P(SimdTargets, FrameFileTest,
                         ::testing::ValuesIn(testing::ListSimdTargets()),
                         testing::GetParameterName);

TEST_P(FrameFileTest, DecodesPngWithMixedFilterTypes) {
  std::mt19937 generator(3);
  for (const auto& [colour_type, channel_count] : {std::pair{0, 1}, {4, 2}, {2, 3}, {6, 4}}) {
    for (const int bit_depth : {8, 16}) {
      for (const Size size : {Size{1, 1}, {1, 70}, {5, 17}, {64, 64}, {97, 131}, {300, 65}}) {
        std::vector<uint8_t> samples(size.pixel_count() * channel_count * bit_depth / 8);
        // A small level_count produces ties in the Paeth predictor.
        const unsigned level_count = size.width % 2 == 0 ? 256 : 5;
        for (uint8_t& sample : samples) sample = 253 + generator() % level_count;
        const auto select_filter = [&](int /*row*/) {
          return static_cast<int>(std::min<unsigned>(4, generator() % 7));
        };
        const TensorView array =
            ReadFirstFrame(MakePng({size.width, size.height, colour_type, bit_depth, select_filter,
                                    1 + generator() % 3000},
                                   samples))
                .value();
        for (size_t i = 0; bit_depth == 16 && i < samples.size(); i += 2)
          std::swap(samples[i], samples[i + 1]);
        const auto* actual = static_cast<const uint8_t*>(array.data);
        ASSERT_TRUE(std::equal(samples.begin(), samples.end(), actual, actual + array.bytes()))
            << FormatSize(size) << ", type " << colour_type << ", " << bit_depth << " bits";
      }
    }
  }
}

TEST_P(FrameFileTest, RejectsPngWithTruncationOrBitFlipAtAnyOffset) {
  const std::string png = MakePng({4, 3}, std::vector<uint8_t>(36, 7));
  for (size_t i = 0; i + 12 < png.size(); ++i) {
    std::string flipped = png;
    flipped[i] ^= 4;
    EXPECT_TRUE(HasError(ReadFirstFrame(flipped), "")) << i;
    EXPECT_TRUE(HasError(OpenBytes(png.substr(0, i)), "")) << i;
  }
  EXPECT_TRUE(HasError(ReadFirstFrame(MakePng({4, 3, 2, 8, [](int /*row*/) { return 5; }},
                                              std::vector<uint8_t>(36))),
                       "unknown filter"));
  EXPECT_EQ(ReadImage(png + "trailing bytes").value(), std::vector<uint8_t>(36, 7));
}

TEST_P(FrameFileTest, DecodesNpyDtypesByteOrdersAndLayouts) {
  const auto expected = ElementsAre(1, 2, 3, 4, 5, 6);
  EXPECT_THAT(
      ReadDepth(MakeNpyFile("<f8", "(2, 3)", ToRawBytes<double>({1, 2, 3, 4, 5, 6}))).value(),
      expected);
  EXPECT_THAT(
      ReadDepth(MakeNpyFile("<i8", "(1, 2, 3, 1)", ToRawBytes<int64_t>({2, 4, 6, 8, 10, 12})), 0.5)
          .value(),
      expected);
  EXPECT_THAT(ReadDepth(MakeNpyFile(">u2", "(2, 3)",
                                    ToRawBytes<uint16_t>({256, 1024, 512, 1280, 768, 1536}), true))
                  .value(),
              expected);
  EXPECT_THAT(ReadDepth(MakeNpyFile("<f2", "(1, 5)",
                                    ToRawBytes<uint16_t>({0x3C00, 0xC100, 0x0001, 0x7C00, 0x7E00})))
                  .value(),
              ElementsAre(1, -2.5, 0x1p-24, INFINITY, ::testing::IsNan()));
}

TEST_P(FrameFileTest, ConvertsImagesToEightBitRgb) {
  EXPECT_THAT(ReadImage(MakeNpyFile("<f4", "(1, 2)", ToRawBytes<float>({0.5F, 1.7F}))).value(),
              ElementsAre(128, 128, 128, 255, 255, 255));
  EXPECT_THAT(ReadImage(MakeNpyFile("<u2", "(1, 2)", ToRawBytes<uint16_t>({128, 129}))).value(),
              ElementsAre(0, 0, 0, 1, 1, 1));
  EXPECT_THAT(ReadImage(MakeNpyFile("|u1", "(3, 2, 2)",
                                    ToRawBytes<uint8_t>({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})))
                  .value(),
              ElementsAre(1, 5, 9, 2, 6, 10, 3, 7, 11, 4, 8, 12));
  EXPECT_TRUE(HasError(ReadImage(MakeNpyFile("<f4", "(1, 2)", ToRawBytes<float>({0, 255}))),
                       "ambiguous value range"));
  EXPECT_TRUE(HasError(ReadImage(MakeNpyFile("<i4", "(1, 2)", ToRawBytes<int32_t>({0, -1}))),
                       "ambiguous value range"));
}

TEST_P(FrameFileTest, RejectsInvalidDepthFilesWithCause) {
  EXPECT_TRUE(HasError(ReadDepth(MakePng({1, 1}, {1, 2, 3})), "colour picture"));
  EXPECT_TRUE(HasError(ReadDepth(MakeNpyFile("|O", "()", "")), "pickled"));
  EXPECT_TRUE(HasError(ReadDepth(MakeNpyFile("<c8", "(1, 1)", "12345678")), "'<c8'"));
  EXPECT_TRUE(HasError(ReadDepth(MakeNpyFile("<f4", "(2,)", "12345678")), "shape (2,)"));
  EXPECT_TRUE(HasError(ReadDepth(MakeNpyFile("<f4", "(0, 5)", "")), "no pixel"));
  EXPECT_TRUE(HasError(ReadDepth(MakeNpyFile("<f4", "(4294967296, 4294967296)", "1234")),
                       "truncated file"));
  EXPECT_TRUE(HasError(ReadDepth(MakeNpyFile("<f4", "(1, 1)", "12345678")), "4 trailing bytes"));
  EXPECT_TRUE(HasError(ReadDepth(""), "is empty"));
}

TEST_P(FrameFileTest, SelectsNpzArrayByKeyAndVerifiesChecksum) {
  const auto make_array = [](float value) {
    return MakeNpyFile("<f4", "(1, 1)", ToRawBytes<float>({value}));
  };
  const std::string archive =
      MakeZip({{"gt.npy", make_array(1)}, {"pred.npy", make_array(2)}}, false);
  EXPECT_THAT(ReadDepth(archive).value(), ElementsAre(2));
  EXPECT_EQ(*static_cast<const float*>(
                ReadFirstFrame(archive, {Content::kDepth, false, true}).value().data),
            1);
  EXPECT_TRUE(
      HasError(ReadDepth(MakeZip({{"a.npy", make_array(1)}, {"b.npy", make_array(2)}}, true)),
               "several arrays (a, b)"));
  std::string corrupt_archive = MakeZip({{"a.npy", make_array(1)}}, false);
  corrupt_archive[corrupt_archive.find("PK\x01\x02") - 1] ^= 1;
  EXPECT_TRUE(HasError(ReadDepth(corrupt_archive), "checksum"));
}

TEST_P(FrameFileTest, ReadsCompressedStackConcurrentlyAndThenSequentially) {
  std::vector<int32_t> values(size_t{200} * 5 * 6);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int32_t>(i / 30);
  const auto stack =
      OpenBytes(
          MakeZip({{"data.npy", MakeNpyFile("<i4", "(200, 5, 6)", ToRawBytes(values))}}, true),
          {Content::kDepth, true})
          .value();
  std::vector<Arena> arenas(5);
  const auto read_last_value = [&](size_t frame, int thread_index) {
    return static_cast<const int32_t*>(
        stack->Read(static_cast<int>(frame), arenas[thread_index]).value().data)[29];
  };
  ASSERT_OK(ParallelFor(200, 5, [&](size_t frame, int thread_index) {
    EXPECT_EQ(read_last_value(frame, thread_index), frame);
    return absl::OkStatus();
  }));
  EXPECT_EQ(read_last_value(17, 0), 17);
  EXPECT_EQ(read_last_value(150, 0), 150);
}

TEST_P(FrameFileTest, DecodesPfmBottomUpAndIgnoresScaleMagnitude) {
  EXPECT_THAT(ReadDepth("Pf \r\n1 2 \r\n-0.25 \r\n" + ToRawBytes<float>({3, 4})).value(),
              ElementsAre(4, 3));
  EXPECT_TRUE(HasError(ReadDepth("Pf\n1 2\n-1\n" + ToRawBytes<float>({3})), "truncated file"));
}

}  // namespace
}  // namespace endoeval
