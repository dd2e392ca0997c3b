// Checks that a POST request passes before it reaches a form's handler.
#pragma once

#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "server/web/http_message.h"

namespace endoeval {

// True if a browser sent `request` on behalf of a page of another origin than this server, whose
// public address is `base_url`. Browsers set Sec-Fetch-Site or Origin on every POST, and a page
// cannot change either. A request with neither is not from a browser, so it carries no user's
// cookie.
bool IsCrossOriginRequest(const WebRequest& request, const std::string& base_url);

// Returns the client's IPv4 address or IPv6 /64 prefix, as bytes. The last address of
// X-Forwarded-For is used if the peer is a proxy: on loopback, or anywhere if `is_behind_proxy`.
std::string GetClientNetwork(const WebRequest& request, bool is_behind_proxy);

// Admits up to `max_count` requests for each key in each window of one hour. Thread-safe.
class RateLimiter {
 public:
  explicit RateLimiter(int max_count) : max_count_(max_count) {}

  // Returns zero if the request is admitted, and otherwise the time until the window ends.
  absl::Duration AdmitRequest(const std::string& key, absl::Time now);

 private:
  const int max_count_;
  std::mutex mutex_;
  absl::Time window_end_ = absl::InfinitePast();
  absl::flat_hash_map<std::string, int> counts_;
};

}  // namespace endoeval
