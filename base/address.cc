#include "base/address.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace endoeval {

absl::StatusOr<Address> Address::Parse(absl::string_view text, int default_port) {
  Address address{"", default_port};
  absl::string_view host = text;
  const size_t colon = text.rfind(':');
  if (colon != absl::string_view::npos && !absl::EndsWith(text, "]")) {
    host = text.substr(0, colon);
    if (!absl::SimpleAtoi(text.substr(colon + 1), &address.port)) address.port = -1;
  }
  const bool is_bracketed = absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  const auto is_host_character = [&](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || (c == ':' && is_bracketed);
  };
  if (host.empty() || !std::ranges::all_of(host, is_host_character) || address.port < 0 ||
      address.port > 65535) {
    return MakeInputError("invalid address '", text,
                          "': expected HOST:PORT, such as 127.0.0.1:50051");
  }
  address.host = absl::AsciiStrToLower(host);
  return address;
}

std::string Address::ToString() const {
  return absl::StrCat(absl::StrContains(host, ':') ? "[" + host + "]" : host, ":", port);
}

bool Address::IsLoopback() const {
  in_addr ipv4{};
  in6_addr ipv6{};
  if (inet_pton(AF_INET, host.c_str(), &ipv4) == 1) return ntohl(ipv4.s_addr) >> 24 == 127;
  return inet_pton(AF_INET6, host.c_str(), &ipv6) == 1 ? IN6_IS_ADDR_LOOPBACK(&ipv6)
                                                       : host == "localhost";
}

}  // namespace endoeval
