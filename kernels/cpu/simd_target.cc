#include "kernels/cpu/simd_target.h"

#include <algorithm>

namespace endoeval::cpu {
namespace {

size_t FindFastestTarget() {
  const std::span<const SimdTarget> targets = ListSimdTargets();
  return std::ranges::find_if(targets, &SimdTarget::is_supported) - targets.begin();
}

size_t& GetCurrentIndex() {
  static size_t index = FindFastestTarget();
  return index;
}

}  // namespace

std::span<const SimdTarget> ListSimdTargets() {
#ifdef __x86_64__
  static const SimdTarget targets[] = {{"AVX512", __builtin_cpu_supports("x86-64-v4") != 0},
                                       {"AVX2", __builtin_cpu_supports("x86-64-v3") != 0},
                                       {"SSSE3", true}};
#else
  static const SimdTarget targets[] = {{"baseline", true}};
#endif
  return targets;
}

size_t GetSimdTargetIndex() { return GetCurrentIndex(); }

void SetSimdTargetIndex(size_t index) { GetCurrentIndex() = index; }

void ResetSimdTarget() { GetCurrentIndex() = FindFastestTarget(); }

}  // namespace endoeval::cpu
