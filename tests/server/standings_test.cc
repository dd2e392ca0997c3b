// Baselines, late entries and several ranking metrics.
#include "tests/server/fixture.h"

namespace endoeval::testing {
namespace {

class StandingsTest : public ChallengeTest {
 protected:
  int SubmitMethod(const Principal& team, const std::string& method, float error) {
    const int id = SubmitAndScore(team, MakeUniformErrors(error));
    EXPECT_TRUE(MakeCatalog().ChangeSubmission(team, id, {.details = MakeDetails(method)}).ok());
    return id;
  }
};

TEST_F(StandingsTest, BaselineMethodsAreUnrankedAndExemptFromQuotaAndDates) {
  SetRules([](Rules& rules) { rules.set_total_quota(1); });
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  SubmitAndScore(AuthenticateTeam("b"), MakeUniformErrors(7));
  SetRules([&](Rules& rules) { rules.set_closes(absl::ToUnixSeconds(now_)); });
  const Principal baseline =
      Authenticate(database(), IssueToken(database(), "base", now_, {.is_baseline = true}).value())
          .value();
  SubmitMethod(baseline, "strong", 2);
  SubmitMethod(baseline, "strong", 1);
  SubmitMethod(baseline, "weak", 6);
  EXPECT_EQ(FormatRanking(), "0 base 0.01, 1 a 0.05, 0 base 0.06, 2 b 0.07");
  const auto leaderboard = leaderboards_->GetLeaderboard(Principal(), "b").value();
  EXPECT_TRUE(leaderboard->entries(1).lead_is_real());
  EXPECT_EQ(leaderboard->entries(3).rank_interval().high(), 2);
  EXPECT_EQ(leaderboard->records_size(), 1);
}

// Abs Rel is the mean of the errors, and Sq Rel that of their squares.
TEST_F(StandingsTest, SeveralMetricsRankByMeanOfRanks) {
  SetRules([](Rules& rules) { rules.add_further_rank_by("sq_rel"); });
  SubmitAndScore(AuthenticateTeam("outlier"), {24, 0, 0, 0, 0, 0, 0, 0});
  SubmitAndScore(AuthenticateTeam("even"), MakeUniformErrors(4));
  SubmitAndScore(AuthenticateTeam("worse"), MakeUniformErrors(5));
  EXPECT_EQ(FormatRanking(), "1 even 0.04, 2 outlier 0.03, 3 worse 0.05");
  const auto leaderboard = leaderboards_->GetLeaderboard(Principal(), "b").value();
  EXPECT_EQ(leaderboard->entries(0).mean_rank(), 1.5);
  EXPECT_EQ(leaderboard->entries(1).mean_rank(), 2);
  EXPECT_FALSE(leaderboard->entries(0).has_lead_is_real());
  // The outlier's sequence is absent from 34% of the draws, and is drawn twice or more in 26%.
  EXPECT_EQ(leaderboard->entries(1).rank_interval().low(), 1);
  EXPECT_EQ(leaderboard->entries(1).rank_interval().high(), 3);
}

TEST_F(StandingsTest, LateEntriesHaveTheirOwnRanksAndQuota) {
  SetRules([](Rules& rules) { rules.set_total_quota(1); });
  const Principal team = AuthenticateTeam("a");
  SubmitAndScore(team, MakeUniformErrors(5));
  ASSERT_OK(MakeRuleEditor().RevealBenchmark("b", /*close_now=*/true));
  EXPECT_TRUE(HasError(SubmitFiles(team, MakeFiles(MakeUniformErrors(2))), "has ended",
                       kExitPermissionError));
  SetRules([](Rules& rules) { rules.set_open_after_reveal(true); });
  const int late_id = SubmitAndScore(team, MakeUniformErrors(2));
  SubmitAndScore(AuthenticateTeam("b"), MakeUniformErrors(1));
  EXPECT_EQ(FormatRanking(), "1 a 0.05, 1 b 0.01, 2 a 0.02");
  EXPECT_TRUE(GetSubmission(late_id).late());
  EXPECT_TRUE(
      HasError(SubmitFiles(team, MakeFiles(MakeUniformErrors(3))), "quota", kExitPermissionError));
  EXPECT_FALSE(MakeCatalog().ChangeSubmission(team, late_id, {.is_final = true}).ok());
  ASSERT_OK(MakeCatalog().ChangeSubmission(team, late_id, {.withdrawn = true}));
  EXPECT_EQ(FormatRanking(), "1 a 0.05, 1 b 0.01");
}

TEST_F(StandingsTest, OnlyDescriptionAndLinksChangeAfterReveal) {
  const Principal team = AuthenticateTeam("a");
  const int id = SubmitAndScore(team, MakeUniformErrors(5));
  ASSERT_OK(MakeRuleEditor().RevealBenchmark("b", /*close_now=*/true));
  v1::Details details = MakeDetails("m");
  details.set_description("published");
  details.add_links("https://example.org/paper");
  ASSERT_OK(MakeCatalog().ChangeSubmission(team, id, {.details = details}));
  EXPECT_EQ(
      leaderboards_->GetLeaderboard(Principal(), "b").value()->entries(0).details().links_size(),
      1);
  EXPECT_FALSE(
      MakeCatalog().ChangeSubmission(team, id, {.withdrawn = true, .details = details}).ok());
  EXPECT_FALSE(MakeCatalog().ChangeSubmission(team, id, {.details = MakeDetails("renamed")}).ok());
}

}  // namespace
}  // namespace endoeval::testing
