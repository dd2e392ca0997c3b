// The scoring processes of one machine, under `serve` or `worker`.
#pragma once

#include "server/common/monitoring.h"
#include "server/queue/supervisor.h"
#include "tools/commands.h"
#include "tools/reference_flags.h"

namespace endoeval {

struct WorkerFlags {
  BackendFlag backend;
  std::optional<int> count;
  std::optional<double> gpu_gigabytes;
  int stall_seconds = 120;

  void Declare(Command command);
};

class WorkerPool {
 public:
  // Starts `flags.count` workers; by default one per GPU, and at least one.
  // REQUIRES: this program has started no thread yet, because this function calls setenv().
  static absl::StatusOr<WorkerPool> Start(ChallengeContext& context, const DataFlags& data,
                                          const WorkerFlags& flags);

  // Waits up to 30 s for the running jobs, then requeues them.
  void DrainWorkers();

  // True if any worker is ready, or if the pool is empty because other machines score.
  bool is_ready() const;
  MetricFamilies CollectMetrics() const;

 private:
  std::vector<std::unique_ptr<Supervisor>> supervisors_;
};

// Declares the hidden subcommand that a Supervisor starts.
void DeclareScoringProcess(Command program);

}  // namespace endoeval
