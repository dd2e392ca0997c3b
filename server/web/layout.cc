#include "server/web/layout.h"

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/version.h"
#include "report/score_tables.h"

namespace endoeval {

Breadcrumbs MakeBreadcrumbs(const v1::Benchmark& benchmark) {
  return {benchmark.challenge(), benchmark.name()};
}

std::string RenderServedPage(const std::string& title, const Breadcrumbs& breadcrumbs,
                             const std::string& content) {
  TemplateContext fields{{"title", title},
                         {"challenge", breadcrumbs.challenge},
                         {"breadcrumb", breadcrumbs.benchmark},
                         {"content", content},
                         {"version", GetVersion()}};
  return fields.SetFlag("served", true).Render("page.html");
}

std::string RenderErrorPage(const std::string& title, const std::string& message) {
  return RenderServedPage(title, {}, absl::StrCat("<p>", EscapeMarkup(message), "</p>"));
}

std::string DescribeState(const v1::Benchmark& benchmark) {
  if (!benchmark.revealed()) return FormatPhase(benchmark, absl::Now());
  return benchmark.open_after_reveal() ? "final standings, open to late entries"
                                       : "final standings";
}

std::vector<std::string> DescribeLimits(const v1::Benchmark& benchmark) {
  std::vector<std::string> limits;
  const int daily_quota = benchmark.daily_quota(), total_quota = benchmark.total_quota();
  if (daily_quota > 0 && (total_quota == 0 || daily_quota < total_quota))
    limits.push_back(FormatCount(daily_quota, "submission") + " a day");
  if (total_quota > 0) limits.push_back(FormatCount(total_quota, "submission") + " in all");
  if (benchmark.feedback() == v1::FEEDBACK_NONE && !benchmark.revealed())
    limits.emplace_back("no scores until the reveal");
  if (benchmark.members_only()) limits.emplace_back("members only");
  return limits;
}

std::string FormatAsSentence(const absl::Status& status) {
  std::string sentence = absl::StrCat(status.message(), ".");
  sentence[0] = absl::ascii_toupper(sentence[0]);
  return sentence;
}

}  // namespace endoeval
