// Transactions on a pool of connections.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "server/store/sql.h"

namespace endoeval {

// True if `status` reports that a Database could not reach its server.
bool IsDatabaseUnavailable(const absl::Status& status);

// Thread-safe. Transactions must not be nested.
class Database {
 public:
  using ConnectionFactory = std::function<std::unique_ptr<Sql>()>;

  explicit Database(ConnectionFactory connect) : connect_(std::move(connect)) {}

  // Both run `body` in a transaction and return its result, a Status or a StatusOr. Write() commits
  // only if the result is OK. kUnavailable means that the database server is unreachable, in which
  // case a Write() may or may not have committed.
  template <class Body>
  auto Read(Body body) {
    return RunTransaction(false, body);
  }
  template <class Body>
  auto Write(Body body) {
    return RunTransaction(true, body);
  }

  // Read() for a `body` that returns a plain value.
  template <class Body>
  auto Fetch(Body body) {
    return Read(
        [&](Sql& sql) -> absl::StatusOr<std::invoke_result_t<Body, Sql&>> { return body(sql); });
  }

 private:
  template <class Body>
  std::invoke_result_t<Body, Sql&> RunTransaction(bool is_write, Body& body) {
    // Writers of this process wait on the mutex instead of polling for the database's lock.
    std::unique_lock writer_lock(writer_mutex_, std::defer_lock);
    if (is_write) writer_lock.lock();
    std::invoke_result_t<Body, Sql&> result;
    RETURN_IF_ERROR(RunWithConnection(is_write, [&](Sql& sql) {
      result = body(sql);
      sql.RunQuery(GetStatus(result).ok() ? "COMMIT" : "ROLLBACK");
    }));
    return result;
  }

  // Acquires a connection, begins a transaction and calls `body`, which must end it.
  absl::Status RunWithConnection(bool is_write, absl::FunctionRef<void(Sql&)> body);

  ConnectionFactory connect_;
  std::mutex writer_mutex_, pool_mutex_;
  std::condition_variable connection_released_;
  std::vector<std::unique_ptr<Sql>> idle_connections_;
  int active_count_ = 0;
};

}  // namespace endoeval
