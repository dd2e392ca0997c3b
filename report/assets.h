// The HTML templates, style sheet and script in report/assets, compiled into the programs.
#pragma once

#include <string_view>

namespace endoeval {

// Returns the contents of report/assets/`name`, or an empty view if there is no such file.
std::string_view GetWebAsset(std::string_view name);

}  // namespace endoeval
