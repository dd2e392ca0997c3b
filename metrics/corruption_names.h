// The corruptions and severities of DERS: Wang et al., arXiv:2409.16063.
#pragma once

#include <array>
#include <string_view>

namespace endoeval {

// Severities run from 1 to kSeverityCount. Severity 0 is the clean image.
inline constexpr int kSeverityCount = 5;

// The condition without corruption. The others are named CORRUPTION/SEVERITY.
inline constexpr char kCleanCondition[] = "clean";

// In the paper's order, which stored results follow.
inline constexpr auto kCorruptionNames = std::to_array<std::string_view>(
    {"brightness", "dark", "contrast", "defocus_blur", "motion_blur", "zoom_blur", "gaussian_blur",
     "smoke", "spatter", "gaussian_noise", "impulse_noise", "shot_noise", "iso_noise",
     "jpeg_compression", "pixelate", "color_quant"});

}  // namespace endoeval
