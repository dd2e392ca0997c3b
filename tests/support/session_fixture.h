// A fixture that scores small in-memory frames on the CPU.
#pragma once

#include <list>

#include "kernels/cpu/backend.h"
#include "scoring/scoring_session.h"
#include "tests/support/temporary_directory.h"

namespace endoeval::testing {

class SessionFixture : public ::testing::Test {
 protected:
  // Returns a depth map of one row.
  TensorView MakeDepth(std::vector<float> values) {
    const Size size{static_cast<int>(values.size()), 1};
    return {storage_.emplace_back(std::move(values)).data(), ElementType::kFloat32, size};
  }

  // Returns an image of one colour, whose channels are in [0, 255].
  TensorView MakeImage(Size size, float red, float green, float blue) {
    const std::vector<float>& color =
        storage_.emplace_back(std::vector{red / 255, green / 255, blue / 255});
    return {color.data(), ElementType::kFloat32, size, 3, Strides{0, 0, 1}};
  }

  absl::StatusOr<v1::Result> ScoreFrames(const std::string& protocol,
                                         const std::vector<FrameInput>& frames) {
    ASSIGN_OR_RETURN(const auto session, ScoringSession::Create(protocol, options_));
    RETURN_IF_ERROR(session->AddFrames(frames, *backend_));
    return session->ComputeResult();
  }

  ScoringOptions options_;
  std::unique_ptr<Backend> backend_ = cpu::CreateBackend();
  std::list<std::vector<float>> storage_;
};

}  // namespace endoeval::testing
