#include "server/queue/supervisor.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/sha256.h"
#include "server/common/log.h"

namespace endoeval {
namespace {

constexpr char kNotifyMessage = 'r';
constexpr char kDrainMessage = 'd';

// If the socket buffer is full, the message is dropped: the peer already has unread notifications.
void SendMessage(int socket, char message) {
  send(socket, &message, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Calls `notify` at the start and after each notification of `event`, until a stop is requested.
void ForwardNotifications(const EventCount& event, const std::stop_token& stop_token,
                          absl::FunctionRef<void()> notify) {
  while (true) {
    const uint64_t epoch = event.epoch();
    notify();
    if (stop_token.stop_requested()) return;
    event.Wait(epoch, absl::Minutes(1), stop_token);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Supervisor>> Supervisor::Start(JobQueue queue, QueueEvents& events,
                                                              std::vector<std::string> command) {
  std::unique_ptr<Supervisor> supervisor(
      new Supervisor(std::move(queue), events, std::move(command)));
  RETURN_IF_ERROR(supervisor->SpawnWorker());
  Supervisor* self = supervisor.get();
  self->watcher_ = std::jthread([self] { self->MonitorWorker(); });
  self->forwarder_ = std::jthread([self] {
    ForwardNotifications(self->events_.job_queued, self->stop_source_.get_token(),
                         [self] { self->SendToWorker(kNotifyMessage); });
  });
  return supervisor;
}

absl::Status Supervisor::SpawnWorker() {
  name_ = GenerateRandomHex(8);
  std::vector<std::string> arguments = command_;
  arguments.insert(arguments.end(), {"--name", name_});
  // Uses /proc/self/exe, so that the worker has this version even if an upgrade replaced the file.
  ASSIGN_OR_RETURN(Process process, Process::Start(arguments, "/proc/self/exe"));
  {
    const std::scoped_lock lock(mutex_);
    process_ = std::move(process);
  }
  uint8_t first_message[1];
  if (process_->Read(first_message) == 0) return MakeInternalError("the worker did not start");
  is_ready_ = true;
  LogInfo("worker_started", {{"worker_pid", process_->id()}});
  return absl::OkStatus();
}

void Supervisor::MonitorWorker() {
  const std::stop_token stop_token = stop_source_.get_token();
  absl::Duration backoff = absl::ZeroDuration();
  while (true) {
    const absl::Time start_time = absl::Now();
    if (stop_token.stop_requested()) SendToWorker(kDrainMessage);
    for (uint8_t message[1]; process_->Read(message) == 1;) events_.submission_updated.NotifyAll();
    is_ready_ = false;
    const int exit_code = process_->Wait();
    // If this fails, the job is requeued when its lease expires.
    queue_
        .ReleaseJobs(name_, stop_token.stop_requested() ? FailureSource::kServerShutdown
                                                        : FailureSource::kJob)
        .IgnoreError();
    events_.submission_updated.NotifyAll();
    if (stop_token.stop_requested()) break;
    ++restart_count_;
    LogError("worker_ended", {{"code", exit_code}});
    backoff = absl::Now() - start_time > absl::Seconds(10)
                  ? absl::ZeroDuration()
                  : std::min(absl::Seconds(2), 2 * backoff + absl::Milliseconds(10));
    if (WaitForStop(stop_token, backoff)) break;
    if (const absl::Status status = SpawnWorker(); !status.ok())
      LogError("worker_not_started", {{"error", std::string(status.message())}});
  }
  monitor_finished_.NotifyAll();
}

void Supervisor::SendToWorker(char message) {
  const std::scoped_lock lock(mutex_);
  SendMessage(process_->socket(), message);
}

void Supervisor::Stop(absl::Duration timeout) {
  if (!stop_source_.request_stop() || !watcher_.joinable()) return;
  SendToWorker(kDrainMessage);
  monitor_finished_.Wait(0, timeout);
  {
    const std::scoped_lock lock(mutex_);
    shutdown(process_->socket(), SHUT_WR);  // The worker exits at the end of its input.
  }
  watcher_.join();
  forwarder_.join();
}

absl::Status RunSupervised(Worker& worker, QueueEvents& events) {
  prctl(PR_SET_NAME, "endoeval-worker");
  // Serving pages and uploads has priority over scoring.
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5);
  // Ctrl-C signals the whole process group, but only the server controls the shutdown.
  std::signal(SIGINT, SIG_IGN);
  const std::jthread forwarder([&](const std::stop_token& stop_token) {
    ForwardNotifications(events.submission_updated, stop_token,
                         [] { SendMessage(STDOUT_FILENO, kNotifyMessage); });
  });
  std::jthread listener([&](const std::stop_token& stop_token) {
    for (char message = 0; read(STDIN_FILENO, &message, 1) == 1;)
      message == kDrainMessage ? worker.RequestDrain() : events.job_queued.NotifyAll();
    if (!stop_token.stop_requested()) std::_Exit(kExitSuccess);
  });
  absl::Status status = worker.RunJobs();
  listener.request_stop();
  shutdown(STDIN_FILENO, SHUT_RD);
  return status;
}

}  // namespace endoeval
