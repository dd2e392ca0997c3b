// Command-line declaration and output. Hides CLI11, whose header is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/status.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace endoeval {

// Non-owning handle to an option, valid until RunProgram() returns.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}
  Option SetRequired();
  Option SetChoices(const std::vector<std::string>& choices);
  Option SetEnvironmentVariable(const std::string& variable);
  // Sets the value's placeholder in the help text, such as "DIR".
  Option SetValueName(const std::string& name);
  Option SetGroup(const std::string& heading);

 private:
  CLI::Option* option_;
};

// Non-owning handle to a program or a subcommand, valid until RunProgram() returns.
class Command {
 public:
  // The variable that receives an option's value. A bool is a flag. An optional bool is a pair of
  // flags, "--private,!--public". A vector is a repeatable option.
  using Target =
      std::variant<bool*, std::optional<bool>*, std::string*, std::optional<std::string>*,
                   std::optional<double>*, int*, std::optional<int>*, std::vector<std::string>*>;

  Command(CLI::App* app, std::function<absl::Status()>* selected_handler)
      : app_(app), selected_handler_(selected_handler) {}

  // An empty `summary` hides the subcommand.
  Command AddSubcommand(const std::string& name, const std::string& summary);

  // `name` is "--flag", or "NAME" for a positional argument.
  Option AddOption(const std::string& name, Target target, const std::string& help);

  void SetExamples(const std::vector<std::string>& lines);

  // Allocates the Arguments that the targets of AddOption() point into, and registers
  // handler(arguments) to run if this command is selected.
  template <class Arguments>
  Arguments& SetHandler(absl::Status (*handler)(const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    SetCallback([handler, arguments] { return handler(*arguments); });
    return *arguments;
  }

 private:
  void SetCallback(std::function<absl::Status()> handler);

  CLI::App* app_;
  std::function<absl::Status()>* selected_handler_;
};

// Implements main(): calls `declare_commands`, parses `argv`, runs the selected handler, prints any
// error and returns the exit code.
int RunProgram(const std::string& name, const std::string& summary,
               void (*declare_commands)(Command), int argc, char** argv);

// Writes `text` to stdout and flushes it. Fails if the write fails.
absl::Status PrintOutput(absl::string_view text);

// Writes `message` and a line feed to stderr, with control characters replaced.
void PrintDiagnostic(absl::string_view message);

}  // namespace endoeval
