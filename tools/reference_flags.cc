#include "tools/reference_flags.h"

#include <cmath>

#include "absl/strings/str_split.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "io/lpips_weights.h"
#include "scoring/option_validation.h"

namespace endoeval {

void ReferenceFlags::Declare(Command command) {
  const auto add_setting = [&](const std::string& name, Command::Target target,
                               const std::string& help) {
    return command.AddOption(name, target, help)
        .SetGroup("Settings (they override the protocol's)");
  };
  add_setting("--min-depth", &min_depth, "Reference depth is valid above this").SetValueName("X");
  add_setting("--max-depth", &max_depth, "... and below this").SetValueName("X");
  add_setting("--clamp-min", &clamp_min, "Aligned predictions are clamped from this")
      .SetValueName("X");
  add_setting("--clamp-max", &clamp_max, "... to this").SetValueName("X");
  add_setting("--reference-scale", &reference_scale,
              "Converts the stored reference to the protocol's unit")
      .SetValueName("X");
  add_setting("--crop", &crop, "Depth and views: score this part of the reference, or none to undo")
      .SetValueName("LEFT,TOP,WIDTH,HEIGHT");
  add_setting("--align", &align, "How each depth frame is aligned")
      .SetChoices({"median", "none", "scale-shift"});
  add_setting("--average", &average, "The unit that has equal weight in the overall mean")
      .SetChoices({"sequences", "frames"});
  add_setting("--corruptions", &corruptions, "Robustness: the corruptions").SetValueName("A,B");
  add_setting("--downscale", &downscale, "Views: 2 halves the reference").SetChoices({"1", "2"});
  add_setting("--overlap", &overlap, "Views: iMED's overlap mask")
      .SetChoices({"geometric", "baseline", "none"});
  add_setting("--ssim", &ssim, "Views: the variant of SSIM").SetChoices({"3dgs", "imed", "wang"});
  add_setting("--lpips-weights", &lpips_weights,
              "Views: also score LPIPS with this network, or none to undo")
      .SetValueName("FILE");
  add_setting("--lpips-range", &lpips_range, "Views: the network's input is in [-1, 1] or [0, 1]")
      .SetChoices({"signed", "unit"});

  const auto add_source_option = [&](const std::string& name, Command::Target target,
                                     const std::string& help) {
    return command.AddOption(name, target, help).SetGroup("Reference");
  };
  add_source_option(
      "--masks", &masks,
      "Score only where these are set: a directory that mirrors the reference, or one file")
      .SetValueName("PATH");
  add_source_option("--exclude-masks", &exclude_masks, "Exclude the pixels where these are set")
      .SetValueName("PATH");
  add_source_option("--mask-threshold", &mask_threshold,
                    "A mask is set above this (default 0; for JPEG 127)")
      .SetValueName("X");
  add_source_option("--reference-glob", &glob, "Selects the frames in a mixed directory: 'Depth_*'")
      .SetValueName("GLOB");
  add_source_option("--labels", &labels_path,
                    "A table with a column `sequence` and one for each label")
      .SetValueName("FILE.csv");
  add_source_option("--select", &select,
                    "Only sequences with this label, or sequence=NAME; may be repeated")
      .SetValueName("LABEL=A,B");
  add_source_option("--reference-pose-convention", &pose_convention,
                    "As --pose-convention, for the reference")
      .SetChoices({"camera-to-world", "world-to-camera", "relative"});
  add_source_option("--reference-quaternion-order", &quaternion_order,
                    "As --quaternion-order, for the reference")
      .SetChoices({"xyzw", "wxyz"});
}

absl::StatusOr<ReferenceIndex> ReferenceFlags::MakeIndexForProtocol(
    const std::string& protocol) const {
  ASSIGN_OR_RETURN(const Protocol* found, FindProtocol(protocol));
  ReferenceIndex base;
  base.set_protocol(protocol);
  *base.mutable_settings() = found->settings;
  base.mutable_source()->set_glob(found->reference_glob);
  return ApplyToIndex(base);
}

absl::StatusOr<ReferenceIndex> ReferenceFlags::ApplyToIndex(const ReferenceIndex& base) const {
  v1::Settings overrides;
  if (min_depth) overrides.set_min_depth(*min_depth);
  if (max_depth) overrides.set_max_depth(*max_depth);
  if (clamp_min) overrides.set_clamp_min(*clamp_min);
  if (clamp_max) overrides.set_clamp_max(*clamp_max);
  if (reference_scale) overrides.set_reference_scale(*reference_scale);
  if (align) overrides.set_align(*align);
  if (average) overrides.set_average(*average);
  if (downscale) overrides.set_downscale(*downscale);
  if (overlap) overrides.set_overlap(*overlap);
  if (ssim) overrides.set_ssim(*ssim);
  if (crop) overrides.set_crop(SanitizeText(*crop));
  if (corruptions) {
    for (const absl::string_view name : absl::StrSplit(*corruptions, ','))
      overrides.add_corruptions(std::string(name));
  }
  if (lpips_range) overrides.set_lpips_range(*lpips_range);
  v1::Settings base_settings = base.settings();
  if (lpips_weights == "none") {
    base_settings.clear_lpips_network();
    base_settings.clear_lpips_sha256();
    base_settings.clear_lpips_range();
  } else if (lpips_weights) {
    ASSIGN_OR_RETURN(const auto network, ReadLpipsWeights(MakeFileRegion(*lpips_weights)));
    ScoringOptions options;
    options.SetLpipsNetwork(network);
    overrides.MergeFrom(options.settings);
  }
  ReferenceIndex index;
  index.set_protocol(base.protocol());
  ASSIGN_OR_RETURN(const Protocol* protocol, FindProtocol(base.protocol()));
  ASSIGN_OR_RETURN(*index.mutable_settings(),
                   ApplyOverrides(*protocol, base_settings, overrides, FormatOptionAsFlag));

  ReferenceSource& source = *index.mutable_source() = base.source();
  if (!path.empty()) source.set_path(path);
  if (masks) source.set_masks(*masks);
  if (exclude_masks) source.set_exclude_masks(*exclude_masks);
  if (mask_threshold && !std::isfinite(*mask_threshold))
    return MakeInputError("--mask-threshold must be a finite number");
  if (mask_threshold) source.set_mask_threshold(*mask_threshold);
  if (glob) source.set_glob(*glob);
  if (lpips_weights) source.set_lpips_weights_path(lpips_weights == "none" ? "" : *lpips_weights);
  if (labels_path) source.set_labels_path(*labels_path);
  if (reference_scale) source.set_has_explicit_scale(true);
  if (pose_convention) source.set_pose_convention(*pose_convention);
  if (quaternion_order) source.set_quaternion_order(*quaternion_order);
  if (!select.empty()) source.mutable_select()->Assign(select.begin(), select.end());
  return index;
}

void BackendFlag::Declare(Command command) {
  command.AddOption("--backend", &name, "The device that runs the kernels")
      .SetChoices({"auto", "cpu", "cuda"});
}

BackendChoice BackendFlag::choice() const {
  if (name == "auto") return BackendChoice::kAuto;
  return name == "cuda" ? BackendChoice::kCuda : BackendChoice::kCpu;
}

}  // namespace endoeval
