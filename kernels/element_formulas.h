// The conversion of one tensor element, for both back ends.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "kernels/tensor_view.h"

namespace endoeval {

struct Float16 {
  uint16_t bits;
};

struct Bfloat16 {
  uint16_t bits;
};

// std::bit_cast, which device code cannot call.
template <class To, class From>
ENDOEVAL_SHARED To CopyBits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
ENDOEVAL_SHARED T DecodeElement(T element) {
  return element;
}

// Multiplying by 2^112 corrects the exponent's bias, for subnormal values too.
ENDOEVAL_SHARED float DecodeElement(Float16 element) {
  const uint32_t magnitude = (element.bits & 0x7FFFU) << 13;
  const auto finite_bits = CopyBits<uint32_t>(CopyBits<float>(magnitude) * 0x1p112F);
  const uint32_t bits = magnitude >= 0x0F800000 ? magnitude | 0x7F800000 : finite_bits;
  return CopyBits<float>(bits | (element.bits & 0x8000U) << 16);
}

ENDOEVAL_SHARED float DecodeElement(Bfloat16 element) {
  return CopyBits<float>(uint32_t{element.bits} << 16);
}

template <class T>
ENDOEVAL_SHARED float ScaleElement(T element, double scale) {
  return static_cast<float>(DecodeElement(element) * scale);
}

// Returns the 8-bit level of an image sample. Sets a bit of `is_ambiguous` if the sample is outside
// the range that its type implies.
template <class T>
ENDOEVAL_SHARED uint8_t QuantizeElement(T element, uint32_t& is_ambiguous) {
  const auto value = DecodeElement(element);
  if constexpr (std::is_same_v<T, uint16_t>) {
    return (value + 128) / 257;
  } else if constexpr (std::is_integral_v<T>) {
    is_ambiguous |= uint32_t{static_cast<uint64_t>(value) > 255};
    return static_cast<uint8_t>(value);
  } else {
    is_ambiguous |= uint32_t{!(value >= -0.5F)} | uint32_t{value > 2};
    const auto clamped = value > 0 ? (value < 1 ? value : 1) : 0;
    if constexpr (std::is_same_v<T, double>) {
      return static_cast<int>(nearbyint(255 * clamped));
    } else {
      // Adding 2^23 rounds the exact product to an integer, which is then in the low bits.
      return static_cast<uint8_t>(CopyBits<uint32_t>(fmaf(clamped, 255, 0x1p23F)));
    }
  }
}

// Returns visit(data), where `data` is tensor.data as a pointer to its element type.
template <class Visit>
auto VisitElements(const TensorView& tensor, Visit visit) {
  switch (tensor.element_type) {
    case ElementType::kUint8:
      return visit(static_cast<const uint8_t*>(tensor.data));
    case ElementType::kInt8:
      return visit(static_cast<const int8_t*>(tensor.data));
    case ElementType::kUint16:
      return visit(static_cast<const uint16_t*>(tensor.data));
    case ElementType::kInt16:
      return visit(static_cast<const int16_t*>(tensor.data));
    case ElementType::kUint32:
      return visit(static_cast<const uint32_t*>(tensor.data));
    case ElementType::kInt32:
      return visit(static_cast<const int32_t*>(tensor.data));
    case ElementType::kUint64:
      return visit(static_cast<const uint64_t*>(tensor.data));
    case ElementType::kInt64:
      return visit(static_cast<const int64_t*>(tensor.data));
    case ElementType::kFloat16:
      return visit(static_cast<const Float16*>(tensor.data));
    case ElementType::kBfloat16:
      return visit(static_cast<const Bfloat16*>(tensor.data));
    case ElementType::kFloat32:
      return visit(static_cast<const float*>(tensor.data));
    default:
      return visit(static_cast<const double*>(tensor.data));
  }
}

}  // namespace endoeval
