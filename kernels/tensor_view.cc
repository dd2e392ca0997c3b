#include "kernels/tensor_view.h"

#include "absl/strings/str_cat.h"

namespace endoeval {

std::string FormatSize(Size size) { return absl::StrCat(size.width, "x", size.height); }

size_t GetElementSize(ElementType element_type) {
  constexpr size_t kSizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2};
  return kSizes[static_cast<int>(element_type)];
}

Strides TensorView::GetStrides() const {
  return strides.value_or(Strides{int64_t{size.width} * channels, channels, 1});
}

bool TensorView::IsContiguous() const {
  return !strides || ((size.height == 1 || strides->row == int64_t{size.width} * channels) &&
                      (size.width == 1 || strides->column == channels) &&
                      (channels == 1 || strides->channel == 1));
}

TensorView SliceTensor(const TensorView& tensor, const Rectangle& region, int step) {
  const Strides strides = tensor.GetStrides();
  const int64_t offset = region.top * strides.row + region.left * strides.column;
  TensorView slice = tensor;
  slice.data = static_cast<const std::byte*>(tensor.data) +
               offset * static_cast<int64_t>(GetElementSize(tensor.element_type));
  slice.size = region.size;
  slice.strides = {strides.row * step, strides.column * step, strides.channel};
  return slice;
}

}  // namespace endoeval
