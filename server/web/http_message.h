// HTTP requests and responses, independent of the HTTP library.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace endoeval {

inline constexpr const char* kSessionCookie = "endoeval_session";
inline constexpr const char* kHtmlType = "text/html; charset=utf-8";
inline constexpr const char* kTextType = "text/plain; charset=utf-8";

// An absent header or parameter is an empty string.
struct WebRequest {
  std::string path, filter = {};
  std::string session = {};  // The value of the cookie kSessionCookie.
  bool is_post = false;
  // The rest is set only for POST.
  std::map<std::string, std::string> form = {};
  std::string peer_address = {}, forwarded_for = {}, host = {}, origin = {}, fetch_site = {};

  std::string GetField(const std::string& name) const {
    const auto field = form.find(name);
    return field == form.end() ? "" : field->second;
  }
};

struct WebResponse {
  int code = 200;
  std::string type;
  std::shared_ptr<const std::string> body;
  std::vector<std::pair<const char*, std::string>> headers = {};
};

inline WebResponse MakeResponse(const char* type, std::string body, int code = 200) {
  return {code, type, std::make_shared<const std::string>(std::move(body))};
}

}  // namespace endoeval
