// Scores two synthetic depth maps in memory, whose predictions are 10% and 30% too large.
#include <iostream>
#include <vector>

#include "kernels/backend_factory.h"
#include "scoring/scoring_session.h"

namespace {

using endoeval::ElementType;
using endoeval::TensorView;

absl::Status ScoreArrays() {
  endoeval::ScoringOptions options;
  options.settings.set_align("none");
  ASSIGN_OR_RETURN(const auto session, endoeval::ScoringSession::Create("scared-depth", options));
  ASSIGN_OR_RETURN(const auto backend, endoeval::CreateBackend(endoeval::BackendChoice::kAuto));

  const endoeval::Size size{320, 256};
  const std::vector<uint16_t> reference(size.pixel_count(), 50);
  for (const int index : {0, 1}) {
    const std::vector<float> prediction(size.pixel_count(), index == 0 ? 55 : 65);
    RETURN_IF_ERROR(session->AddFrame(
        {.id = {"sequence_1", index},
         .reference = endoeval::ReferenceImage{{reference.data(), ElementType::kUint16, size}},
         .prediction = TensorView{prediction.data(), ElementType::kFloat32, size}},
        *backend));
  }

  ASSIGN_OR_RETURN(const endoeval::v1::Result result, session->ComputeResult());
  std::cout << "abs_rel " << result.metrics().at("abs_rel") << "\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = ScoreArrays();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
