// The organiser's operations on teams, refusals and browser sessions.
#include "server/admin/backup.h"
#include "server/submission/team_accounts.h"
#include "tests/server/fixture.h"

namespace endoeval::testing {
namespace {

class TeamTest : public ChallengeTest {
 protected:
  TeamAccounts MakeAccounts() { return {database(), context_->clock}; }
  v1::Quota GetQuota(const Principal& team) {
    return MakeCatalog().ListBenchmarks(team).value()[0].quota();
  }
};

TEST_F(TeamTest, ExtensionRaisesOneTeamsTotalQuotaAndItsDailyQuotaForOneDay) {
  const Principal team = AuthenticateTeam("a"), other = AuthenticateTeam("b");
  ASSERT_OK(ExtendQuota(database(), "b", "a", 2, now_));
  EXPECT_EQ(GetQuota(team).left_today(), 12);
  EXPECT_EQ(GetQuota(other).left_in_total(), 100);
  now_ += absl::Hours(24);
  EXPECT_EQ(GetQuota(team).left_today(), 10);
  EXPECT_EQ(GetQuota(team).left_in_total(), 102);
  EXPECT_EQ(ExtendQuota(database(), "b", "a", -2, now_).value().left_in_total(), 100);
  EXPECT_EQ(GetQuota(team).left_today(), 10);
}

TEST_F(TeamTest, DisqualificationRemovesEntriesAndCancelsJobsUntilUndone) {
  const Principal team = AuthenticateTeam("a");
  const int id = SubmitAndScore(team, MakeUniformErrors(1));
  SubmitAndScore(AuthenticateTeam("b"), MakeUniformErrors(5));
  EXPECT_EQ(FormatRanking(), "1 a 0.01, 2 b 0.05");
  const int queued_id = SubmitFiles(team, MakeFiles(MakeUniformErrors(2))).value().id;
  ASSERT_OK(SetDisqualification(database(), "a", "reason", now_));
  EXPECT_EQ(FormatRanking(), "1 b 0.05");
  EXPECT_EQ(GetSubmission(queued_id).state(), v1::Submission::FAILED);
  EXPECT_FALSE(MakeCatalog().ViewSubmission(Principal(), id).ok());
  ASSERT_OK(SetDisqualification(database(), "a", "", now_));
  EXPECT_EQ(FormatRanking(), "1 a 0.01, 2 b 0.05");
}

TEST_F(TeamTest, RefusalsAreBoundedForEachTeamAndAllAreCounted) {
  const Principal team = AuthenticateTeam("a"), other = AuthenticateTeam("b");
  ASSERT_OK(MakeHandler().RecordRefusal(other, {"b"}, MakeInputError(std::string(5000, 'x'))));
  ASSERT_OK(MakeHandler().RecordRefusal(other, {"b"}, MakeInternalError("not a refusal")));
  for (int i = 0; i < 103; ++i)
    ASSERT_OK(MakeHandler().RecordRefusal(team, {"b"}, MakeInputError(i)));
  const std::vector<v1::Refusal> refusals = MakeCatalog().ListRefusals(team).value();
  ASSERT_EQ(refusals.size(), 100);
  EXPECT_EQ(refusals[0].message(), "3");
  EXPECT_EQ(MakeCatalog().ListRefusals(other, "a").value().at(0).message().size(), 2000);
  EXPECT_EQ(MakeCatalog().CountRefusals().value().at(v1::Refusal::INPUT), 104);
}

TEST_F(TeamTest, SessionExpires) {
  const std::string session =
      MakeAccounts().CreateSession(IssueToken(database(), "a", now_).value()).value();
  now_ += kSessionLifetime;
  EXPECT_EQ(MakeAccounts().AuthenticateSession(session).value().team.name, "a");
  now_ += absl::Seconds(1);
  EXPECT_EQ(MakeAccounts().AuthenticateSession(session).value().team.id, 0);
}

TEST_F(TeamTest, BackupRetainsChallengesRegistrationsSessionsAndRefusals) {
  ChallengeRules challenge;
  challenge.set_name("c");
  challenge.set_registration(v1::Challenge::OPEN);
  challenge.set_max_teams(1);
  ASSERT_OK(database().Write([&](Sql& sql) {
    store::SaveChallenge(sql, challenge);
    return absl::OkStatus();
  }));
  const auto register_team = [&](const std::string& name) {
    return MakeAccounts().RegisterTeam(Principal(), "c",
                                       {name, "Institute", "a@example.org", true});
  };
  const std::string session =
      MakeAccounts().CreateSession(register_team("a").value().token).value();
  ASSERT_OK(MakeHandler().RecordRefusal(MakeAccounts().AuthenticateSession(session).value(), {"b"},
                                        MakeInputError("invalid")));
  ASSERT_OK(CreateBackup(directory(), temporary_directory_ / "backup"));
  OpenDataDirectory(temporary_directory_ / "backup", /*url=*/"");
  const Principal team = MakeAccounts().AuthenticateSession(session).value();
  EXPECT_EQ(team.team.challenges, std::vector<std::string>{"c"});
  EXPECT_EQ(MakeCatalog().ListRefusals(team).value().size(), 1);
  EXPECT_TRUE(absl::IsResourceExhausted(register_team("b").status()));
}

}  // namespace
}  // namespace endoeval::testing
