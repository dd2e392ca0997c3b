// Chooses among the instruction sets that Highway compiles. Highway's own dispatch needs libhwy.so,
// whose initialisers delay every program's start by 10 ms.
#pragma once

#include <span>
#include <string_view>

namespace endoeval::cpu {

struct SimdTarget {
  std::string_view name;
  bool is_supported;  // By this processor and operating system.
};

// The compiled targets, fastest first.
std::span<const SimdTarget> ListSimdTargets();

// Returns an index into ListSimdTargets(): by default, that of the first supported target.
size_t GetSimdTargetIndex();
// For tests and benchmarks. REQUIRES: the target is supported, and no kernel is running.
void SetSimdTargetIndex(size_t index);
void ResetSimdTarget();

}  // namespace endoeval::cpu

// The version of `function` for the current target.
#ifdef __x86_64__
#define ENDOEVAL_DISPATCH(function)                \
  (GetSimdTargetIndex() == 0   ? &N_AVX3::function \
   : GetSimdTargetIndex() == 1 ? &N_AVX2::function \
                               : &N_SSSE3::function)
#else
#define ENDOEVAL_DISPATCH(function) HWY_STATIC_DISPATCH(function)
#endif
