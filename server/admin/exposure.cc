#include "server/admin/exposure.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "datasets/matching_reference.h"
#include "datasets/prediction_format.h"
#include "server/common/admission.h"

namespace endoeval {
namespace {

constexpr int kMinSequenceCountForSplit = 4;

// In ascending order of disclosure, with the scores that each level adds.
constexpr std::pair<v1::Feedback, const char*> kFeedbackLevels[] = {
    {v1::FEEDBACK_NONE, ""},
    {v1::FEEDBACK_SUMMARY, "overall scores"},
    {v1::FEEDBACK_SEQUENCES, "unrounded scores of each sequence"},
    {v1::FEEDBACK_FRAMES, "unrounded scores of each frame"}};

auto FindFeedbackLevel(const Rules& rules) {
  return std::ranges::find(kFeedbackLevels, rules.feedback(),
                           [](const auto& level) { return level.first; });
}

bool IsPrivate(const Rules& rules, const std::string& sequence) {
  return std::ranges::contains(rules.private_sequences(), sequence);
}

// True if `sequence` contributes, or has contributed, to a score that is visible to teams.
bool IsPublished(const Rules& rules, const std::string& sequence) {
  return rules.revealed() || (rules.feedback() != v1::FEEDBACK_NONE && !IsPrivate(rules, sequence));
}

bool HasValidFrame(const SequenceInfo& sequence) {
  return std::ranges::any_of(sequence.frames(),
                             [](const FrameInfo& frame) { return frame.valid() > 0; });
}

// Calls visit(key, sequence name). Two sequences have the same data if they share a key. A key is a
// frame hash or, because settings change the hashes, the source directory of one kind of data.
absl::Status VisitSequenceKeys(const ReferenceIndex& index, const auto& visit) {
  ASSIGN_OR_RETURN(const MetricSet metric_set, CreateMetricSet(index));
  ASSIGN_OR_RETURN(const PredictionFormat format, GetPredictionFormat(metric_set));
  const std::string task_directory = format.match_options.task_directory;
  const std::filesystem::path root = NormalizePath(index.source().path());
  for (const SequenceInfo& sequence : index.sequences()) {
    const bool is_root =
        index.sequences_size() == 1 && root.string().ends_with("/" + sequence.name());
    visit(absl::StrCat(task_directory, ":", (is_root ? root : root / sequence.name()).string()),
          sequence.name());
    for (const FrameInfo& frame : sequence.frames()) {
      if (frame.valid() > 0) visit(frame.hash(), sequence.name());
    }
  }
  return absl::OkStatus();
}

struct Overlap {
  store::Benchmark other;
  // The names, in the checked benchmark, of the sequences that share data with `other`, and the
  // subsets that are private and published in `other`.
  std::set<std::string> shared, private_in_other, published_in_other;
  // True if the checked benchmark contains every sequence that is published in `other`.
  bool has_all_published = false;
};

absl::StatusOr<std::vector<Overlap>> FindOverlaps(Sql& sql, const std::string& name,
                                                  const ReferenceIndex& index) {
  absl::flat_hash_map<std::string, std::set<std::string>> sequences_by_key;
  RETURN_IF_ERROR(
      VisitSequenceKeys(index, [&](const std::string& key, const std::string& sequence) {
        sequences_by_key[key].insert(sequence);
      }));
  std::vector<Overlap> overlaps;
  for (store::Benchmark& other : store::ListAllBenchmarks(sql)) {
    const std::optional<ReferenceIndex> other_index =
        store::FindReferenceIndex(sql, other.reference_version.id);
    if (other.name == name || !other_index) continue;
    Overlap overlap{std::move(other), {}, {}, {}};
    std::set<std::string> matched;
    const Rules& rules = overlap.other.rules;
    RETURN_IF_ERROR(
        VisitSequenceKeys(*other_index, [&](const std::string& key, const std::string& sequence) {
          const auto match = sequences_by_key.find(key);
          if (match == sequences_by_key.end()) return;
          overlap.shared.insert_range(match->second);
          matched.insert(sequence);
          if (IsPublished(rules, sequence)) {
            overlap.published_in_other.insert_range(match->second);
          } else if (IsPrivate(rules, sequence)) {
            overlap.private_in_other.insert_range(match->second);
          }
        }));
    overlap.has_all_published =
        std::ranges::all_of(other_index->sequences(), [&](const SequenceInfo& sequence) {
          return matched.contains(sequence.name()) || !IsPublished(rules, sequence.name()) ||
                 !HasValidFrame(sequence);
        });
    if (!overlap.shared.empty()) overlaps.push_back(std::move(overlap));
  }
  return overlaps;
}

absl::StatusOr<std::vector<SequenceGroup>> GroupByRig(Reference& reference) {
  ASSIGN_OR_RETURN(const Protocol* protocol, FindProtocol(reference.index().protocol()));
  if (protocol->frame_kind != FrameKind::kMatches) return std::vector<SequenceGroup>();
  return GroupStaticRigs(reference);
}

}  // namespace

Exposures CompareRules(const Rules& before, const Rules& after) {
  Exposures exposures;
  if (const auto level = FindFeedbackLevel(after); level > FindFeedbackLevel(before))
    exposures.push_back(absl::StrCat("publish the ", level->second, ", for past entries too"));
  if (!before.members().empty() && after.members().empty())
    exposures.emplace_back(
        "make a members-only benchmark visible to anyone, including its leaderboard and entries");
  if (before.challenge().empty() && !after.challenge().empty())
    exposures.push_back("let the teams that register for " + after.challenge() +
                        " submit to an existing benchmark");
  return exposures;
}

absl::StatusOr<Exposures> FindExposures(Sql& sql, const std::string& name, const Rules& rules,
                                        Reference& reference) {
  Exposures exposures;
  const auto is_private = [&](const std::string& sequence) { return IsPrivate(rules, sequence); };
  ASSIGN_OR_RETURN(std::vector<Overlap> overlaps, FindOverlaps(sql, name, reference.index()));
  for (auto& [other, shared, private_in_other, published_in_other, has_all_published] : overlaps) {
    if (const auto level = FindFeedbackLevel(rules);
        IsHeldOut(other.rules) && level > FindFeedbackLevel(other.rules)) {
      exposures.push_back(absl::StrCat("publish the ", level->second, " on ",
                                       JoinTruncated({shared.begin(), shared.end()}), ", which ",
                                       other.name, " holds out"));
    }
    const auto is_published = [&](const std::string& sequence) {
      return IsPublished(rules, sequence);
    };
    if (!other.rules.members().empty() && rules.members().empty() &&
        std::ranges::any_of(shared, is_published))
      exposures.push_back(absl::StrCat("show anyone scores on the frames of ", other.name,
                                       ", which is members-only"));
    if (IsHeldOut(other.rules) && !has_all_published &&
        std::ranges::any_of(published_in_other, is_published))
      exposures.push_back(absl::StrCat("publish scores on a subset of the sequences that ",
                                       other.name,
                                       " holds out, which discloses more than its overall scores"));
    std::erase_if(private_in_other, std::not_fn(is_published));
    if (!private_in_other.empty()) {
      exposures.push_back(absl::StrCat(
          "publish scores on ", JoinTruncated({private_in_other.begin(), private_in_other.end()}),
          ", which ", other.name, " keeps private until its own reveal"));
    }
  }
  if (rules.feedback() != v1::FEEDBACK_SUMMARY || rules.revealed()) return exposures;
  ASSIGN_OR_RETURN(const std::vector<SequenceGroup> rigs, GroupByRig(reference));
  const auto is_exposed = [&](const SequenceGroup& rig) {
    return rules.private_sequences().empty() ||
           (std::ranges::any_of(rig, is_private) && !std::ranges::all_of(rig, is_private));
  };
  if (std::ranges::any_of(rigs, is_exposed)) {
    exposures.emplace_back(
        "let a team solve for a static rig's rotation from five scores, and use it to win the "
        "final standings; pass --feedback none, or --private sequences whose rigs differ from "
        "every public one by more than 1 degree");
  }
  return exposures;
}

absl::StatusOr<std::vector<std::string>> ListExistingExposures(Sql& sql, const std::string& name,
                                                               const Rules& rules,
                                                               const ReferenceIndex& index) {
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(std::vector<Overlap> overlaps, FindOverlaps(sql, name, index));
  for (Overlap& overlap : overlaps) {
    std::set<std::string>& exposed = overlap.published_in_other;
    if (!IsHeldOut(rules) || IsHeldOut(overlap.other.rules))
      std::erase_if(exposed,
                    [&](const std::string& sequence) { return !IsPrivate(rules, sequence); });
    if (exposed.empty()) continue;
    warnings.push_back(absl::StrCat(overlap.other.name, " already publishes scores on ",
                                    JoinTruncated({exposed.begin(), exposed.end()}), ", so ", name,
                                    " cannot keep them secret"));
  }
  return warnings;
}

absl::Status RejectExposures(Exposures exposures, const Exposures& accepted) {
  std::erase_if(exposures, [&](const std::string& exposure) {
    return std::ranges::contains(accepted, exposure);
  });
  if (exposures.empty()) return absl::OkStatus();
  return MakeInputError("nothing was changed. This would ",
                        absl::StrJoin(exposures, ".\nIt would also "),
                        ".\nPass --force to accept that.");
}

bool NeedsDefaultSplit(const Rules& rules) {
  return IsHeldOut(rules) && rules.has_closes() && !rules.revealed() &&
         !rules.has_explicit_private() && rules.private_sequences().empty();
}

absl::Status ChooseDefaultSplit(Sql& sql, const std::string& name, Reference& reference,
                                Rules& rules) {
  const ReferenceIndex& index = reference.index();
  std::set<std::string> scorable, selected, published;
  for (const SequenceInfo& sequence : index.sequences()) {
    if (HasValidFrame(sequence)) scorable.insert(sequence.name());
  }
  ASSIGN_OR_RETURN(const std::vector<Overlap> overlaps, FindOverlaps(sql, name, index));
  for (const Overlap& overlap : overlaps) {
    selected.insert_range(overlap.private_in_other);
    published.insert_range(overlap.published_in_other);
  }
  if (selected.empty() && index.sequences_size() >= kMinSequenceCountForSplit) {
    ASSIGN_OR_RETURN(std::vector<SequenceGroup> groups, GroupByRig(reference));
    std::set<std::string> ungrouped = scorable;
    for (const std::string& sequence : groups | std::views::join) ungrouped.erase(sequence);
    for (const std::string& sequence : ungrouped) groups.push_back({sequence});
    std::ranges::sort(groups, {}, [&](const SequenceGroup& group) {
      return std::pair(published.contains(group[0]),
                       Sha256::ComputeDigest(absl::StrCat(rules.seed(), "/", group[0])));
    });
    for (const SequenceGroup& group : groups) {
      if (2 * (selected.size() + group.size()) <= scorable.size()) selected.insert_range(group);
    }
  }
  // The public and the private set must each contain a scorable sequence.
  const auto selected_count = std::ranges::count_if(
      selected, [&](const auto& sequence) { return scorable.contains(sequence); });
  if (selected_count > 0 && selected_count < std::ssize(scorable))
    rules.mutable_private_sequences()->Assign(selected.begin(), selected.end());
  return absl::OkStatus();
}

}  // namespace endoeval
