#include "server/admin/challenges.h"

#include <google/protobuf/util/message_differencer.h>
#include <unistd.h>

#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "datasets/layout.h"
#include "datasets/open_reference.h"
#include "server/admin/exposure.h"
#include "server/admin/import.h"
#include "server/common/access.h"
#include "server/common/audit.h"
#include "server/store/challenges.h"

namespace endoeval {
namespace {

using google::protobuf::util::MessageDifferencer;

std::optional<ReferenceIndex> FindStoredIndex(Sql& sql, const std::string& benchmark) {
  const std::optional<store::Benchmark> row = store::FindBenchmark(sql, benchmark);
  return row ? store::FindReferenceIndex(sql, row->reference_version.id) : std::nullopt;
}

bool HasSameSettings(const ReferenceIndex& a, const ReferenceIndex& b) {
  return a.protocol() == b.protocol() && MessageDifferencer::Equals(a.settings(), b.settings());
}

// Names the fields of `after` that differ from `before`.
std::string DescribeChallengeChange(const ChallengeRules& before, const ChallengeRules& after) {
  std::vector<std::string> changes;
  for (int i = 0; i < ChallengeRules::descriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = ChallengeRules::descriptor()->field(i);
    if (MessageDifferencer().CompareWithFields(before, after, {field}, {field})) continue;
    changes.push_back(field->name());
    if (field->number() == ChallengeRules::kRegistrationFieldNumber)
      changes.back() +=
          " " + absl::AsciiStrToLower(v1::Challenge::Registration_Name(after.registration()));
  }
  return absl::StrJoin(changes, "; ");
}

// The state of one ApplyChallenge() call.
class ApplyOperation {
 public:
  ApplyOperation(DataDirectory& directory, ReferenceLoader& references,
                 const ChallengeDefinition& definition, const ApplyOptions& options,
                 const WallClock& clock)
      : directory_(directory),
        references_(references),
        definition_(definition),
        options_(options),
        clock_(clock) {}

  absl::StatusOr<ApplySummary> Run() {
    // Prevents garbage collection of the prepared files, to which no row refers until the commit.
    ASSIGN_OR_RETURN(const File lock, directory_.Lock(DataDirectory::kMaintenanceLock));
    bool may_be_committed = false;
    const absl::Cleanup remove_prepared_files = [&] {
      for (const auto& [benchmark, prepared] : prepared_) {
        if (!may_be_committed || !prepared.is_stored)
          unlink(directory_.GetReferencePath(prepared.file).c_str());
      }
    };
    RETURN_IF_ERROR(PrepareReferences());
    const absl::Status status = directory_.database().Write([&](Sql& sql) -> absl::Status {
      RETURN_IF_ERROR(StoreChallenge(sql));
      may_be_committed = !options_.is_dry_run;
      return options_.is_dry_run ? absl::CancelledError()
                                 : absl::OkStatus();  // An error rolls back.
    });
    if (absl::IsCancelled(status) && options_.is_dry_run) return summary_;
    RETURN_IF_ERROR(status);
    for (const store::ReferenceVersion& version : replaced_versions_)
      unlink(directory_.GetReferencePath(version.file).c_str());
    return summary_;
  }

 private:
  struct PreparedReference {
    std::string file;
    std::shared_ptr<Reference> reference;
    bool is_stored = false;
  };

  // Opens all references before it prepares any, so that input errors are reported quickly.
  absl::Status PrepareReferences() {
    std::vector<std::tuple<const PhaseDefinition*, std::unique_ptr<Reference>, std::string>>
        sources;
    for (const PhaseDefinition& phase : definition_.phases) {
      ASSIGN_OR_RETURN(std::optional<ReferenceIndex> stored,
                       directory_.database().Fetch(
                           [&](Sql& sql) { return FindStoredIndex(sql, phase.benchmark); }));
      // Opening a depth reference adds the default scale of its layout.
      if (stored && !phase.index.settings().has_reference_scale())
        stored->mutable_settings()->clear_reference_scale();
      // Empty if the source is gone, which is allowed once it has been imported.
      const std::string stamp = absl::BytesToHexString(
          ComputeSourceFingerprint(phase.index.source(), /*excluded_path=*/"").value_or(""));
      if (stored && HasSameSettings(*stored, phase.index) &&
          MessageDifferencer::Equals(stored->source(), phase.index.source()) &&
          (stamp.empty() || stamp == stored->source_stamp()))
        continue;
      ASSIGN_OR_RETURN(std::unique_ptr<Reference> source, OpenPhaseReference(phase));
      sources.emplace_back(&phase, std::move(source), stamp);
    }
    for (const auto& [phase, source, stamp] : sources) {
      RETURN_IF_ERROR(phase->locate_error(PrepareReferenceVersion(
          directory_, *source, options_.make_progress(phase->benchmark),
          [&](const std::string& file, const std::shared_ptr<Reference>& reference) {
            prepared_[phase->benchmark] = {file, reference};
            return absl::OkStatus();
          },
          stamp)));
    }
    return absl::OkStatus();
  }

  absl::Status StoreChallenge(Sql& sql) {
    const ChallengeRules& rules = definition_.rules;
    const std::optional<ChallengeRules> before = store::FindChallenge(sql, rules.name());
    if (const std::string change =
            before ? DescribeChallengeChange(*before, rules) : "new challenge";
        !change.empty()) {
      store::SaveChallenge(sql, rules);
      RecordChange(sql, rules.name(), change);
    }
    for (store::Benchmark& benchmark : store::ListAllBenchmarks(sql)) {
      if (benchmark.rules.challenge() != rules.name() ||
          std::ranges::contains(definition_.phases, benchmark.name, &PhaseDefinition::benchmark))
        continue;
      benchmark.rules.clear_challenge();
      store::UpdateBenchmark(sql, benchmark);
      RecordChange(sql, benchmark.name, "no longer a phase; `remove` deletes the benchmark");
    }
    for (const PhaseDefinition& phase : definition_.phases)
      RETURN_IF_ERROR(phase.locate_error(StorePhase(sql, phase)));
    for (const PhaseDefinition& phase : definition_.phases)
      RETURN_IF_ERROR(phase.locate_error(CheckNewPhase(sql, phase)));
    return absl::OkStatus();
  }

  absl::Status StorePhase(Sql& sql, const PhaseDefinition& phase) {
    const std::string& name = phase.benchmark;
    const std::optional<store::Benchmark> existing = store::FindBenchmark(sql, name);
    if (existing && !existing->rules.challenge().empty() &&
        existing->rules.challenge() != definition_.rules.name())
      return MakeInputError("the benchmark belongs to the challenge ", existing->rules.challenge());
    if (prepared_.contains(name)) {
      const ReferenceIndex& index = prepared_[name].reference->index();
      const std::optional<ReferenceIndex> stored = FindStoredIndex(sql, name);
      // A source that was only moved or touched leaves the benchmark as it is.
      if (!stored || !HasSameSettings(*stored, index) || stored->digest() != index.digest())
        return ImportPhase(sql, phase, existing);
    }
    ASSIGN_OR_RETURN(const std::string change, ApplyRuleChange(references_, sql, name, phase.change,
                                                               options_.force, clock_()));
    if (!change.empty()) summary_.changes.push_back(absl::StrCat(name, ": ", change));
    return absl::OkStatus();
  }

  absl::Status ImportPhase(Sql& sql, const PhaseDefinition& phase,
                           const std::optional<store::Benchmark>& existing) {
    const std::string& name = phase.benchmark;
    PreparedReference& prepared = prepared_[name];
    const ReferenceIndex& index = prepared.reference->index();
    ASSIGN_OR_RETURN(const Rules rules, MakeRules(name, index, phase.change));
    if (existing) {
      if (const int64_t entry_count = CountEntries(sql, existing->id); entry_count > 0) {
        return MakeInputError(
            "the protocol, settings or reference differ from those of ",
            FormatCount(entry_count, "submission"), ". Run `endoeval-server rescore --name ", name,
            "` with the new settings and reference first; a new protocol needs `remove`.");
      }
      if (!options_.force) RETURN_IF_ERROR(RejectExposures(CompareRules(existing->rules, rules)));
      replaced_versions_.append_range(store::ListVersionsOfBenchmark(sql, name));
      store::DeleteBenchmark(sql, *existing);
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> warnings,
                     AddPreparedBenchmark(references_, sql, name, prepared.file,
                                          *prepared.reference, rules, options_.force, clock_()));
    prepared.is_stored = true;
    for (const std::string& warning : warnings)
      summary_.warnings.push_back(absl::StrCat(name, ": ", warning));
    const int private_count = store::FindBenchmark(sql, name)->rules.private_sequences_size();
    summary_.changes.push_back(absl::StrCat(
        name, existing ? ": imported again, " : ": new benchmark, ", index.protocol(), ", ",
        FormatCount(index.sequences_size(), "sequence"),
        private_count > 0 ? absl::StrCat(" of which ", private_count, " private") : ""));
    return absl::OkStatus();
  }

  // Repeats the guard against the phases that were stored after `phase`, so that the outcome does
  // not depend on their order.
  absl::Status CheckNewPhase(Sql& sql, const PhaseDefinition& phase) {
    const auto prepared = prepared_.find(phase.benchmark);
    if (prepared == prepared_.end() || !prepared->second.is_stored || options_.force)
      return absl::OkStatus();
    ASSIGN_OR_RETURN(
        Exposures exposures,
        FindExposures(sql, phase.benchmark, store::FindBenchmark(sql, phase.benchmark)->rules,
                      *prepared->second.reference));
    return RejectExposures(std::move(exposures));
  }

  void RecordChange(Sql& sql, const std::string& name, const std::string& change) {
    summary_.changes.push_back(absl::StrCat(name, ": ", change));
    RecordAuditEvent(sql, clock_(), "applied " + summary_.changes.back());
  }

  DataDirectory& directory_;
  ReferenceLoader& references_;
  const ChallengeDefinition& definition_;
  const ApplyOptions& options_;
  const WallClock& clock_;
  std::map<std::string, PreparedReference> prepared_;  // By benchmark name.
  std::vector<store::ReferenceVersion> replaced_versions_;
  ApplySummary summary_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reference>> OpenPhaseReference(const PhaseDefinition& phase) {
  absl::StatusOr<std::unique_ptr<Reference>> reference = OpenReference(phase.index);
  RETURN_IF_ERROR(phase.locate_error(reference.status()));
  RETURN_IF_ERROR(
      phase.locate_error(MakeRules(phase.benchmark, (*reference)->index(), phase.change).status()));
  return reference;
}

absl::StatusOr<ApplySummary> ApplyChallenge(DataDirectory& directory, ReferenceLoader& references,
                                            const ChallengeDefinition& definition,
                                            const ApplyOptions& options, const WallClock& clock) {
  return ApplyOperation(directory, references, definition, options, clock).Run();
}

}  // namespace endoeval
