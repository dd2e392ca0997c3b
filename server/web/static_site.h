// A copy of the public pages that any web server, or a browser alone, can show.
#pragma once

#include "server/web/router.h"

namespace endoeval {

// Requests the page at `home_path`, and all that it links to, as an anonymous user, and writes
// them below `output_directory` with relative links. `home_path` becomes index.html. Markup between
// <!--live--> and <!--/live--> needs a running server, and is removed. Returns the file count.
absl::StatusOr<int> WriteStaticSite(Router& router, const std::string& home_path,
                                    const std::filesystem::path& output_directory);

}  // namespace endoeval
