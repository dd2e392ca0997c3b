// Serves a Router with libmicrohttpd.
#pragma once

#include "base/address.h"
#include "server/web/router.h"

struct MHD_Daemon;

namespace endoeval {

class HttpServer {
 public:
  // Binds the socket, so that port() is known; requests are handled only after Serve(). Port 0
  // selects any free port.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(Listener listener);
  ~HttpServer();

  int port() const { return listener_.address.port; }
  // `router` must outlive the server.
  absl::Status Serve(Router& router);

 private:
  class Dispatcher;

  HttpServer(Listener listener, int socket);

  Listener listener_;
  int socket_;
  std::unique_ptr<Dispatcher> dispatcher_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace endoeval
