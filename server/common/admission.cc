#include "server/common/admission.h"

#include <algorithm>

#include "base/text.h"
#include "server/common/refusal.h"

namespace endoeval {
namespace {

constexpr int kHeldOutDailyQuota = 10;
constexpr int kHeldOutTotalQuota = 100;

template <class... Args>
absl::Status MakeDeadlineError(const Args&... args) {
  return MakeRefusalError(v1::Refusal::DEADLINE, absl::StrCat(args...));
}

absl::Status CheckSubmissionWindow(const store::Benchmark& benchmark, const store::Team& team,
                                   absl::Time received_time, absl::Time now) {
  const Rules& rules = benchmark.rules;
  if (rules.revealed() && !rules.open_after_reveal())
    return MakeDeadlineError(benchmark.name, " has ended: its final standings are published");
  if (rules.revealed() || team.is_baseline()) return absl::OkStatus();
  if (rules.has_opens() && now < absl::FromUnixSeconds(rules.opens())) {
    return MakeDeadlineError(benchmark.name, " opens at ",
                             FormatExactTime(absl::FromUnixSeconds(rules.opens())),
                             "; --check is already available");
  }
  if (!rules.has_closes()) return absl::OkStatus();
  const absl::Time closes = absl::FromUnixSeconds(rules.closes());
  if (received_time >= closes)
    return MakeDeadlineError(benchmark.name, " closed at ", FormatExactTime(closes));
  if (now >= closes + absl::Minutes(rules.grace_minutes())) {
    return MakeDeadlineError(benchmark.name, " closed at ", FormatExactTime(closes),
                             ", and an upload that began earlier had ",
                             FormatCount(rules.grace_minutes(), "minute"), " to finish");
  }
  return absl::OkStatus();
}

}  // namespace

int GetDailyQuota(const Rules& rules) {
  if (rules.has_daily_quota()) return rules.daily_quota();
  return IsHeldOut(rules) ? kHeldOutDailyQuota : 0;
}

int GetTotalQuota(const Rules& rules) {
  if (rules.has_total_quota()) return rules.total_quota();
  return IsHeldOut(rules) ? kHeldOutTotalQuota : 0;
}

std::vector<std::string> ListRankingMetrics(const Rules& rules) {
  std::vector<std::string> names = {rules.rank_by()};
  names.append_range(rules.further_rank_by());
  return names;
}

absl::Status CheckApproved(const store::Team& team) {
  if (!team.is_pending()) return absl::OkStatus();
  return MakeRefusalError(
      v1::Refusal::ELIGIBILITY,
      "your team's registration awaits the organiser's approval; the token works after that");
}

absl::Status CheckEligibility(const store::Team& team, const store::Benchmark& benchmark) {
  const Rules& rules = benchmark.rules;
  if (!team.disqualification.empty())
    return MakeRefusalError(v1::Refusal::ELIGIBILITY,
                            "your team is disqualified: " + team.disqualification);
  if (team.kind != store::TeamKind::kRegistered ||
      std::ranges::contains(team.challenges, rules.challenge()) ||
      std::ranges::contains(rules.members(), team.name))
    return absl::OkStatus();
  return MakeRefusalError(
      v1::Refusal::ELIGIBILITY,
      rules.challenge().empty()
          ? benchmark.name + " accepts only teams that the organiser has invited"
          : absl::StrCat(benchmark.name, " accepts only teams that are approved for the challenge ",
                         rules.challenge(), "; sign in on its page and register"));
}

v1::Quota ComputeRemainingQuota(const store::Benchmark& benchmark, const store::Team& team,
                                std::span<const store::Submission> history, absl::Time now) {
  if (team.is_baseline()) return {};
  const Rules& rules = benchmark.rules;
  const absl::Time midnight =
      absl::FromCivil(absl::ToCivilDay(now, absl::UTCTimeZone()), absl::UTCTimeZone());
  int today_count = 0, total_count = 0;
  for (const store::Submission& submission : history) {
    if (submission.benchmark_id != benchmark.id || !submission.is_charged() ||
        submission.proto.late() != rules.revealed())
      continue;
    ++total_count;
    today_count += static_cast<int>(submission.submitted() >= midnight);
  }
  int64_t today_extension = 0, total_extension = 0;
  for (const Rules::QuotaExtension& extension : rules.quota_extensions()) {
    if (extension.team_id() != team.id) continue;
    total_extension += extension.count();
    if (absl::FromUnixSeconds(extension.time()) >= midnight) today_extension += extension.count();
  }
  const auto extend_limit = [](int limit, int64_t extension) {
    return static_cast<int>(std::clamp<int64_t>(limit + extension, limit, INT32_MAX));
  };
  v1::Quota quota;
  if (const int limit = GetDailyQuota(rules); limit > 0) {
    quota.set_daily_limit(extend_limit(limit, today_extension));
    quota.set_left_today(std::max(0, quota.daily_limit() - today_count));
  }
  if (const int limit = GetTotalQuota(rules); limit > 0) {
    quota.set_total_limit(extend_limit(limit, total_extension));
    quota.set_left_in_total(std::max(0, quota.total_limit() - total_count));
  }
  return quota;
}

absl::Status CheckAdmission(const TeamLimits& limits, const store::Benchmark& benchmark,
                            const store::Team& team, std::span<const store::Submission> history,
                            const AdmissionRequest& request, absl::Time now) {
  int pending_count = 0, uncharged_count = 0;
  for (const store::Submission& submission : history) {
    pending_count += static_cast<int>(submission.is_pending());
    uncharged_count +=
        static_cast<int>(!submission.is_charged() && submission.submitted() > now - absl::Hours(1));
  }
  if (pending_count >= limits.max_pending_count)
    return MakePermissionError("your team has ", pending_count,
                               " pending submissions, which is the limit");
  if (uncharged_count >= limits.max_uncharged_per_hour) {
    return MakePermissionError(
        "your team has had ", uncharged_count,
        " checks and failed submissions within an hour, which is the limit; try again later");
  }
  if (request.check_only) return absl::OkStatus();
  RETURN_IF_ERROR(CheckSubmissionWindow(benchmark, team, request.received_time, now));
  const v1::Quota quota = ComputeRemainingQuota(benchmark, team, history, now);
  if (quota.has_left_in_total() && quota.left_in_total() == 0) {
    return MakeRefusalError(
        v1::Refusal::QUOTA,
        absl::StrCat("your team has used its quota of ",
                     FormatCount(quota.total_limit(), "submission"), " to ", benchmark.name));
  }
  if (quota.has_left_today() && quota.left_today() == 0) {
    return MakeRefusalError(
        v1::Refusal::QUOTA,
        absl::StrCat("your team has used its daily quota of ",
                     FormatCount(quota.daily_limit(), "submission"), " to ", benchmark.name,
                     "; it resets at midnight UTC, and --check uses no quota"));
  }
  return absl::OkStatus();
}

}  // namespace endoeval
