#include "tools/worker_pool.h"

#include "absl/strings/str_split.h"
#include "base/parallel.h"
#include "kernels/cuda/backend.h"
#include "server/common/log.h"

namespace endoeval {
namespace {

constexpr absl::Duration kDrainTimeout = absl::Seconds(30);

struct WorkerArguments {
  DataFlags data;
  WorkerFlags flags;
  std::string name;
  int gpu_index = 0, workers_per_gpu = 1;
};

// Restricts CUDA_VISIBLE_DEVICES to the visible GPU at `index`.
void SelectGpu(int index) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::vector<std::string> names = absl::StrSplit(visible != nullptr ? visible : "", ',');
  setenv("CUDA_VISIBLE_DEVICES",
         (visible != nullptr ? names.at(index) : absl::StrCat(index)).c_str(), /*overwrite=*/1);
}

absl::Status RunScoringProcess(const WorkerArguments& arguments) {
  SelectGpu(arguments.gpu_index);
  const WorkerFlags& flags = arguments.flags;
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  DeviceCacheBudget budget{{}, arguments.workers_per_gpu};
  if (flags.gpu_gigabytes) budget.bytes = static_cast<size_t>(*flags.gpu_gigabytes * 1e9);
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Backend> backend,
      CreateBackend(
          flags.backend.choice(),
          [](const std::string& reason) { LogInfo("using_cpu", {{"because", reason}}); }, budget));
  Worker worker(JobQueue(context->database(), context->clock), context->events,
                context->directory(), context->references(), *backend,
                {arguments.name, absl::Seconds(flags.stall_seconds)});
  return RunSupervised(worker, context->events);
}

}  // namespace

void WorkerFlags::Declare(Command command) {
  backend.Declare(command);
  command
      .AddOption("--workers", &count,
                 "The number of scoring processes (default: one per GPU, at least one)")
      .SetValueName("N");
  command
      .AddOption(
          "--gpu-memory", &gpu_gigabytes,
          "GPU memory per worker for cached references (default: half of the free memory, shared "
          "by the workers)")
      .SetValueName("GB")
      .SetGroup("Limits");
  command
      .AddOption("--stall-timeout", &stall_seconds,
                 "The maximum time to score one frame (default 120)")
      .SetValueName("SECONDS")
      .SetGroup("Limits");
}

absl::StatusOr<WorkerPool> WorkerPool::Start(ChallengeContext& context, const DataFlags& data,
                                             const WorkerFlags& flags) {
  const int min_count = data.database.empty() ? 1 : 0;
  if (flags.count && (*flags.count < min_count || *flags.count > 64))
    return MakeInputError("--workers must be in [1, 64], or 0 with PostgreSQL, got ", *flags.count);
  if (flags.stall_seconds < 1)
    return MakeInputError("--stall-timeout must be at least 1 second, got ", flags.stall_seconds);
  if (flags.gpu_gigabytes && !(*flags.gpu_gigabytes >= 0 && *flags.gpu_gigabytes < 1e9))
    return MakeInputError("--gpu-memory must be in [0, 1e9) GB, got ", *flags.gpu_gigabytes);
  // The URL may contain a password, which other users could read on the command line.
  setenv("ENDOEVAL_DATABASE", data.database.c_str(), /*overwrite=*/1);
  const int gpu_count = flags.backend.choice() == BackendChoice::kCpu || flags.count == 0
                            ? 1
                            : std::max(1, cuda::CountGpus());
  WorkerPool workers;
  const int count = flags.count.value_or(gpu_count);
  for (int i = 0; i < count; ++i) {
    std::vector<std::string> command = {
        "endoeval-server", "worker-process",
        "--data",          data.path,
        "--backend",       flags.backend.name,
        "--stall-timeout", absl::StrCat(flags.stall_seconds),
        "--gpu",           absl::StrCat(i % gpu_count),
        "--sharers",       absl::StrCat((count + gpu_count - 1) / gpu_count)};
    if (flags.gpu_gigabytes)
      command.insert(command.end(), {"--gpu-memory", absl::StrCat(*flags.gpu_gigabytes)});
    ASSIGN_OR_RETURN(workers.supervisors_.emplace_back(),
                     Supervisor::Start(JobQueue(context.database(), context.clock), context.events,
                                       std::move(command)));
  }
  context.ListenForNotifications();
  return workers;
}

void WorkerPool::DrainWorkers() {
  ParallelFor(supervisors_.size(), static_cast<int>(supervisors_.size()),
              [&](size_t i, int /*thread*/) {
                supervisors_[i]->Stop(kDrainTimeout);
                return absl::OkStatus();
              })
      .IgnoreError();
}

bool WorkerPool::is_ready() const {
  return supervisors_.empty() || std::ranges::any_of(supervisors_, [](const auto& supervisor) {
           return supervisor->is_ready();
         });
}

MetricFamilies WorkerPool::CollectMetrics() const {
  int ready_count = 0, restart_count = 0;
  for (const auto& supervisor : supervisors_) {
    ready_count += static_cast<int>(supervisor->is_ready());
    restart_count += supervisor->restart_count();
  }
  prometheus::MetricFamily ready_workers{
      "endoeval_workers_ready", "Workers that can score.", prometheus::MetricType::Gauge, {}};
  prometheus::MetricFamily restarts{"endoeval_worker_restarts_total",
                                    "Restarts of worker processes.",
                                    prometheus::MetricType::Counter,
                                    {}};
  AddSample(ready_workers, ready_count);
  AddSample(restarts, restart_count);
  return {std::move(ready_workers), std::move(restarts)};
}

void DeclareScoringProcess(Command program) {
  auto [command, arguments] = DeclareDataCommand(program, "worker-process", "", RunScoringProcess);
  command.AddOption("--name", &arguments.name, "").SetRequired();
  command.AddOption("--gpu", &arguments.gpu_index, "");
  command.AddOption("--sharers", &arguments.workers_per_gpu, "");
  arguments.flags.Declare(command);
}

}  // namespace endoeval
