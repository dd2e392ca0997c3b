#include "server/admin/garbage_collection.h"
#include "server/leaderboard/ranking.h"
#include "tests/server/fixture.h"

namespace endoeval::testing {
namespace {

using LeaderboardTest = ChallengeTest;

TEST_F(LeaderboardTest, RanksBestEntryPerTeamAndTiesEqualRoundedScores) {
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(9));
  SubmitAndScore(AuthenticateTeam("b"), MakeUniformErrors(5.004F));
  SubmitAndScore(AuthenticateTeam("c"), MakeUniformErrors(7));
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  EXPECT_EQ(FormatRanking(), "1 b 0.05, 1 a 0.05, 3 c 0.07");
}

TEST_F(LeaderboardTest, ExcludesPrivateWithdrawnAndHiddenEntries) {
  const Principal team = AuthenticateTeam("a");
  for (const float error : {1.0F, 2.0F, 3.0F, 4.0F}) SubmitAndScore(team, MakeUniformErrors(error));
  ASSERT_OK(MakeCatalog().ChangeSubmission(team, 1, {.is_private = true}));
  ASSERT_OK(MakeCatalog().ChangeSubmission(team, 2, {.withdrawn = true}));
  ASSERT_OK(SetSubmissionHidden(database(), 3, true, now_));
  EXPECT_EQ(FormatRanking(), "1 a 0.04");
  EXPECT_EQ(leaderboards_->GetLeaderboard(Principal(), "b").value()->records_size(), 1);
  EXPECT_TRUE(
      HasError(MakeCatalog().ChangeSubmission(AuthenticateTeam("other"), 4, {.withdrawn = true}),
               "another team", kExitPermissionError));
}

TEST_F(LeaderboardTest, FinalRankingUsesSelectedOrBestPublicEntry) {
  SetRules([](Rules& rules) { rules.add_private_sequences("s7"); });
  const Principal explicit_team = AuthenticateTeam("explicit"),
                  default_team = AuthenticateTeam("default");
  for (const Principal& team : {explicit_team, default_team}) {
    SubmitAndScore(team, {1, 1, 1, 1, 1, 1, 1, 30});
    SubmitAndScore(team, {2, 2, 2, 2, 2, 2, 2, 10});
  }
  ASSERT_OK(MakeCatalog().ChangeSubmission(explicit_team, 2, {.is_final = true}));
  EXPECT_EQ(FormatRanking(), "1 explicit 0.01, 1 default 0.01");
  EXPECT_EQ(leaderboards_->GetLeaderboard(default_team, "b", "", /*preview_final=*/true)
                .value()
                ->entries(0)
                .metrics()
                .at("abs_rel"),
            0.01);
  EXPECT_TRUE(HasError(MakeRuleEditor().RevealBenchmark("b", false), "still open"));
  ASSERT_OK(MakeRuleEditor().RevealBenchmark("b", true));
  EXPECT_EQ(FormatRanking(), "1 explicit 0.1, 2 default 0.3");
  EXPECT_TRUE(HasError(MakeCatalog().ChangeSubmission(default_team, 4, {.is_final = true}),
                       "has ended", kExitPermissionError));
  EXPECT_TRUE(HasError(SubmitFiles(default_team, MakeFiles(MakeUniformErrors(0))), "has ended",
                       kExitPermissionError));
}

TEST_F(LeaderboardTest, ReportsSignificantLeadsAndRoundedIntervals) {
  SubmitAndScore(AuthenticateTeam("a"), {1.1F, 2.2F, 3.3F, 4.4F, 5.5F, 6.6F, 7.7F, 8.8F});
  // Worse than a on every sequence: p = 2/256, which Holm's correction doubles.
  SubmitAndScore(AuthenticateTeam("b"), {3, 4, 5, 6, 7, 8, 9, 10});
  // Worse than b on half of the sequences.
  SubmitAndScore(AuthenticateTeam("c"), {10, 9, 8, 7, 6, 5, 4, 3.5F});
  const auto leaderboard = leaderboards_->GetLeaderboard(Principal(), "b").value();
  EXPECT_TRUE(leaderboard->entries(0).lead_is_real());
  EXPECT_FALSE(leaderboard->entries(1).lead_is_real());
  EXPECT_FALSE(leaderboard->entries(2).has_lead_is_real());
  const v1::Interval& interval = leaderboard->entries(0).interval();
  // The mean, plus or minus 1.96 standard errors.
  EXPECT_NEAR(interval.low(), 0.0495 - 1.96 * 0.0089, 0.004);
  EXPECT_NEAR(interval.high(), 0.0495 + 1.96 * 0.0089, 0.004);
  EXPECT_NEAR(std::remainder(interval.low(), 0.001), 0, 1e-12);
  EXPECT_EQ(leaderboard->entries(1).rank_interval().low(), 2);
  EXPECT_EQ(leaderboard->entries(1).rank_interval().high(), 3);
}

TEST_F(LeaderboardTest, TestsOnlyTheLeadsThatTheSequenceCountSupports) {
  SetRules([](Rules& rules) {
    for (const char* name : {"s0", "s1"}) rules.add_private_sequences(name);
  });
  for (const float error : {1.0F, 2.0F, 3.0F, 4.0F})
    SubmitAndScore(AuthenticateTeam(absl::StrCat("team", error)), MakeUniformErrors(error));
  const auto leaderboard = leaderboards_->GetLeaderboard(Principal(), "b").value();
  // The least p-value of 6 sequences is 2/64, which is below 5% only in a family of one test.
  EXPECT_TRUE(leaderboard->entries(0).lead_is_real());
  EXPECT_FALSE(leaderboard->entries(1).has_lead_is_real());
  EXPECT_EQ(leaderboard->entries(2).rank_interval().high(), 3);
  EXPECT_THAT(leaderboard->statistics(),
              ::testing::HasSubstr("If all 3 leads were tested on 6 sequences, none could pass"));
}

TEST(RankingTest, CountsLeadsThatCouldPassHolmCorrection) {
  EXPECT_EQ(CountTestableLeads(5, 61), 0);
  EXPECT_EQ(CountTestableLeads(6, 61), 1);
  EXPECT_EQ(CountTestableLeads(8, 61), 6);  // 6 * 2/256 < 0.05 < 7 * 2/256.
  EXPECT_EQ(CountTestableLeads(2000, 61), 61);
}

TEST_F(LeaderboardTest, OmitsIntervalsForTooFewSequences) {
  SetRules([](Rules& rules) {
    for (const char* name : {"s0", "s1", "s2"}) rules.add_private_sequences(name);
  });
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(1));
  const auto leaderboard = leaderboards_->GetLeaderboard(Principal(), "b").value();
  EXPECT_THAT(leaderboard->statistics(), ::testing::HasSubstr("too few sequences"));
  EXPECT_FALSE(leaderboard->entries(0).has_interval());
}

TEST_F(LeaderboardTest, RescoreIsAtomicRetainsResultsAndChargesNoQuota) {
  const Principal team = AuthenticateTeam("a");
  SubmitAndScore(team, MakeUniformErrors(0));
  SubmitAndScore(AuthenticateTeam("b"), MakeUniformErrors(25));
  ASSERT_OK(SubmitFiles(AuthenticateTeam("late"), MakeFiles(MakeUniformErrors(50))));
  const Job running = *MakeQueue().ClaimJob("w").value();
  const auto expect_unchanged = [&](const std::string& /*message*/) {
    EXPECT_EQ(FormatRanking(), "1 a 0, 2 b 0.25");
  };
  EXPECT_EQ(RescoreWithDepth(125, 1, {.report_progress = expect_unchanged}).value(), 2);
  // The result of a job that was running against the previous reference is discarded.
  ASSERT_OK(MakeQueue().FinishJob(running, ScoreJob(running)));
  DrainQueue();
  EXPECT_EQ(FormatRanking(), "1 b 0, 2 a 0.2, 2 late 0.2");
  EXPECT_EQ(ListFullResults(database(), 2).value()[0].metrics().at("abs_rel"), 0.25);
  EXPECT_EQ(MakeCatalog().ListBenchmarks(team).value()[0].quota().left_today(), 9);
}

TEST_F(LeaderboardTest, RescoreFailsOnIncompatibleEntryUnlessDropIsSet) {
  const int id = SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  EXPECT_TRUE(HasError(RescoreWithDepth(100, 2), "no file for: s0/1"));
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
  EXPECT_EQ(std::distance(
                std::filesystem::directory_iterator(temporary_directory_ / "data/references"), {}),
            1);
  ASSERT_OK(RescoreWithDepth(100, 2, {.drop_incompatible = true}));
  EXPECT_EQ(FormatRanking(), "");
  EXPECT_EQ(GetSubmission(id).state(), v1::Submission::REFUSED);
}

TEST_F(LeaderboardTest, CompatibleRescoreRestoresDroppedEntry) {
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  ASSERT_OK(RescoreWithDepth(100, 2, {.drop_incompatible = true}));
  EXPECT_TRUE(
      HasError(MakeRuleEditor().ConfigureBenchmark(
                   "b", [](Rules& rules) { return rules.add_private_sequences("s7"), "private"; }),
               "anyone can derive"));
  EXPECT_TRUE(HasError(RemoveBenchmark(directory(), "b", false, now_), "1 submission"));
  now_ += absl::Hours(100);
  ASSERT_OK(CollectGarbage(directory(), now_, absl::InfiniteDuration()));
  EXPECT_EQ(RescoreWithDepth(100, 3).value(), 0);
  EXPECT_EQ(RescoreWithDepth(100, 1, {.force = true}).value(), 1);
  EXPECT_EQ(FormatRanking(), "1 a 0.05");
}

TEST_F(LeaderboardTest, ChangingScoredSplitOrRevealedRankingRequiresForce) {
  const auto make_private = [](Rules& rules) {
    return rules.add_private_sequences("s7"), "private";
  };
  const auto rank_by_rmse = [](Rules& rules) { return rules.set_rank_by("rmse"), "rank"; };
  SubmitAndScore(AuthenticateTeam("a"), {1, 1, 1, 1, 1, 1, 1, 9});
  EXPECT_TRUE(
      HasError(MakeRuleEditor().ConfigureBenchmark("b", make_private), "anyone can derive"));
  EXPECT_EQ(FormatRanking(), "1 a 0.02");
  ASSERT_OK(MakeRuleEditor().ConfigureBenchmark("b", make_private, /*force=*/true));
  EXPECT_EQ(FormatRanking(), "1 a 0.01");
  ASSERT_OK(MakeRuleEditor().RevealBenchmark("b", true));
  EXPECT_TRUE(
      HasError(MakeRuleEditor().ConfigureBenchmark("b", rank_by_rmse), "would rewrite the final"));
}

TEST_F(LeaderboardTest, EditingHiddenEntryPreservesFinalSelection) {
  const Principal team = AuthenticateTeam("a");
  const int id = SubmitAndScore(team, MakeUniformErrors(5));
  SubmissionChange selection, edit;
  selection.is_final = true;
  edit.details = MakeDetails("corrected");
  ASSERT_OK(MakeCatalog().ChangeSubmission(team, id, selection));
  ASSERT_OK(SetSubmissionHidden(database(), id, true, now_));
  ASSERT_OK(MakeCatalog().ChangeSubmission(team, id, edit));
  EXPECT_TRUE(GetSubmission(id).final());
}

TEST_F(LeaderboardTest, RenamedTeamKeepsEntriesAndMembership) {
  SetRules([](Rules& rules) { rules.add_members("a"); });
  SubmitAndScore(AuthenticateTeam("a"), MakeUniformErrors(5));
  AuthenticateTeam("taken");
  EXPECT_TRUE(HasError(RenameTeam(database(), "a", "taken", now_), "already"));
  ASSERT_OK(leaderboards_->GetLeaderboard(AuthenticateTeam("a"), "b"));
  ASSERT_OK(RenameTeam(database(), "a", "z", now_));
  EXPECT_EQ(leaderboards_->GetLeaderboard(AuthenticateTeam("z"), "b").value()->entries(0).team(),
            "z");
  EXPECT_TRUE(HasError(leaderboards_->GetLeaderboard(AuthenticateTeam("a"), "b"), "no benchmark"));
}

}  // namespace
}  // namespace endoeval::testing
