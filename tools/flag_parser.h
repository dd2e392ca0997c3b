// Sets command-line flags by name, so that a configuration file shares their types and choices.
#pragma once

#include "base/command.h"

namespace endoeval {

// Not thread-safe.
class FlagParser {
 public:
  FlagParser();
  ~FlagParser();

  // The command on which the flags must be declared.
  Command command() { return {app_.get(), nullptr}; }

  // True if `flag`, such as "--closes", is declared and takes a value.
  bool HasFlag(const std::string& flag) const;

  // Repeats a repeatable flag for each of `values`, and otherwise joins them with commas.
  // REQUIRES: HasFlag(flag).
  absl::Status SetFlag(const std::string& flag, const std::vector<std::string>& values);

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace endoeval
