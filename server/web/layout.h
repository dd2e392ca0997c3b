// The parts that several served pages share.
#pragma once

#include "base/status.h"
#include "endoeval/v1/challenge.pb.h"
#include "report/html.h"

namespace endoeval {

// The pages above the current one. An empty name is omitted.
struct Breadcrumbs {
  std::string challenge = {}, benchmark = {};
};

Breadcrumbs MakeBreadcrumbs(const v1::Benchmark& benchmark);

// `content` is inserted unescaped. The frame is the same for every user, so a page can be cached.
std::string RenderServedPage(const std::string& title, const Breadcrumbs& breadcrumbs,
                             const std::string& content);

std::string RenderErrorPage(const std::string& title, const std::string& message);

// Returns, for example, "open until TIME" or "final standings".
std::string DescribeState(const v1::Benchmark& benchmark);
// Returns the benchmark's quotas and, if it withholds scores, a phrase that says so.
std::vector<std::string> DescribeLimits(const v1::Benchmark& benchmark);

// Returns the message of `status` with an initial capital and a full stop.
std::string FormatAsSentence(const absl::Status& status);

}  // namespace endoeval
