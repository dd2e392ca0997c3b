// endoeval._core: the bindings behind endoeval.Evaluator. _core.pyi declares them.
#include <google/protobuf/util/json_util.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "base/version.h"
#include "io/lpips_weights.h"
#include "kernels/cpu/backend.h"
#include "python/batch_scoring.h"
#include "python/errors.h"
#include "python/state_rows.h"
#include "report/json.h"
#include "scoring/option_validation.h"

namespace endoeval::python {
namespace {

namespace nb = nanobind;

std::string FormatOptionAsKeyword(const std::string& name, const std::string& value) {
  if (name == "inverse_depth") return R"(kind="inverse-depth")";
  if (name.ends_with("mask")) return name + "s";
  if (value.empty()) return name;
  const bool is_number = value.find_first_not_of("0123456789.e+-") == std::string::npos;
  return is_number ? absl::StrCat(name, "=", value) : absl::StrCat(name, "=\"", value, "\"");
}

absl::Status ParseJson(const std::string& json, google::protobuf::Message& message) {
  const auto status = google::protobuf::util::JsonStringToMessage(json, &message);
  return status.ok() ? absl::OkStatus() : MakeInputError(status.message().ToString());
}

absl::StatusOr<MetricSet> CreateMetrics(const std::string& protocol_name,
                                        const std::string& settings_json,
                                        const std::string& options_json,
                                        const std::string& lpips_weights_path) {
  ASSIGN_OR_RETURN(const Protocol* protocol, FindProtocol(protocol_name));
  ScoringOptions options{.option_formatter = FormatOptionAsKeyword};
  RETURN_IF_ERROR(ParseJson(settings_json, options.settings));
  RETURN_IF_ERROR(ParseJson(options_json, options.prediction));
  if (!lpips_weights_path.empty()) {
    ASSIGN_OR_RETURN(
        const auto network,
        AnnotateStatus("lpips_weights", ReadLpipsWeights(MakeFileRegion(lpips_weights_path))));
    options.SetLpipsNetwork(network);
  }
  ASSIGN_OR_RETURN(options.settings, ApplyOverrides(*protocol, protocol->settings, options.settings,
                                                    FormatOptionAsKeyword));
  return MetricSet::Create(protocol_name, std::move(options));
}

std::string CopyBytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

class Session {
 public:
  Session(MetricSet metric_set, std::string rank_by, std::shared_ptr<Backend> cpu_backend)
      : session_(std::move(metric_set)),
        rank_by_(std::move(rank_by)),
        cpu_backend_(std::move(cpu_backend)) {
    if (!rank_by_.empty()) RaiseIfError(session_.metric_set().CheckRankBy(rank_by_));
  }

  // The copy shares the metrics and the scratch memory.
  std::unique_ptr<Session> CreateEmptyCopy() const {
    return std::make_unique<Session>(metric_set(), rank_by_, cpu_backend_);
  }

  const MetricSet& metric_set() const { return session_.metric_set(); }

  void AddBatch(InputBatch& batch, const std::string& sequence, const std::string& condition,
                const std::vector<int64_t>& frame_indices, const std::string& backend) {
    if (frame_indices.size() != batch.frames.size())
      RaiseIfError(MakeInputError("frame_indices: expected ", batch.frames.size(), " indices, got ",
                                  frame_indices.size()));
    for (auto [frame, index] : std::views::zip(batch.frames, frame_indices)) {
      frame.id = {sequence, index};
      frame.condition = condition;
    }
    RaiseIfError(ScoreBatch(session_, batch, *cpu_backend_,
                            backend == "auto"  ? BackendChoice::kAuto
                            : backend == "cpu" ? BackendChoice::kCpu
                                               : BackendChoice::kCuda));
  }

  std::string ComputeJson() const {
    return GetValueOrRaise([&]() -> absl::StatusOr<std::string> {
      const nb::gil_scoped_release release;
      ASSIGN_OR_RETURN(v1::Result result, session_.ComputeResult());
      if (!rank_by_.empty()) result.set_rank_by(rank_by_);
      return ToJson(result);
    }());
  }

  StateRows GetState() const { return ExportState(session_.GetState()); }
  void MergeState(const StateRows& rows) {
    RaiseIfError(session_.MergeState(GetValueOrRaise(ImportState(rows, metric_set()))));
  }

 private:
  ScoringSession session_;
  std::string rank_by_;
  std::shared_ptr<Backend> cpu_backend_;
};

void DefineBatch(nb::module_& module) {
  using Arrays = std::vector<Array>;
  nb::class_<InputBatch>(module, "Batch")
      .def("__len__", [](const InputBatch& batch) { return batch.frames.size(); })
      .def_static("from_pixels",
                  [](const Session& session, Arrays predictions, Arrays references, Arrays masks,
                     Arrays exclude_masks, Arrays overlap_masks) {
                    return GetValueOrRaise(MakePixelBatch(
                        session.metric_set(),
                        {std::move(predictions), std::move(references), std::move(masks),
                         std::move(exclude_masks), std::move(overlap_masks)}));
                  })
      .def_static(
          "from_trajectory",
          [](const Session& session, const nb::bytes& prediction, const nb::bytes& reference,
             const std::string& convention, const std::string& quaternion_order) {
            return GetValueOrRaise(MakeTrajectoryBatch(session.metric_set(), CopyBytes(prediction),
                                                       CopyBytes(reference), convention,
                                                       quaternion_order));
          })
      .def_static(
          "from_matches", [](const std::vector<nb::bytes>& predictions, const nb::bytes& transforms,
                             const std::array<Matrix3, 2>& intrinsics,
                             std::pair<int, int> image_size, bool is_static) {
            return GetValueOrRaise(MakeMatchBatch(
                predictions | std::views::transform(CopyBytes) | std::ranges::to<std::vector>(),
                CopyBytes(transforms), {intrinsics[0], intrinsics[1]},
                {image_size.first, image_size.second}, is_static));
          });
}

void DefineSession(nb::module_& module) {
  nb::class_<Session>(module, "Session")
      .def("__init__",
           [](Session* self, const std::string& protocol, const std::string& settings_json,
              const std::string& options_json, const std::string& rank_by,
              const std::string& lpips_weights_path) {
             std::construct_at(self,
                               GetValueOrRaise(CreateMetrics(protocol, settings_json, options_json,
                                                             lpips_weights_path)),
                               rank_by, cpu::CreateBackend());
           })
      .def("create_empty_copy", &Session::CreateEmptyCopy)
      .def_prop_ro("settings",
                   [](const Session& session) {
                     return session.metric_set().options().settings.ShortDebugString();
                   })
      .def_prop_ro("frame_kind",
                   [](const Session& session) {
                     constexpr const char* kNames[] = {"depth", "image", "trajectory", "matches"};
                     return kNames[std::to_underlying(session.metric_set().frame_kind())];
                   })
      .def_prop_ro("conditions",
                   [](const Session& session) { return session.metric_set().conditions(); })
      .def("add_batch", &Session::AddBatch)
      .def("compute_json", &Session::ComputeJson)
      .def("get_state", &Session::GetState)
      .def("merge_state", &Session::MergeState);
}

}  // namespace
}  // namespace endoeval::python

NB_MODULE(_core, module) {           // NOLINT: the macro takes `module` by value.
  using namespace endoeval::python;  // NOLINT(google-build-using-namespace)
  module.attr("VERSION") = std::string(endoeval::GetVersion());
  module.def("check_gpu", [] { RaiseIfError(CheckGpu()); });
  DefineSession(module);
  DefineBatch(module);
}
