#include "tools/flag_parser.h"

#include <CLI/CLI.hpp>

#include "absl/strings/str_join.h"

namespace endoeval {

FlagParser::FlagParser() : app_(std::make_unique<CLI::App>()) {}
FlagParser::~FlagParser() = default;

bool FlagParser::HasFlag(const std::string& flag) const {
  const CLI::Option* option = app_->get_option_no_throw(flag);
  return option != nullptr && option->get_items_expected_max() > 0;
}

absl::Status FlagParser::SetFlag(const std::string& flag, const std::vector<std::string>& values) {
  CLI::Option& option = *app_->get_option(flag);
  try {
    option.clear();
    if (option.get_items_expected_max() > 1) {
      option.add_result(values);
    } else {
      option.add_result(absl::StrJoin(values, ","));
    }
    option.run_callback();
  } catch (const CLI::Error& error) {
    return MakeInputError(error.what());
  }
  return absl::OkStatus();
}

}  // namespace endoeval
