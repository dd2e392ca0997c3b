// A child process, started without a shell.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace endoeval {

// The child's stdin and stdout are one socket, whose peer this object owns. The child inherits
// stderr. The destructor kills a child that is still running. Not thread-safe.
class Process {
 public:
  // Runs `program`, or `arguments[0]` if it is null. Searches PATH.
  static absl::StatusOr<Process> Start(const std::vector<std::string>& arguments,
                                       const char* program = nullptr);

  Process(Process&& other) noexcept
      : id_(std::exchange(other.id_, 0)), socket_(std::exchange(other.socket_, -1)) {}
  Process& operator=(Process&& other) noexcept {
    std::swap(id_, other.id_);
    std::swap(socket_, other.socket_);
    return *this;
  }
  ~Process();

  pid_t id() const { return id_; }
  int socket() const { return socket_; }

  // Returns the number of bytes read, which is less than output.size() only at the end of the
  // stream.
  size_t Read(std::span<uint8_t> output) const;
  std::string ReadAll() const;

  // Waits for the child. Returns its exit code, or 128 plus the number of the terminating signal.
  int Wait();

 private:
  Process(pid_t id, int socket) : id_(id), socket_(socket) {}
  pid_t id_;
  int socket_;
};

}  // namespace endoeval
