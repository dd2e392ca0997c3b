#include "server/store/database.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"

namespace endoeval {
namespace {

constexpr int kMaxConnectionCount = 8;
constexpr const char* kUnavailablePrefix = "the database is unavailable: ";

}  // namespace

bool IsDatabaseUnavailable(const absl::Status& status) {
  return absl::IsUnavailable(status) && absl::StartsWith(status.message(), kUnavailablePrefix);
}

absl::Status Database::RunWithConnection(bool is_write, absl::FunctionRef<void(Sql&)> body) {
  std::unique_ptr<Sql> sql;
  {
    std::unique_lock lock(pool_mutex_);
    connection_released_.wait(lock, [&] { return active_count_ < kMaxConnectionCount; });
    ++active_count_;
    if (!idle_connections_.empty()) {
      sql = std::move(idle_connections_.back());
      idle_connections_.pop_back();
    }
  }
  bool is_reusable = false;
  const absl::Cleanup release_connection = [&] {
    if (!is_reusable) sql.reset();  // Closing the connection rolls back its transaction.
    const std::scoped_lock lock(pool_mutex_);
    if (sql) idle_connections_.push_back(std::move(sql));
    --active_count_;
    connection_released_.notify_one();
  };
  try {
    try {
      if (sql) sql->BeginTransaction(is_write);
    } catch (const SqlError& error) {
      // The database server may have restarted while the connection was idle.
      if (!error.is_connection_error()) throw;
      sql.reset();
    }
    if (!sql) {
      sql = connect_();
      sql->BeginTransaction(is_write);
    }
    body(*sql);
  } catch (const SqlError& error) {
    if (error.is_connection_error())
      return absl::UnavailableError(absl::StrCat(kUnavailablePrefix, error.what()));
    return MakeInternalError("the database failed: ", error.what());
  }
  is_reusable = true;
  return absl::OkStatus();
}

}  // namespace endoeval
