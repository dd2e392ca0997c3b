// The shared formulas for one float: scalar equivalents of their Highway operations.
#pragma once

#include "kernels/cuda/platform.cuh"
#include "kernels/depth_plan.h"

#define ENDOEVAL_FORMULA __device__ __forceinline__

namespace endoeval::cuda {

struct FloatTag {};
struct IntTag {};
template <class D>
using RebindToSigned = IntTag;

ENDOEVAL_FORMULA float Set(FloatTag /*d*/, float x) { return x; }
ENDOEVAL_FORMULA int Set(IntTag /*d*/, int x) { return x; }
ENDOEVAL_FORMULA float BitCast(FloatTag /*d*/, int x) { return __int_as_float(x); }
ENDOEVAL_FORMULA int BitCast(IntTag /*d*/, float x) { return __float_as_int(x); }
ENDOEVAL_FORMULA float ConvertTo(FloatTag /*d*/, int x) { return static_cast<float>(x); }
ENDOEVAL_FORMULA float Min(float a, float b) { return fminf(a, b); }
ENDOEVAL_FORMULA float Max(float a, float b) { return fmaxf(a, b); }
ENDOEVAL_FORMULA float Abs(float x) { return fabsf(x); }
ENDOEVAL_FORMULA float DivideApproximately(float a, float b) {
  return a * ApproximateReciprocal(b);
}
// One Newton step, without the range check and the branch of a full division: `b` and 1 / b must
// be normal numbers.
ENDOEVAL_FORMULA float Divide(float a, float b) {
  const float reciprocal = ApproximateReciprocal(b), estimate = a * reciprocal;
  return fmaf(fmaf(-estimate, b, a), reciprocal, estimate);
}
ENDOEVAL_FORMULA bool IsNaN(float x) { return x != x; }
ENDOEVAL_FORMULA float MulAdd(float a, float b, float c) { return fmaf(a, b, c); }
ENDOEVAL_FORMULA float NegMulAdd(float a, float b, float c) { return fmaf(-a, b, c); }
ENDOEVAL_FORMULA float IfThenElse(bool condition, float if_true, float if_false) {
  return condition ? if_true : if_false;
}
ENDOEVAL_FORMULA float IfThenElseZero(bool condition, float if_true) {
  return condition ? if_true : 0.0F;
}
template <int kBits>
ENDOEVAL_FORMULA int ShiftLeft(int x) {
  return x << kBits;
}
template <int kBits>
ENDOEVAL_FORMULA int ShiftRight(int x) {
  return x >> kBits;
}

#include "kernels/formulas-inl.h"

}  // namespace endoeval::cuda
