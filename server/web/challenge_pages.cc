#include "server/web/challenge_pages.h"

#include <map>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "report/challenge_tables.h"
#include "report/score_tables.h"
#include "server/web/layout.h"
#include "server/web/markdown.h"

namespace endoeval {
namespace {

// Lists each opening and closing time once, with the tasks that share it.
void AddDates(const v1::Challenge& challenge, TemplateContext& fields) {
  std::map<std::pair<int64_t, std::string>, std::vector<std::string>> tasks_by_event;
  for (const v1::Challenge::Task& task : challenge.tasks()) {
    for (const v1::Challenge::Phase& phase : task.phases()) {
      const v1::Benchmark& benchmark = phase.benchmark();
      const auto add_event = [&](int64_t seconds, const char* verb) {
        // An early reveal has overridden the dates that remain.
        if (!benchmark.revealed() || absl::FromUnixSeconds(seconds) <= absl::Now())
          tasks_by_event[{seconds, phase.name() + verb}].push_back(task.title());
      };
      if (benchmark.has_opens()) add_event(benchmark.opens().seconds(), " opens");
      if (benchmark.has_closes()) add_event(benchmark.closes().seconds(), " closes");
    }
  }
  for (const auto& [event, tasks] : tasks_by_event) {
    const absl::Time time = absl::FromUnixSeconds(event.first);
    fields.AppendItem(
        "dates",
        {{"time", FormatTimestamp(time)},
         {"event", event.second},
         {"scope", std::ssize(tasks) == challenge.tasks_size() ? "" : absl::StrJoin(tasks, ", ")},
         {"is_past", time <= absl::Now() ? "yes" : ""}});
  }
  fields.SetFlag("has_dates", !tasks_by_event.empty());
}

TemplateContext MakeTaskFields(const v1::Challenge::Task& task) {
  TemplateContext fields{{"title", task.title()}, {"description", task.description()}};
  for (const v1::Challenge::Phase& phase : task.phases()) {
    const v1::Benchmark& benchmark = phase.benchmark();
    std::vector<std::string> details = DescribeLimits(benchmark);
    details.insert(details.begin(), "ranked by " + DescribeRanking(benchmark));
    fields.AppendItem("phases", {{"phase", phase.name()},
                                 {"benchmark", benchmark.name()},
                                 {"state", DescribeState(benchmark)},
                                 {"details", absl::StrJoin(details, " · ")}});
  }
  return fields;
}

}  // namespace

TemplateContext MakeChallengeFields(const v1::Challenge& challenge) {
  TemplateContext fields{{"name", challenge.name()}, {"title", challenge.title()}};
  const bool can_register = challenge.registration() != v1::Challenge::CLOSED;
  fields.AppendItem("facts", {{"text", FormatCount(challenge.tasks_size(), "task")}});
  if (!challenge.overall().empty())
    fields.AppendItem("facts", {{"text", FormatCount(challenge.overall_size(), "ranked team")}});
  if (!can_register) fields.AppendItem("facts", {{"text", "registration is closed"}});
  fields.SetFlag("can_register", can_register);
  return fields;
}

std::string RenderChallengePage(const v1::Challenge& challenge, bool is_ranking_available) {
  TemplateContext fields = MakeChallengeFields(challenge);
  fields.SetText("overview", RenderMarkdown(challenge.overview()))
      .SetFlag("is_ranking_available", is_ranking_available)
      .SetFlag("has_terms", !challenge.terms().empty())
      .SetText("ranking_title", FormatOverallTitle(challenge));
  AddDates(challenge, fields);
  for (const v1::Challenge::Task& task : challenge.tasks())
    fields.AppendItem("tasks", MakeTaskFields(task));
  if (!challenge.overall().empty())
    fields.SetText("table", HtmlTable(MakeOverallTable(challenge))
                                .Render("Overall ranking", /*is_sortable=*/true, "overall"));
  return RenderServedPage(challenge.title(), {challenge.name()}, fields.Render("challenge.html"));
}

std::string RenderTermsPage(const v1::Challenge& challenge) {
  return RenderServedPage(
      "Terms of " + challenge.title(), {challenge.name()},
      absl::StrCat("<div class=\"markdown\">", RenderMarkdown(challenge.terms()), "</div>"));
}

}  // namespace endoeval
