#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "server/store/sql.h"

namespace endoeval {

// `url` is a libpq connection string. Throws SqlError.
std::unique_ptr<Sql> ConnectToPostgres(const std::string& url);

// Calls `on_notification` whenever any process commits a NotifyListeners(), until a stop is
// requested. Also calls it after each reconnection, because a notification may have been lost.
void ListenToPostgres(const std::string& url, const std::stop_token& stop_token,
                      const std::function<void()>& on_notification);

}  // namespace endoeval
