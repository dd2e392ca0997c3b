// A ranking of hundreds of teams takes tens of milliseconds to rebuild, and changes with every
// submission. Its page is therefore served for up to 2 s, and refreshed in the background.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"

namespace endoeval {

// `rules` is a serialisation of everything that decides what the viewer may see on the page at
// `url`, so that changes to access and disclosure apply immediately. Thread-safe.
class RecentPages {
 public:
  ~RecentPages();

  // Returns null if there is no recent page. May run `refresh`, which should call AddPage(), on
  // another thread. Calls `get_rules` only if there is some page for `url`.
  std::shared_ptr<const std::string> FindPage(const std::string& url,
                                              absl::FunctionRef<std::string()> get_rules,
                                              const std::function<void()>& refresh);

  // `body` was current at `time`. A page with a small `row_count` is not retained.
  void AddPage(const std::string& url, const std::string& rules, int row_count,
               std::shared_ptr<const std::string> body, absl::Time time);

 private:
  struct Page {
    std::shared_ptr<const std::string> body;
    absl::Time time;
    std::future<void> refresh;

    bool is_refreshing() const {
      return refresh.valid() &&
             refresh.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    }
  };

  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Page> pages_;  // Keyed by `url` and `rules`.
};

}  // namespace endoeval
