#include "server/web/recent_pages.h"

#include <ranges>
#include <vector>

#include "absl/time/clock.h"

namespace endoeval {
namespace {

constexpr int kMinRetainedRowCount = 100;
constexpr absl::Duration kMaxPageAge = absl::Seconds(2), kRefreshInterval = absl::Milliseconds(500);

}  // namespace

RecentPages::~RecentPages() {
  std::vector<std::future<void>> refreshes;  // Their destructors wait, after `lock` is released.
  const std::scoped_lock lock(mutex_);
  for (Page& page : pages_ | std::views::values) refreshes.push_back(std::move(page.refresh));
}

std::shared_ptr<const std::string> RecentPages::FindPage(const std::string& url,
                                                         absl::FunctionRef<std::string()> get_rules,
                                                         const std::function<void()>& refresh) {
  std::unique_lock lock(mutex_);
  if (const auto first = pages_.lower_bound({url, ""});
      first == pages_.end() || first->first.first != url)
    return nullptr;
  lock.unlock();
  std::string rules = get_rules();
  lock.lock();
  const auto found = pages_.find({url, std::move(rules)});
  if (found == pages_.end()) return nullptr;
  Page& page = found->second;
  const absl::Duration age = absl::Now() - page.time;
  if (age > kMaxPageAge) return nullptr;
  if (age > kRefreshInterval && !page.is_refreshing())
    page.refresh = std::async(std::launch::async, refresh);
  return page.body;
}

void RecentPages::AddPage(const std::string& url, const std::string& rules, int row_count,
                          std::shared_ptr<const std::string> body, absl::Time time) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(pages_, [&](const auto& entry) {
    return time - entry.second.time > kMaxPageAge && !entry.second.is_refreshing();
  });
  if (row_count < kMinRetainedRowCount && !pages_.contains({url, rules})) return;
  Page& page = pages_[{url, rules}];
  if (time < page.time) return;
  page.body = std::move(body);
  page.time = time;
}

}  // namespace endoeval
