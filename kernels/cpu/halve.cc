#include "kernels/cpu/halve.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/halve.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace endoeval::cpu::HWY_NAMESPACE {
namespace {

// A plain loop, which the compiler vectorises. At an edge, `before` or `after` is null.
void FilterSamples(const uint8_t* before, const uint8_t* a, const uint8_t* b, const uint8_t* after,
                   size_t count, uint8_t* HWY_RESTRICT output) {
  if (before != nullptr && after != nullptr) {
    for (size_t i = 0; i < count; ++i)
      output[i] = ComputeHalvedSample(a[i] + b[i], before[i] + after[i], 2);
    return;
  }
  const uint8_t* outer = before != nullptr ? before : after;
  for (size_t i = 0; i < count; ++i)
    output[i] = ComputeHalvedSample(a[i] + b[i], outer != nullptr ? outer[i] : 0, outer != nullptr);
}

// Filters at every pixel, which vectorises, although only the even pixels are used.
void FilterRow(const uint8_t* input, size_t size, uint8_t* output) {
  FilterSamples(nullptr, input, input + 3, size > 6 ? input + 6 : nullptr, 3, output);
  if (size == 6) return;
  FilterSamples(input, input + 3, input + 6, input + 9, size - 9, output + 3);
  FilterSamples(input + size - 9, input + size - 6, input + size - 3, nullptr, 3,
                output + size - 6);
}

}  // namespace

ImageView<uint8_t> HalveImage(const ImageView<uint8_t>& image, Arena& arena) {
  const Size half_size{image.size.width / 2, image.size.height / 2};
  auto* output = arena.AllocateArray<uint8_t>(3 * half_size.pixel_count() + 1);
  const Arena::Scope scope(arena);
  const size_t row_size = size_t{3} * image.size.width;
  auto* row_buffer = arena.AllocateArray<uint8_t>(5 * row_size);
  std::memset(row_buffer, 0, 5 * row_size);
  uint8_t* blended_row = row_buffer + 4 * row_size;
  const auto get_row = [&](int y) HWY_ATTR {
    return y < 0 || y >= image.size.height ? nullptr : row_buffer + y % 4 * row_size;
  };
  uint8_t* pixel = output;
  for (int y = 0, next_y = 0; y < image.size.height; y += 2) {
    for (; next_y <= y + 2 && next_y < image.size.height; ++next_y)
      FilterRow(image.data + next_y * row_size, row_size, get_row(next_y));
    FilterSamples(get_row(y - 1), get_row(y), get_row(y + 1), get_row(y + 2), row_size,
                  blended_row);
    // A copy of four bytes is one instruction; the next pixel overwrites the fourth.
    for (size_t i = 0; i < row_size; i += 6, pixel += 3) std::memcpy(pixel, blended_row + i, 4);
  }
  return {output, half_size};
}

}  // namespace endoeval::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace endoeval::cpu {

ImageView<uint8_t> HalveImage(const ImageView<uint8_t>& image, Arena& arena) {
  return ENDOEVAL_DISPATCH(HalveImage)(image, arena);
}

}  // namespace endoeval::cpu
#endif
