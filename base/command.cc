#include "base/command.h"

#include <malloc.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/version.h"

namespace endoeval {
namespace {

// Returns the completions of the last token of `line`, one per line, for Bash's `complete -C`.
std::string ListCompletions(const CLI::App& program, const std::string& line) {
  const CLI::App* command = &program;
  const std::vector<std::string> tokens = CLI::detail::split(line + "\n", ' ');
  const std::string prefix = CLI::detail::trim_copy(tokens.back());
  std::vector<std::string> candidates;
  for (const CLI::App* subcommand : program.get_subcommands({})) {
    if (tokens.size() > 2 && tokens[1] == subcommand->get_name()) command = subcommand;
    if (tokens.size() == 2 && !subcommand->get_group().empty()) {
      candidates.push_back(subcommand->get_name());
    }
  }
  for (const CLI::Option* option : command->get_options()) {
    if (!prefix.starts_with('-')) break;
    for (const std::string& name : option->get_lnames()) candidates.push_back("--" + name);
  }
  std::string text;
  for (const std::string& candidate : candidates) {
    if (candidate.starts_with(prefix)) absl::StrAppend(&text, candidate, "\n");
  }
  return text;
}

}  // namespace

Option Option::SetRequired() { return Option(option_->required()); }
Option Option::SetChoices(const std::vector<std::string>& choices) {
  return Option(option_->check(CLI::IsMember(choices).description(""))
                    ->type_name(absl::StrJoin(choices, "|")));
}
Option Option::SetEnvironmentVariable(const std::string& variable) {
  return Option(option_->envname(variable));
}
Option Option::SetValueName(const std::string& name) { return Option(option_->type_name(name)); }
Option Option::SetGroup(const std::string& heading) { return Option(option_->group(heading)); }

Command Command::AddSubcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(1);
  CLI::App* subcommand = app_->add_subcommand(name, summary);
  subcommand->footer("");
  if (summary.empty()) subcommand->group("");  // Hides an internal command from the help.
  return {subcommand, selected_handler_};
}

Option Command::AddOption(const std::string& name, Target target, const std::string& help) {
  const auto add_option = [&]<class T>(T* value) {
    if constexpr (std::is_same_v<T, bool>) {
      return app_->add_flag(name, *value, help);
    } else if constexpr (std::is_same_v<T, std::optional<bool>>) {
      return app_->add_flag_function(name, [value](int64_t count) { *value = count > 0; }, help);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return app_->add_option(name, *value, help)->allow_extra_args(!name.starts_with('-'));
    } else if constexpr (std::is_same_v<T, std::optional<std::string>>) {
      return app_->add_option_function<std::string>(
          name, [value](const std::string& text) { *value = text; }, help);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return app_->add_option(name, *value, help)->default_str(*value);
    } else {
      return app_->add_option(name, *value, help);
    }
  };
  CLI::Option* option = std::visit(add_option, target);
  if (!name.starts_with('-')) option->type_name("");
  return Option(option);
}

void Command::SetExamples(const std::vector<std::string>& lines) {
  app_->footer("Examples:\n  " + absl::StrJoin(lines, "\n  "));
}

void Command::SetCallback(std::function<absl::Status()> handler) {
  app_->callback([selected_handler = selected_handler_, handler = std::move(handler)] {
    *selected_handler = handler;
  });
}

int RunProgram(const std::string& name, const std::string& summary,
               void (*declare_commands)(Command), int argc, char** argv) {
  // gRPC continually allocates and frees buffers of a few hundred kilobytes. With the default
  // thresholds, each would be mapped, faulted in and unmapped.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  absl::Status status;
  try {
    CLI::App program(summary, name);
    program.set_version_flag("--version", name + " " + GetVersion());
    program.get_formatter()->column_width(34);
    std::function<absl::Status()> selected_handler;
    declare_commands({&program, &selected_handler});
    // Bash passes the program name, the token to complete and the preceding token.
    if (const char* line = std::getenv("COMP_LINE"); line != nullptr && argc == 4) {
      return GetExitCode(PrintOutput(ListCompletions(program, line)));
    }
    try {
      program.parse(argc, argv);
      status = selected_handler();
    } catch (const CLI::Success& request) {
      return program.exit(request);
    } catch (const CLI::ParseError& error) {
      // For an unknown subcommand, CLI11 reports only that a subcommand is required.
      const bool is_unknown_command = argc > 1 && argv[1][0] != '-' &&
                                      program.get_require_subcommand_min() > 0 &&
                                      program.get_subcommands().empty();
      status = MakeInputError(
          is_unknown_command ? absl::StrCat("unknown command '", argv[1], "'") : error.what(),
          "\nRun with --help for usage.");
    }
  } catch (const std::exception& error) {
    status = MakeInternalError(error.what());
  }
  if (!status.ok()) PrintDiagnostic(absl::StrCat(name, ": ", status.message()));
  return GetExitCode(status);
}

absl::Status PrintOutput(absl::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return MakeInternalError("cannot write to standard output: ",
                           std::generic_category().message(errno));
}

void PrintDiagnostic(absl::string_view message) {
  std::fputs((SanitizeText(message, /*keep_lines=*/true) + "\n").c_str(), stderr);
}

}  // namespace endoeval
