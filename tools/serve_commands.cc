#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "server/admin/garbage_collection.h"
#include "server/common/log.h"
#include "server/rpc/server.h"
#include "server/web/http_server.h"
#include "tools/commands.h"
#include "tools/worker_pool.h"

namespace endoeval {
namespace {

constexpr timespec kGarbageCollectionInterval = {3600, 0};

struct ServeArguments {
  DataFlags data;
  WorkerFlags workers;
  std::string grpc = "127.0.0.1:50051", http = "127.0.0.1:8080";
  std::string certificate, key, public_grpc, public_url;
  bool behind_proxy = false;
  std::optional<double> team_gigabytes, retention_days;
  int idle_seconds = 60, forms_per_hour = kDefaultFormsPerHour;
};

absl::Status ValidateLimitFlags(const ServeArguments& arguments) {
  const auto is_invalid = [](std::optional<double> value) {
    return value && !(*value >= 0 && *value < 1e9);
  };
  if (is_invalid(arguments.team_gigabytes))
    return MakeInputError("--team-space must be in [0, 1e9) GB, got ", *arguments.team_gigabytes);
  if (is_invalid(arguments.retention_days))
    return MakeInputError("--keep-uploads must be in [0, 1e9) days, got ",
                          *arguments.retention_days);
  if (arguments.idle_seconds < 1 || arguments.idle_seconds > 86400) {
    return MakeInputError("--idle-timeout must be in [1, 86400] seconds, got ",
                          arguments.idle_seconds);
  }
  if (arguments.forms_per_hour < 1)
    return MakeInputError("--form-rate must be at least 1, got ", arguments.forms_per_hour);
  return absl::OkStatus();
}

absl::StatusOr<Listener> MakeListener(const ServeArguments& arguments, const std::string& address) {
  Listener listener;
  ASSIGN_OR_RETURN(listener.address, Address::Parse(address));
  listener.idle_timeout = absl::Seconds(arguments.idle_seconds);
  if (arguments.certificate.empty() != arguments.key.empty())
    return MakeInputError("--tls-cert and --tls-key must be specified together");
  if (!arguments.certificate.empty()) {
    ASSIGN_OR_RETURN(listener.certificate, ReadSmallFile(arguments.certificate));
    ASSIGN_OR_RETURN(listener.private_key, ReadSmallFile(arguments.key));
    if (listener.certificate.empty() || listener.private_key.empty())
      return MakeInputError("the certificate or the key is an empty file");
  }
  if (listener.address.IsLoopback() || listener.has_tls() || arguments.behind_proxy)
    return listener;
  return MakeInputError(
      address,
      " is reachable from other machines, and tokens would be sent unencrypted. Pass --tls-cert "
      "and --tls-key, or --behind-proxy if a reverse proxy terminates TLS.");
}

// Returns the URL at which participants reach `listener`.
std::string FormatPublicAddress(const Listener& listener, int port) {
  Address address{listener.address.host, port};
  char host[HOST_NAME_MAX + 1] = {};
  if ((address.host == "0.0.0.0" || address.host == "::") && gethostname(host, HOST_NAME_MAX) == 0)
    address.host = host;
  return (listener.has_tls() ? "https://" : "http://") + address.ToString();
}

// Configures signals and the open-file limit. Returns the blocked signals that request a shutdown.
// REQUIRES: this program has started no thread yet, so that all threads inherit the signal mask.
sigset_t PrepareProcess() {
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  // A library may have started threads before main(), as OpenBLAS does. They block no signals, so
  // the handler forwards signals from them to this thread, which waits for them.
  static const pthread_t waiter = pthread_self();
  for (const int stop_signal : {SIGINT, SIGTERM})
    std::signal(stop_signal, [](int signal_number) { pthread_kill(waiter, signal_number); });
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // Exceeding RLIMIT_FSIZE becomes a write error.
  if (rlimit file_limit{}; getrlimit(RLIMIT_NOFILE, &file_limit) == 0) {
    file_limit.rlim_cur = file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &file_limit);
  }
  return stop_signals;
}

absl::Status RunServe(const ServeArguments& arguments) {
  RETURN_IF_ERROR(ValidateLimitFlags(arguments));
  ASSIGN_OR_RETURN(const Listener grpc, MakeListener(arguments, arguments.grpc));
  ASSIGN_OR_RETURN(const Listener http, MakeListener(arguments, arguments.http));
  const sigset_t stop_signals = PrepareProcess();
  ASSIGN_OR_RETURN(const auto context,
                   arguments.data.OpenContext(DataDirectory::Mode::kCreateIfMissing));
  if (arguments.team_gigabytes)
    context->limits.max_stored_bytes = static_cast<uint64_t>(*arguments.team_gigabytes * 1e9);
  std::optional<File> lock;
  if (arguments.data.database.empty()) {
    ASSIGN_OR_RETURN(lock, context->directory().TryLock(DataDirectory::kServeLock));
    if (!lock)
      return MakeInputError("another server is using ", arguments.data.path,
                            "; multiple servers require PostgreSQL");
    // Requeues the jobs of the previous server. With PostgreSQL, lease expiry does this.
    RETURN_IF_ERROR(JobQueue(context->database(), context->clock)
                        .ReleaseJobs("", FailureSource::kServerShutdown));
  }

  LeaderboardCache leaderboards(context->database(), context->references());
  Router router(
      MakeCatalog(*context), TeamAccounts(context->database(), context->clock), leaderboards,
      {.forms_per_hour = arguments.forms_per_hour, .is_behind_proxy = arguments.behind_proxy});
  ASSIGN_OR_RETURN(WorkerPool workers,
                   WorkerPool::Start(*context, arguments.data, arguments.workers));
  std::unique_ptr<RpcServer> rpc;
  ASSIGN_OR_RETURN(const auto web, HttpServer::Bind(http));
  ASSIGN_OR_RETURN(rpc, RpcServer::Start(*context, leaderboards, grpc));

  std::error_code error;
  Router::Options& options = router.options();
  options.client_path =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("endoeval");
  options.addresses = {
      arguments.public_grpc.empty() ? FormatPublicAddress(grpc, rpc->port())
                                    : arguments.public_grpc,
      arguments.public_url.empty() ? FormatPublicAddress(http, web->port()) : arguments.public_url,
      std::filesystem::exists(options.client_path, error)};
  options.is_ready = [&] { return workers.is_ready(); };
  options.collect_metrics = [&] {
    MetricFamilies families = workers.CollectMetrics();
    families.append_range(rpc->call_limiter().CollectMetrics());
    return families;
  };
  RETURN_IF_ERROR(web->Serve(router));
  LogInfo("serving", {{"grpc", options.addresses.grpc}, {"pages", options.addresses.base_url}});
  PrintOutput(absl::StrCat("Submissions: ", options.addresses.grpc,
                           "\nPages: ", options.addresses.base_url, "\n"))
      .IgnoreError();

  do {
    const absl::Status status =
        CollectGarbage(context->directory(), context->clock(),
                       arguments.retention_days ? absl::Hours(24 * *arguments.retention_days)
                                                : absl::InfiniteDuration());
    if (!status.ok()) LogError("sweep_failed", {{"error", std::string(status.message())}});
  } while (sigtimedwait(&stop_signals, nullptr, &kGarbageCollectionInterval) < 0);
  LogInfo("draining");
  rpc->SetServing(false);
  workers.DrainWorkers();
  return absl::OkStatus();
}

absl::Status RunWorker(const ServeArguments& arguments) {
  if (arguments.data.database.empty())
    return MakeInputError(
        "a standalone worker requires PostgreSQL; with SQLite, pass --workers to `serve`");
  const sigset_t stop_signals = PrepareProcess();
  ASSIGN_OR_RETURN(const auto context,
                   arguments.data.OpenContext(DataDirectory::Mode::kCreateIfMissing));
  ASSIGN_OR_RETURN(WorkerPool workers,
                   WorkerPool::Start(*context, arguments.data, arguments.workers));
  while (sigwaitinfo(&stop_signals, nullptr) < 0) {
  }
  workers.DrainWorkers();
  return absl::OkStatus();
}

}  // namespace

void DeclareServeCommands(Command program) {
  auto [serve, arguments] = DeclareDataCommand(
      program, "serve", "Accept submissions, score them, and serve the pages", RunServe);
  serve.AddOption("--grpc", &arguments.grpc, "The listen address for the client")
      .SetValueName("HOST:PORT");
  serve.AddOption("--http", &arguments.http, "The listen address for the web pages")
      .SetValueName("HOST:PORT");
  arguments.workers.Declare(serve);
  serve
      .AddOption("--team-space", &arguments.team_gigabytes,
                 "Upload storage per team (default: 200, or half of the disk if teams share it)")
      .SetValueName("GB")
      .SetGroup("Limits");
  serve
      .AddOption("--keep-uploads", &arguments.retention_days,
                 "Retention of scored files, which a rescore needs (default: unlimited)")
      .SetValueName("DAYS")
      .SetGroup("Limits");
  serve
      .AddOption("--idle-timeout", &arguments.idle_seconds,
                 "The idle timeout of a connection or stream (default 60)")
      .SetValueName("SECONDS")
      .SetGroup("Limits");
  serve
      .AddOption("--form-rate", &arguments.forms_per_hour,
                 "Forms per hour from one network address, and sign-ins of one team (default 100)")
      .SetValueName("N")
      .SetGroup("Limits");
  const char* group = "Remote access";
  serve
      .AddOption("--tls-cert", &arguments.certificate,
                 "The certificate chain for both ports, as PEM")
      .SetValueName("FILE")
      .SetGroup(group);
  serve.AddOption("--tls-key", &arguments.key, "The certificate's private key")
      .SetValueName("FILE")
      .SetGroup(group);
  serve.AddOption("--behind-proxy", &arguments.behind_proxy, "A reverse proxy terminates TLS")
      .SetGroup(group);
  serve
      .AddOption("--public-grpc", &arguments.public_grpc,
                 "The submission address that the web pages display")
      .SetValueName("HOST:PORT")
      .SetGroup(group);
  serve.AddOption("--public-url", &arguments.public_url, "The base URL that the web pages display")
      .SetValueName("URL")
      .SetGroup(group);
  serve.SetExamples({"endoeval-server serve --data data",
                     "endoeval-server serve --data data --grpc 0.0.0.0:50051 --http 0.0.0.0:8443 "
                     "--tls-cert chain.pem --tls-key key.pem"});

  auto [worker, worker_arguments] = DeclareDataCommand(
      program, "worker", "Score the submissions that servers on other machines accept", RunWorker);
  worker_arguments.workers.Declare(worker);
  DeclareScoringProcess(program);
}

}  // namespace endoeval
