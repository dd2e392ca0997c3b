#include "base/process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

namespace endoeval {

absl::StatusOr<Process> Process::Start(const std::vector<std::string>& arguments,
                                       const char* program) {
  const auto make_error = [&](int error) {
    return MakeInternalError("cannot start ", arguments[0], ": ",
                             std::generic_category().message(error));
  };
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) return make_error(errno);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signal_mask;
  sigemptyset(&signal_mask);
  posix_spawnattr_setsigmask(&attributes, &signal_mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t id = 0;
  const int error = posix_spawnp(&id, program != nullptr ? program : argv[0], &actions, &attributes,
                                 argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(sockets[1]);
  Process process(error == 0 ? id : 0, sockets[0]);
  if (error != 0) return make_error(error);
  return process;
}

Process::~Process() {
  if (id_ > 0) {
    kill(id_, SIGKILL);
    Wait();
  }
  if (socket_ >= 0) close(socket_);
}

size_t Process::Read(std::span<uint8_t> output) const {
  size_t read_size = 0;
  while (read_size < output.size()) {
    const ssize_t byte_count = read(socket_, output.data() + read_size, output.size() - read_size);
    if (byte_count > 0) read_size += byte_count;
    if (byte_count == 0 || (byte_count < 0 && errno != EINTR)) break;
  }
  return read_size;
}

std::string Process::ReadAll() const {
  std::string text;
  uint8_t buffer[4096];
  while (const size_t byte_count = Read(buffer)) text.append(buffer, buffer + byte_count);
  return text;
}

int Process::Wait() {
  int status = 0;
  while (id_ > 0 && waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace endoeval
