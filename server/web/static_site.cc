#include "server/web/static_site.h"

#include <microhttpd.h>
#include <re2/re2.h>

#include <deque>
#include <set>

#include "absl/strings/escaping.h"
#include "base/sha256.h"

namespace endoeval {
namespace {

// An absolute link, as the templates write it.
struct Link {
  std::string path, escaped_filter;

  auto operator<=>(const Link&) const = default;

  // Returns the path of its file, relative to the site's root.
  std::string GetFileName() const {
    static const RE2 has_extension(R"((.*)(\.(?:json|csv|tex|css|js)))");
    std::string stem = path == "/" ? "/index" : path, extension = ".html";
    // A benchmark's name may end in .css or .js, but then it is below /b/.
    if (path.rfind('/') == 0 || !(path.ends_with(".css") || path.ends_with(".js")))
      RE2::FullMatch(path, has_extension, &stem, &extension);
    if (!escaped_filter.empty())
      stem += "@" + absl::BytesToHexString(Sha256::ComputeDigest(escaped_filter)).substr(0, 12);
    return stem.substr(1) + extension;
  }

  std::string GetFilter() const {
    std::string filter = escaped_filter;
    filter.resize(MHD_http_unescape(filter.data()));
    return filter;
  }
};

// Returns `html` without its live parts and with links relative to `file_name`. Appends their
// targets to `links`. User text cannot match the patterns, because its quotes and '<' are escaped.
std::string RewritePage(std::string html, const std::string& file_name, std::deque<Link>& links) {
  static const RE2 live_part("(?s)<!--live-->.*?<!--/live-->");
  static const RE2 next_link(
      R"re((?s)(.*?(?:href|src)=")(/|/style\.css|/sort\.js|/[bce]/[[:alnum:]][\w.-]*(?:/history|/terms)?)(?:\?filter=([\w.%-]+))?(["#]))re");
  RE2::GlobalReplace(&html, live_part, "");
  std::string root, output, prefix, terminator;
  for (auto depth = std::ranges::count(file_name, '/'); depth > 0; --depth) root += "../";
  re2::StringPiece input(html);
  for (Link link;
       RE2::Consume(&input, next_link, &prefix, &link.path, &link.escaped_filter, &terminator);) {
    absl::StrAppend(&output, prefix, root, link.GetFileName(), terminator);
    links.push_back(link);
  }
  return output.append(input.data(), input.size());
}

}  // namespace

absl::StatusOr<int> WriteStaticSite(Router& router, const std::string& home_path,
                                    const std::filesystem::path& output_directory) {
  int file_count = 0;
  std::set<Link> visited;
  for (std::deque<Link> links = {{"/", ""}}; !links.empty(); links.pop_front()) {
    const Link link = links.front();
    if (!visited.insert(link).second) continue;
    const WebResponse response =
        router.HandleRequest({link.path == "/" ? home_path : link.path, link.GetFilter()});
    if (response.code == 404) continue;  // A link in the organiser's Markdown may name anything.
    if (response.code != 200) return MakeInternalError("cannot render ", link.path);
    const std::string file_name = link.GetFileName();
    const std::string contents =
        response.type == kHtmlType ? RewritePage(*response.body, file_name, links) : *response.body;
    RETURN_IF_ERROR(ReplaceFile(output_directory / file_name, AsBytes(contents)));
    ++file_count;
  }
  return file_count;
}

}  // namespace endoeval
