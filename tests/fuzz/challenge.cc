// Fuzzes the readers of a challenge's TOML file and of its Markdown.
#include "server/web/markdown.h"
#include "tests/fuzz/input.h"
#include "tools/challenge_file.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  const std::string text(AsText({data, size}));
  if (RenderMarkdown(text).contains("<script")) std::abort();
  const absl::StatusOr<ChallengeDefinition> definition = ParseChallenge(text, "challenge.toml");
  if (!CheckStatus(definition.status())) return 0;
  for (const PhaseDefinition& phase : definition->phases) {
    Rules rules;
    CheckStatus(phase.change(rules).status());
  }
  return 0;
}
