#include "server/web/request_guards.h"

#include <arpa/inet.h>

#include "absl/strings/ascii.h"
#include "base/address.h"

namespace endoeval {
namespace {

// Further keys share one count until the window ends, which bounds the memory.
constexpr size_t kMaxKeyCount = 100'000;

// Returns an empty string if `address` is not an IP address.
std::string ParseNetwork(const std::string& address) {
  in6_addr parsed{};
  const auto* bytes = reinterpret_cast<const char*>(&parsed);
  if (inet_pton(AF_INET, address.c_str(), &parsed) == 1) return {bytes, 4};
  if (inet_pton(AF_INET6, address.c_str(), &parsed) != 1) return "";
  return IN6_IS_ADDR_V4MAPPED(&parsed) ? std::string(bytes + 12, 4) : std::string(bytes, 8);
}

}  // namespace

bool IsCrossOriginRequest(const WebRequest& request, const std::string& base_url) {
  if (!request.fetch_site.empty())
    return request.fetch_site != "same-origin" && request.fetch_site != "none";
  return !request.origin.empty() && request.origin != base_url &&
         request.origin != "https://" + request.host && request.origin != "http://" + request.host;
}

std::string GetClientNetwork(const WebRequest& request, bool is_behind_proxy) {
  // Earlier elements come from the client, which can forge them.
  std::string last_address = request.forwarded_for.substr(request.forwarded_for.rfind(',') + 1);
  absl::StripAsciiWhitespace(&last_address);
  const std::string forwarded = ParseNetwork(last_address);
  const bool is_proxy = is_behind_proxy || Address{request.peer_address}.IsLoopback();
  return is_proxy && !forwarded.empty() ? forwarded : ParseNetwork(request.peer_address);
}

absl::Duration RateLimiter::AdmitRequest(const std::string& key, absl::Time now) {
  const std::scoped_lock lock(mutex_);
  if (now >= window_end_) {
    counts_.clear();
    window_end_ = now + absl::Hours(1);
  }
  int& count = counts_[counts_.size() < kMaxKeyCount || counts_.contains(key) ? key : ""];
  if (count >= max_count_) return window_end_ - now;
  ++count;
  return absl::ZeroDuration();
}

}  // namespace endoeval
