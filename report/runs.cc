#include "report/runs.h"

#include <google/protobuf/util/message_differencer.h>

#include <cmath>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace endoeval {
namespace {

template <class Rows>
bool HaveSameNames(const Rows& a, const Rows& b) {
  return std::ranges::equal(a, b,
                            [](const auto& x, const auto& y) { return x.name() == y.name(); });
}

absl::Status CheckSameProtocol(const v1::Result& base, const std::string& protocol) {
  if (base.protocol() == protocol) return absl::OkStatus();
  return MakeInputError("the protocols differ: ", base.protocol(), " and ", protocol);
}

template <class Message>
void SummarizeMessages(const std::vector<const Message*>& runs, Message& mean, Message& deviation);

// Summarises the elements of the repeated field get_list(run), index by index.
template <class Parent, class GetList, class Element>
void SummarizeLists(const std::vector<const Parent*>& runs, GetList get_list,
                    google::protobuf::RepeatedPtrField<Element>& means,
                    google::protobuf::RepeatedPtrField<Element>& deviations) {
  if (std::ranges::any_of(runs,
                          [&](const Parent* run) { return get_list(*run).size() != means.size(); }))
    means.Clear();
  std::vector<const Element*> elements;
  for (int i = 0; i < means.size(); ++i) {
    elements.clear();
    for (const Parent* run : runs) elements.push_back(&get_list(*run)[i]);
    SummarizeMessages(elements, means[i], *deviations.Add());
  }
}

// REQUIRES: `mean` is a copy of *runs[0].
template <class Message>
void SummarizeMessages(const std::vector<const Message*>& runs, Message& mean, Message& deviation) {
  std::vector<const MetricValues*> samples;
  samples.reserve(runs.size());
  for (const Message* run : runs) samples.push_back(&run->metrics());
  SummarizeValues(samples, *mean.mutable_metrics(), *deviation.mutable_metrics());
  if constexpr (std::is_same_v<Message, v1::Result>) {
    SummarizeLists(
        runs, [](const Message& run) -> auto& { return run.sequences(); },
        *mean.mutable_sequences(), *deviation.mutable_sequences());
    SummarizeLists(
        runs, [](const Message& run) -> auto& { return run.corruptions(); },
        *mean.mutable_corruptions(), *deviation.mutable_corruptions());
  } else if constexpr (std::is_same_v<Message, v1::Corruption>) {
    SummarizeLists(
        runs, [](const Message& run) -> auto& { return run.severities(); },
        *mean.mutable_severities(), *deviation.mutable_severities());
  } else if constexpr (std::is_same_v<Message, v1::Sequence>) {
    google::protobuf::RepeatedPtrField<v1::Frame> discarded_deviations;
    if (runs.size() > 1)
      SummarizeLists(
          runs, [](const Message& run) -> auto& { return run.frames(); }, *mean.mutable_frames(),
          discarded_deviations);
  }
}

}  // namespace

std::string JoinMetricNames(const MetricList& metrics) {
  const auto append_name = [](std::string* text, const v1::Metric& metric) {
    text->append(metric.name());
  };
  return metrics.empty() ? "none" : absl::StrJoin(metrics, ", ", append_name);
}

absl::Status CheckSameSettings(const v1::Result& base, const std::string& protocol,
                               const v1::Settings& settings) {
  RETURN_IF_ERROR(CheckSameProtocol(base, protocol));
  std::string differences;
  {
    google::protobuf::util::MessageDifferencer differencer;
    differencer.ReportDifferencesToString(&differences);
    differencer.Compare(base.settings(), settings);
  }
  if (differences.empty()) return absl::OkStatus();
  return MakeInputError("the settings differ:\n", absl::StripTrailingAsciiWhitespace(differences));
}

absl::Status CheckSameReference(const v1::Result& base, const std::string& reference_digest,
                                bool has_sequences) {
  if (base.reference_digest() != reference_digest) {
    return MakeInputError("they were scored against different references or masks",
                          base.reference_digest().empty() || reference_digest.empty()
                              ? ", or only one of them from arrays, which have no reference_digest"
                              : ", or with settings that change the scored pixels");
  }
  if (base.sequences().empty() != has_sequences) return absl::OkStatus();
  return MakeInputError(
      "one is the summary of a held-out benchmark, which is comparable only with another "
      "submission to that benchmark");
}

absl::Status CheckSameData(const v1::Result& base, const v1::Result& result) {
  RETURN_IF_ERROR(CheckSameProtocol(base, result.protocol()));
  RETURN_IF_ERROR(CheckSameReference(base, result.reference_digest(), !result.sequences().empty()));
  if (base.sequences_size() != result.sequences_size() ||
      (base.sequences_size() > 1 && !HaveSameNames(base.sequences(), result.sequences()))) {
    return MakeInputError("they cover different sequences");
  }
  for (int i = 0; i < base.sequences_size(); ++i) {
    const auto &before = base.sequences(i).frames(), &after = result.sequences(i).frames();
    if (!before.empty() && !after.empty() && !HaveSameNames(before, after))
      return MakeInputError("they cover different frames of ", base.sequences(i).name());
  }
  return absl::OkStatus();
}

void SummarizeValues(std::span<const MetricValues* const> samples, MetricValues& means,
                     MetricValues& standard_deviations) {
  means.clear();
  if (samples.empty()) return;
  const auto count = static_cast<double>(samples.size());
  for (const auto& [name, first_value] : *samples[0]) {
    if (!std::ranges::all_of(samples,
                             [&](const MetricValues* sample) { return sample->contains(name); }))
      continue;
    // Summed about the first value, so that equal samples have exactly that mean and no spread.
    double offset = 0, squared_deviations = 0;
    for (const MetricValues* sample : samples.subspan(1))
      offset += (sample->at(name) - first_value) / count;
    const double mean = means[name] = first_value + offset;
    for (const MetricValues* sample : samples)
      squared_deviations += std::pow(sample->at(name) - mean, 2);
    if (samples.size() > 1) standard_deviations[name] = std::sqrt(squared_deviations / (count - 1));
  }
}

RunSummary SummarizeRuns(std::span<const v1::Result> runs) {
  RunSummary summary{runs[0], {}, static_cast<int>(runs.size())};
  std::vector<const v1::Result*> pointers;
  for (const v1::Result& run : runs) {
    pointers.push_back(&run);
    for (const std::string& warning : run.warnings()) {
      if (!std::ranges::contains(summary.mean.warnings(), warning))
        summary.mean.add_warnings(warning);
    }
  }
  SummarizeMessages(pointers, summary.mean, summary.deviation);
  return summary;
}

}  // namespace endoeval
