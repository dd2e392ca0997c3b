#include <gmock/gmock.h>

#include <iostream>
#include <random>

#include "base/statistics.h"
#include "report/comparison.h"
#include "tests/support/temporary_directory.h"

namespace endoeval {
namespace {

// Returns a result with one sequence for each of `errors`, and their mean as its Abs Rel.
v1::Result MakeDepthRun(const std::vector<double>& errors) {
  v1::Result result;
  result.set_rank_by("abs_rel");
  result.add_metric_descriptions()->set_name("abs_rel");
  result.mutable_metric_descriptions(0)->set_decimals(3);
  for (const double error : errors) {
    v1::Sequence& sequence = *result.add_sequences();
    sequence.set_name(absl::StrCat("s", result.sequences_size()));
    (*sequence.mutable_metrics())["abs_rel"] = error;
    (*result.mutable_metrics())["abs_rel"] += error / static_cast<double>(errors.size());
  }
  return result;
}

std::vector<v1::Result> MakeDepthRuns(const std::vector<double>& errors) {
  std::vector<v1::Result> runs;
  runs.reserve(errors.size());
  for (const double error : errors) runs.push_back(MakeDepthRun({error}));
  return runs;
}

TEST(GateTest, PredictionFactorMatchesTableOfStudentsDistribution) {
  EXPECT_NEAR(ComputePredictionFactor(5, 1, 0.01), 3.747 * std::sqrt(1.2), 1e-3);
  EXPECT_NEAR(ComputePredictionFactor(2, 2, 0.01), 31.821, 1e-3);
}

TEST(GateTest, FailsOnlyBeyondBothToleranceAndNoiseMargin) {
  // The mean is 10 and the standard deviation 1, so the margin is 4.105.
  const std::vector<v1::Result> baselines = MakeDepthRuns({9, 9, 10, 11, 11});
  const auto has_regressed = [&](const std::vector<double>& errors, const GateOptions& options) {
    return CompareResults(baselines, MakeDepthRuns(errors), options).value().regressed();
  };
  EXPECT_FALSE(has_regressed({14.1}, {}));
  EXPECT_TRUE(has_regressed({14.11}, {}));
  EXPECT_FALSE(has_regressed({1}, {}));
  EXPECT_FALSE(has_regressed({14.9}, {{"abs_rel=50%"}}));
  EXPECT_TRUE(has_regressed({15.1}, {{"abs_rel=50%"}}));
  // For the mean of two candidates the margin is 3.747 * sqrt(0.7) = 3.135.
  EXPECT_FALSE(has_regressed({12.1, 14.1}, {}));
  EXPECT_TRUE(has_regressed({12.2, 14.1}, {}));
  EXPECT_TRUE(has_regressed({12.4}, {.confidence = 95}));  // 2.132 * sqrt(1.2) = 2.335.
}

TEST(GateTest, EqualRunsHaveNoNoiseMargin) {
  const std::vector<v1::Result> runs = MakeDepthRuns({0.1, 0.1, 0.1});
  const v1::Comparison comparison = CompareResults(runs, MakeDepthRuns({0.1}), {}).value();
  EXPECT_EQ(comparison.metrics(0).change(), 0);
  EXPECT_EQ(comparison.metrics(0).noise_margin(), 0);
  EXPECT_FALSE(comparison.regressed());
}

TEST(GateTest, SequenceToleranceDetectsWhatTheMeanHides) {
  const v1::Result base = MakeDepthRun({0.049, 0.2}), candidate = MakeDepthRun({0.109, 0.14});
  GateOptions options{{"abs_rel=1%"}};
  EXPECT_FALSE(CompareResults({&base, 1}, {&candidate, 1}, options)->regressed());
  options.sequence_tolerances = {"abs_rel=10%"};
  const v1::Comparison comparison = CompareResults({&base, 1}, {&candidate, 1}, options).value();
  EXPECT_TRUE(testing::HasError(CheckRegression(comparison),
                                "abs_rel of s1 changed from 0.049 to 0.109", kExitRegression));
  EXPECT_THAT(FormatComparison("junit", comparison),
              ::testing::HasSubstr(R"(tests="3" failures="1")"));
  EXPECT_THAT(FormatComparison("table", comparison), ::testing::HasSubstr("WORSE: abs_rel"));
}

TEST(GateTest, RejectsInvalidOptionsAndIncomparableRuns) {
  std::vector<v1::Result> runs = MakeDepthRuns({1, 2});
  EXPECT_TRUE(testing::HasError(CheckBaselines(runs, {.confidence = 0.99}), "[50, 100)"));
  EXPECT_TRUE(testing::HasError(CheckBaselines(runs, {{}, {"rmse=1%"}}), "cannot gate on 'rmse'"));
  runs[1].mutable_settings()->set_align("none");
  EXPECT_TRUE(testing::HasError(CheckBaselines(runs, {}), "settings differ"));
  runs.resize(1);
  runs[0].clear_sequences();
  EXPECT_TRUE(testing::HasError(CheckBaselines(runs, {{}, {"abs_rel=1%"}}), "sequences are none"));
}

// Returns the percentage of trials that fail, with five baseline runs. Each sequence's error is
// normal, with a standard deviation of 1, and the candidates' is larger by `shift`.
double SimulateFailurePercentage(int trial_count, int candidate_count, int sequence_count,
                                 double shift, const GateOptions& options) {
  std::mt19937_64 generator(1);
  std::normal_distribution<double> distribution(100, 1);
  const auto make_runs = [&](int run_count, double offset) {
    std::vector<v1::Result> runs(run_count);
    std::vector<double> errors(sequence_count);
    for (v1::Result& run : runs) {
      for (double& error : errors) error = distribution(generator) + offset;
      run = MakeDepthRun(errors);
    }
    return runs;
  };
  int failure_count = 0;
  for (int trial = 0; trial < trial_count; ++trial) {
    const std::vector<v1::Result> baselines = make_runs(5, 0);
    failure_count +=
        CompareResults(baselines, make_runs(candidate_count, shift), options)->regressed();
  }
  return 100.0 * failure_count / trial_count;
}

TEST(GateSimulationTest, RatesMatchStudentsDistribution) {
  struct Case {
    int candidate_count;
    double confidence;
    double expected_detection;  // From scipy.stats.nct.
  };
  for (const Case& test_case : {Case{1, 99, 88.3}, Case{2, 99, 98.4}, Case{1, 98.2, 95.6}}) {
    const GateOptions options{.confidence = test_case.confidence};
    const double false_alarms =
        SimulateFailurePercentage(20'000, test_case.candidate_count, 1, 0, options);
    const double detection =
        SimulateFailurePercentage(20'000, test_case.candidate_count, 1, 6, options);
    std::cout << test_case.candidate_count << " candidate runs at " << test_case.confidence
              << "%: " << false_alarms << "% false alarms, " << detection << "% detection\n";
    // Each bound exceeds three standard errors.
    EXPECT_NEAR(false_alarms, 100 - test_case.confidence, 0.3);
    EXPECT_NEAR(detection, test_case.expected_detection, 0.7);
  }
}

TEST(GateSimulationTest, FalseAlarmsDoNotGrowWithSequenceCount) {
  // Uncorrected, five sequences would give 4.9%.
  EXPECT_NEAR(SimulateFailurePercentage(5000, 1, 5, 0, {{"abs_rel=100%"}, {"abs_rel=0"}}), 1, 0.5);
}

}  // namespace
}  // namespace endoeval
