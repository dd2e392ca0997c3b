// The options that metrics read, and how messages name them.
#pragma once

#include <memory>
#include <string>

#include "base/status.h"
#include "endoeval/v1/result.pb.h"
#include "kernels/depth.h"
#include "kernels/lpips_network.h"
#include "kernels/views.h"

namespace endoeval {

// Formats an option as a front end's users write it. `name` is a field of v1::Settings,
// v1::PredictionOptions or ReferenceImage. `value` may be empty.
using OptionFormatter = std::string (*)(const std::string& name, const std::string& value);

// The OptionFormatter of the C++ API: "name" or "name=value".
std::string FormatOptionAsField(const std::string& name, const std::string& value);

struct ScoringOptions {
  v1::Settings settings;
  v1::PredictionOptions prediction;
  OptionFormatter option_formatter = FormatOptionAsField;
  // The weights that the settings name. Only scoring needs them; aggregation does not.
  std::shared_ptr<const LpipsNetwork> lpips_network = nullptr;

  // Sets lpips_network, and the settings that identify it.
  void SetLpipsNetwork(std::shared_ptr<const LpipsNetwork> network);

  std::string FormatOption(const std::string& name, const std::string& value = "") const {
    return option_formatter(name, value);
  }

  DepthOptions GetDepthOptions() const;
  SsimOptions GetSsimOptions() const;

  // Parses settings.crop(), "LEFT,TOP,WIDTH,HEIGHT". Returns nullopt if it is not set.
  absl::StatusOr<std::optional<Rectangle>> ParseCrop() const;
  // Parses prediction.image_size(), "WIDTHxHEIGHT". Returns nullopt if it is empty.
  absl::StatusOr<std::optional<Size>> ParseImageSize() const;
};

}  // namespace endoeval
