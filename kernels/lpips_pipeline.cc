#include "kernels/lpips_pipeline.h"

#include <algorithm>

namespace endoeval {
namespace {

// A sliding window of rows [first_row, end_row). Rows outside the image are the next layer's
// padding.
struct RowWindow {
  Size size;
  size_t row_size;
  int step_row_count;
  int first_row = 0, end_row = 0;
  std::array<float*, 2> buffers = {};

  FeatureRows GetRows(int begin, int end) const {
    const size_t offset = (begin - first_row) * row_size;
    return {{buffers[0] + offset, buffers[1] + offset}, {size.width, end - begin}};
  }
};

// Window 0 holds the input, and window i + 1 the output of layer i.
class Pipeline {
 public:
  Pipeline(const LpipsArchitecture& architecture, Size size, LpipsOperations& operations)
      : layers_(architecture.layers), operations_(operations) {
    windows_.push_back({size, size_t{3} * size.width, 4});
    for (int i = 0; i < std::ssize(layers_); ++i) {
      size = {layers_[i].ComputeOutputLength(size.width),
              layers_[i].ComputeOutputLength(size.height)};
      windows_.push_back({size, static_cast<size_t>(layers_[i].channel_count) * size.width,
                          std::min(size.height, operations.GetStepRowCount(i, size.width))});
    }
    // The input is produced in the steps in which the first layer consumes it.
    windows_[0].step_row_count = windows_[1].step_row_count * layers_[0].stride;
    for (size_t i = 0; i < windows_.size(); ++i) {
      RowWindow& window = windows_[i];
      int capacity = window.step_row_count;
      if (i < layers_.size()) {
        capacity +=
            (windows_[i + 1].step_row_count - 1) * layers_[i].stride + layers_[i].kernel_size - 1;
        window.first_row = window.end_row = -layers_[i].padding;
      }
      for (float*& buffer : window.buffers)
        buffer = operations.AllocateFloats(capacity * window.row_size);
    }
  }

  void RunLayers() {
    // A layer's last rows are compared even if the pooling after it drops them.
    for (size_t i = windows_.size() - 1; i > 0; --i) {
      for (const RowWindow& window = windows_[i]; window.end_row < window.size.height;)
        RequestRows(i, window.end_row, window.end_row + 1);
    }
  }

 private:
  // REQUIRES: `begin` does not decrease between calls, and is at most the window's end_row.
  FeatureRows RequestRows(size_t index, int begin, int end) {  // NOLINT(misc-no-recursion)
    RowWindow& window = windows_[index];
    if (window.end_row < end) DiscardRows(window, begin);
    while (window.end_row < end) {
      const int row = window.end_row, height = window.size.height;
      const bool is_padding = row < 0 || row >= height;
      window.end_row = is_padding ? row + 1 : std::min(height, row + window.step_row_count);
      const FeatureRows output = window.GetRows(row, window.end_row);
      if (is_padding) {
        for (float* image : output.images) operations_.FillZeros(image, window.row_size);
      } else if (index == 0) {
        operations_.NormalizeRows(row, output);
      } else {
        const int layer_index = static_cast<int>(index) - 1;
        const LpipsLayer& layer = layers_[layer_index];
        const int first_input_row = row * layer.stride - layer.padding;
        const int input_row_count = (output.size.height - 1) * layer.stride + layer.kernel_size;
        operations_.RunLayer(
            layer_index, RequestRows(index - 1, first_input_row, first_input_row + input_row_count),
            output);
        if (layer.stage >= 0)
          operations_.AddDistances(layer_index, output,
                                   1 / static_cast<double>(window.size.pixel_count()));
      }
    }
    return window.GetRows(begin, end);
  }

  // Moves the rows from `begin` on to the front, in pieces that do not overlap.
  void DiscardRows(RowWindow& window, int begin) {
    const size_t shift = (begin - window.first_row) * window.row_size;
    const size_t count = (window.end_row - begin) * window.row_size;
    for (size_t offset = 0; shift > 0 && offset < count; offset += shift) {
      for (float* buffer : window.buffers)
        operations_.CopyFloats(buffer + shift + offset, std::min(shift, count - offset),
                               buffer + offset);
    }
    window.first_row = begin;
  }

  const std::vector<LpipsLayer>& layers_;
  LpipsOperations& operations_;
  std::vector<RowWindow> windows_;
};

}  // namespace

void RunLpipsPipeline(const LpipsArchitecture& architecture, Size size,
                      LpipsOperations& operations) {
  Pipeline(architecture, size, operations).RunLayers();
}

}  // namespace endoeval
