// The horizontal half of bilinear resizing, done once for each prediction. The passes over a frame
// then blend two stretched rows as they read them, so no resized frame is stored.
#pragma once

#include <map>

#include "kernels/cuda/batch.cuh"
#include "kernels/cuda/depth_job.cuh"

namespace endoeval::cuda {

struct StretchJob {
  const float* source;
  const int* source_rows;  // For each stretched row, its row in `source`.
  const Tap* column_taps;
  float* stretched_rows;
  int source_width, width, row_count;
};

class RowStretcher {
 public:
  explicit RowStretcher(Batch& batch) : batch_(batch) {}

  // Sets job.stretched_rows and job.row_taps, for job.prediction of `source_size`.
  void AddJob(DepthJob& job, Size source_size, Size size);

  // Queues the kernel that fills the stretched rows of all added jobs.
  void LaunchKernel(const DepthOptions& options);

 private:
  // Only the source rows that a tap reads are stretched: at most two for each row of the result.
  struct RowPlan {
    const Tap* taps = nullptr;
    const int* source_rows = nullptr;
    int row_count = 0;
  };

  const Tap* GetColumnTaps(int source_width, int width);
  RowPlan GetRowPlan(int source_height, int height);

  Batch& batch_;
  std::vector<StretchJob> jobs_;
  std::map<std::pair<int, int>, const Tap*> column_taps_;
  std::map<std::pair<int, int>, RowPlan> row_plans_;
};

}  // namespace endoeval::cuda
