// Non-owning views of one frame, in host or device memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

// Marks a function that both the CPU and the GPU run.
#ifdef __CUDACC__
#define ENDOEVAL_SHARED __host__ __device__ inline
#else
#define ENDOEVAL_SHARED inline
#endif

namespace endoeval {

struct Size {
  int width = 0;
  int height = 0;

  size_t pixel_count() const { return static_cast<size_t>(width) * height; }
  bool operator==(const Size&) const = default;
};

// The limits on a frame, which keep the index of every sample within an int.
inline constexpr uint64_t kMaxPixelCount = uint64_t{64} << 20;
inline constexpr uint64_t kMaxSideLength = 65535;

// Returns "WIDTHxHEIGHT".
std::string FormatSize(Size size);

struct Rectangle {
  int left = 0, top = 0;
  Size size;
};

// kCuda is the back end's GPU: the first visible one.
enum class Device { kHost, kCuda };

// The integer types precede the floating-point types.
enum class ElementType {
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kUint32,
  kInt32,
  kUint64,
  kInt64,
  kFloat16,
  kFloat32,
  kFloat64,
  kBfloat16,
};

size_t GetElementSize(ElementType element_type);
inline bool IsFloatingPoint(ElementType element_type) {
  return element_type >= ElementType::kFloat16;
}

// In elements, as in DLPack. Each may be zero or negative.
struct Strides {
  int64_t row = 0, column = 0, channel = 0;

  bool operator==(const Strides&) const = default;
};

// An array of height x width x channels elements, aligned to the element size and in native byte
// order.
struct TensorView {
  const void* data = nullptr;
  ElementType element_type = ElementType::kUint8;
  Size size;
  int channels = 1;                     // Grey, grey and alpha, RGB, or RGBA.
  std::optional<Strides> strides = {};  // By default row-major, with interleaved channels.
  Device device = Device::kHost;

  size_t bytes() const { return size.pixel_count() * channels * GetElementSize(element_type); }
  Strides GetStrides() const;
  bool IsContiguous() const;
};

// Returns a view of every `step`-th row and column of `tensor`, from the corner of `region` on and
// of its size. REQUIRES: those pixels are within `tensor`.
TensorView SliceTensor(const TensorView& tensor, const Rectangle& region, int step = 1);

// Identifies immutable pixels, so that a back end may cache its copy of them. The frames of one
// reference are evicted together. A `reference_id` of 0 disables caching.
struct CacheKey {
  uint64_t reference_id = 0;
  uint64_t frame_id = 0;
};

// Contiguous pixels in the type that a kernel reads. On a device, floats are 16-byte aligned.
template <class T>
struct ImageView {
  const T* data = nullptr;
  Size size;
  CacheKey key = {};
  Device device = Device::kHost;
};

}  // namespace endoeval
