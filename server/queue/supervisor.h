// Runs a worker as a child process and restarts it, so that a decoder crash or a sticky CUDA error
// terminates only that process. The two processes share the database, and exchange notifications
// over a socket.
#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "base/process.h"
#include "server/queue/worker.h"

namespace endoeval {

// Thread-safe.
class Supervisor {
 public:
  // Starts this executable with the arguments `command` and "--name NAME". Returns when the worker
  // is ready, or fails if it exits first. `events` must outlive the supervisor.
  static absl::StatusOr<std::unique_ptr<Supervisor>> Start(JobQueue queue, QueueEvents& events,
                                                           std::vector<std::string> command);

  // Waits up to `timeout` for the running job, then requeues it.
  void Stop(absl::Duration timeout);
  ~Supervisor() { Stop(absl::ZeroDuration()); }

  bool is_ready() const { return is_ready_ && !stop_source_.stop_requested(); }
  int restart_count() const { return restart_count_; }

 private:
  Supervisor(JobQueue queue, QueueEvents& events, std::vector<std::string> command)
      : queue_(std::move(queue)), events_(events), command_(std::move(command)) {}

  absl::Status SpawnWorker();
  void MonitorWorker();
  void SendToWorker(char message);

  JobQueue queue_;
  QueueEvents& events_;
  std::vector<std::string> command_;
  std::string name_;
  std::mutex mutex_;  // Guards `process_`, which only the `watcher_` thread replaces.
  std::optional<Process> process_;
  std::atomic<bool> is_ready_ = false;
  std::atomic<int> restart_count_ = 0;
  std::stop_source stop_source_;
  EventCount monitor_finished_;
  std::jthread watcher_, forwarder_;
};

// Runs `worker` in the child process, which exits immediately if the server does.
absl::Status RunSupervised(Worker& worker, QueueEvents& events);

}  // namespace endoeval
