#include "server/web/http_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/common/log.h"

namespace endoeval {

// The state of one request, between the calls of the library's access handler.
struct HttpExchange {
  MHD_Connection* connection;
  WebRequest request;
  std::string body = {};
  std::optional<WebResponse> response = {};
};

namespace {

constexpr unsigned kThreadCount = 4;
constexpr unsigned kMaxConnectionCount = 4096;
// Three fields of 200 characters, each of up to 12 bytes when percent-encoded.
constexpr size_t kMaxFormSize = 8192;

constexpr std::pair<const char*, const char*> kHeaders[] = {
    {"Content-Security-Policy",
     "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; base-uri 'none'; "
     "form-action 'self'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    // Under no-referrer, a browser would send "Origin: null" with this server's own forms.
    {"Referrer-Policy", "same-origin"},
    {"Vary", "Cookie"},
};

std::string FindValue(MHD_Connection* connection, MHD_ValueKind kind, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, kind, name);
  return value != nullptr ? value : "";
}

WebRequest ReadRequest(MHD_Connection* connection, const char* path, bool is_post) {
  WebRequest request{path, FindValue(connection, MHD_GET_ARGUMENT_KIND, "filter"),
                     FindValue(connection, MHD_COOKIE_KIND, kSessionCookie), is_post};
  if (!is_post) return request;
  request.forwarded_for = FindValue(connection, MHD_HEADER_KIND, "X-Forwarded-For");
  request.host = FindValue(connection, MHD_HEADER_KIND, "Host");
  request.origin = FindValue(connection, MHD_HEADER_KIND, "Origin");
  request.fetch_site = FindValue(connection, MHD_HEADER_KIND, "Sec-Fetch-Site");
  const sockaddr* peer =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  char address[NI_MAXHOST] = {};
  getnameinfo(peer, peer->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
              address, sizeof address, nullptr, 0, NI_NUMERICHOST);
  request.peer_address = address;
  return request;
}

// Returns the response to a request whose body must not be read, if it is one.
std::optional<WebResponse> CheckHeaders(MHD_Connection* connection, std::string_view method) {
  if (method != "GET" && method != "HEAD" && method != "POST")
    return MakeResponse(kTextType, "The method must be GET, HEAD or POST.\n", 405);
  if (uint64_t size = 0;
      absl::SimpleAtoi(FindValue(connection, MHD_HEADER_KIND, "Content-Length"), &size) &&
      size > kMaxFormSize)
    return MakeResponse(kTextType, absl::StrCat("The form exceeds ", kMaxFormSize, " bytes.\n"),
                        413);
  return std::nullopt;
}

// Parses application/x-www-form-urlencoded.
std::map<std::string, std::string> ParseForm(const std::string& body) {
  const auto decode = [](std::string text) {
    std::ranges::replace(text, '+', ' ');
    text.resize(MHD_http_unescape(text.data()));
    return text;
  };
  std::map<std::string, std::string> fields;
  for (const absl::string_view field : absl::StrSplit(body, '&')) {
    const std::pair<std::string, std::string> name_and_value =
        absl::StrSplit(field, absl::MaxSplits('=', 1));
    fields[decode(name_and_value.first)] = decode(name_and_value.second);
  }
  return fields;
}

MHD_Result SendResponse(const HttpExchange& exchange) {
  const WebResponse& web_response = *exchange.response;
  using Body = std::shared_ptr<const std::string>;
  MHD_Response* response = MHD_create_response_from_buffer_with_free_callback_cls(
      web_response.body->size(), const_cast<char*>(web_response.body->data()),
      [](void* body) { delete static_cast<Body*>(body); }, new Body(web_response.body));
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", web_response.type.c_str());
  const bool is_personal = exchange.request.is_post || !exchange.request.session.empty();
  MHD_add_response_header(response, "Cache-Control", is_personal ? "no-store" : "no-cache");
  for (const auto& [name, value] : kHeaders) MHD_add_response_header(response, name, value);
  for (const auto& [name, value] : web_response.headers)
    MHD_add_response_header(response, name, value.c_str());
  const MHD_Result result = MHD_queue_response(exchange.connection, web_response.code, response);
  MHD_destroy_response(response);
  return result;
}

}  // namespace

// Answers GET on the library's threads. A POST waits for the database's write lock and for a sync,
// so it runs on a separate thread, and does not delay the other connections of the library's
// thread.
class HttpServer::Dispatcher {
 public:
  explicit Dispatcher(Router& router)
      : router_(router),
        form_thread_([this](const std::stop_token& stop_token) { ProcessForms(stop_token); }) {}

  // Answers the queued forms, so that no connection stays suspended. Later ones are dropped.
  void StopForms() {
    form_thread_.request_stop();
    form_thread_.join();
  }

  // NOLINTBEGIN(readability-non-const-parameter): libmicrohttpd defines the signature.
  static MHD_Result HandleAccess(void* dispatcher, MHD_Connection* connection, const char* path,
                                 const char* method, const char* /*version*/, const char* body,
                                 size_t* body_size, void** state) {
    // NOLINTEND(readability-non-const-parameter)
    auto* exchange = static_cast<HttpExchange*>(*state);
    if (exchange == nullptr) {
      // The first call has only the headers. Responding to it closes the connection.
      *state = exchange = new HttpExchange{
          connection, ReadRequest(connection, path, std::string_view(method) == "POST")};
      exchange->response = CheckHeaders(connection, method);
      return exchange->response ? SendResponse(*exchange) : MHD_YES;
    }
    if (*body_size > 0) {
      if (!exchange->request.is_post || exchange->body.size() + *body_size > kMaxFormSize)
        return MHD_NO;
      exchange->body.append(body, std::exchange(*body_size, 0));
      return MHD_YES;
    }
    auto& self = *static_cast<Dispatcher*>(dispatcher);
    if (!exchange->request.is_post) self.ComputeResponse(*exchange);
    return exchange->response ? SendResponse(*exchange) : self.QueueForm(*exchange);
  }

  static void DeleteExchange(void* /*unused*/, MHD_Connection* /*connection*/, void** state,
                             MHD_RequestTerminationCode /*code*/) {
    delete static_cast<HttpExchange*>(std::exchange(*state, nullptr));
  }

 private:
  void ComputeResponse(HttpExchange& exchange) {
    try {
      if (exchange.request.is_post) exchange.request.form = ParseForm(exchange.body);
      exchange.response = router_.HandleRequest(exchange.request);
    } catch (const std::exception& error) {  // Must not unwind through the C library.
      LogError("page_failed", {{"error", error.what()}});
      exchange.response = MakeResponse(kTextType, "Internal server error.\n", 500);
    }
  }

  MHD_Result QueueForm(HttpExchange& exchange) {
    const std::scoped_lock lock(mutex_);
    if (is_stopped_) return MHD_NO;
    MHD_suspend_connection(exchange.connection);
    forms_.push_back(&exchange);
    form_queued_.notify_one();
    return MHD_YES;
  }

  void ProcessForms(const std::stop_token& stop_token) {
    std::unique_lock lock(mutex_);
    while (form_queued_.wait(lock, stop_token, [this] { return !forms_.empty(); })) {
      is_stopped_ = stop_token.stop_requested();
      HttpExchange& exchange = *forms_.front();
      forms_.pop_front();
      lock.unlock();
      ComputeResponse(exchange);
      MHD_resume_connection(exchange.connection);  // The library then calls HandleAccess() again.
      lock.lock();
    }
    is_stopped_ = true;
  }

  Router& router_;
  std::mutex mutex_;
  std::condition_variable_any form_queued_;
  std::deque<HttpExchange*> forms_;  // Of suspended connections.
  bool is_stopped_ = false;
  std::jthread form_thread_;
};

HttpServer::HttpServer(Listener listener, int socket)
    : listener_(std::move(listener)), socket_(socket) {}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(Listener listener) {
  const std::string error_prefix = "cannot serve HTTP on " + listener.address.ToString() + ": ";
  addrinfo hints{}, *resolved = nullptr;
  hints.ai_socktype = SOCK_STREAM;
  const int error = getaddrinfo(listener.address.host.c_str(),
                                absl::StrCat(listener.address.port).c_str(), &hints, &resolved);
  if (error != 0) return MakeInputError(error_prefix, gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address_info(resolved, freeaddrinfo);
  std::unique_ptr<HttpServer> server(new HttpServer(
      std::move(listener),
      socket(address_info->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)));
  const int enable = 1;
  sockaddr_in6 bound_address{};  // The port has the same offset in IPv4 and IPv6 addresses.
  socklen_t size = sizeof bound_address;
  if (setsockopt(server->socket_, SOL_SOCKET, SO_REUSEADDR, &enable, sizeof enable) != 0 ||
      bind(server->socket_, address_info->ai_addr, address_info->ai_addrlen) != 0 ||
      listen(server->socket_, SOMAXCONN) != 0 ||
      getsockname(server->socket_, reinterpret_cast<sockaddr*>(&bound_address), &size) != 0) {
    return MakeInternalError(error_prefix, std::generic_category().message(errno));
  }
  server->listener_.address.port = ntohs(bound_address.sin6_port);
  return server;
}

absl::Status HttpServer::Serve(Router& router) {
  dispatcher_ = std::make_unique<Dispatcher>(router);
  std::vector<MHD_OptionItem> options = {
      {MHD_OPTION_NOTIFY_COMPLETED, reinterpret_cast<intptr_t>(Dispatcher::DeleteExchange),
       nullptr},
      {MHD_OPTION_LISTEN_SOCKET, socket_, nullptr},
      {MHD_OPTION_THREAD_POOL_SIZE, kThreadCount, nullptr},
      {MHD_OPTION_CONNECTION_LIMIT, kMaxConnectionCount, nullptr},
      {MHD_OPTION_CONNECTION_TIMEOUT,
       std::max<int64_t>(1, absl::ToInt64Seconds(listener_.idle_timeout)), nullptr}};
  if (listener_.has_tls()) {
    options.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, listener_.certificate.data()});
    options.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, listener_.private_key.data()});
    options.push_back(
        {MHD_OPTION_HTTPS_PRIORITIES, 0, const_cast<char*>("NORMAL:-VERS-TLS1.0:-VERS-TLS1.1")});
  }
  options.push_back({MHD_OPTION_END, 0, nullptr});
  daemon_ = MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME |
                                 (listener_.has_tls() ? MHD_USE_TLS : MHD_NO_FLAG),
                             0, nullptr, nullptr, Dispatcher::HandleAccess, dispatcher_.get(),
                             MHD_OPTION_ARRAY, options.data(), MHD_OPTION_END);
  if (daemon_ != nullptr) return absl::OkStatus();
  return MakeInternalError(
      "cannot serve HTTP",
      listener_.has_tls() ? ": the certificate and the key must be matching PEM files" : "");
}

HttpServer::~HttpServer() {
  if (daemon_ != nullptr) {
    dispatcher_->StopForms();
    MHD_stop_daemon(daemon_);  // Closes the socket.
  } else {
    close(socket_);
  }
}

}  // namespace endoeval
