// Network addresses and listener options.
#pragma once

#include "absl/time/time.h"
#include "base/status.h"

namespace endoeval {

struct Address {
  std::string host;  // A host name or an IP address, without brackets.
  int port = 0;

  // Parses "HOST:PORT", such as "[::1]:50051". The port is optional if `default_port` is not
  // negative.
  static absl::StatusOr<Address> Parse(absl::string_view text, int default_port = -1);

  std::string ToString() const;
  // True for "localhost" and literal loopback addresses. Does not resolve host names.
  bool IsLoopback() const;
};

// The address, TLS credentials and timeout of a listening socket.
struct Listener {
  Address address;
  std::string certificate, private_key;             // PEM; both empty disables TLS.
  absl::Duration idle_timeout = absl::Seconds(60);  // Applies to connections and streams.

  bool has_tls() const { return !certificate.empty(); }
};

}  // namespace endoeval
