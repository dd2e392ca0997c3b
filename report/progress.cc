#include "report/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "base/text.h"

namespace endoeval {

using namespace std::chrono_literals;

ProgressBar::ProgressBar(std::string label, Unit unit)
    : label_(std::move(label)),
      unit_(unit),
      is_terminal_(isatty(STDERR_FILENO) != 0),
      next_draw_time_(std::chrono::steady_clock::now() + (is_terminal_ ? 100ms : 2s)) {}

ProgressBar::~ProgressBar() {
  if (is_drawn_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::SetProgress(uint64_t completed, uint64_t total) {
  const std::scoped_lock lock(mutex_);
  completed_ = completed;
  total_ = total;
  DrawIfDue();
}

void ProgressBar::AddProgress(uint64_t increment) {
  const std::scoped_lock lock(mutex_);
  completed_ += increment;
  DrawIfDue();
}

void ProgressBar::DrawIfDue() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_time_ || total_ == 0) return;
  next_draw_time_ = now + (is_terminal_ ? 100ms : 5s);
  const uint64_t completed = std::min(completed_, total_);
  const std::string progress_text =
      unit_ == Unit::kBytes
          ? absl::StrFormat("%s of %s", FormatByteCount(completed), FormatByteCount(total_))
          : absl::StrFormat("%d of %d frames", completed, total_);
  if (!is_terminal_) {
    absl::FPrintF(stderr, "%s: %s\n", label_, progress_text);
    return;
  }
  constexpr uint64_t kWidth = 30;
  const uint64_t filled_width = kWidth * completed / total_;
  absl::FPrintF(stderr, "\r%-10s [%s%s] %3d%%  %s\033[K", label_, std::string(filled_width, '#'),
                std::string(kWidth - filled_width, '.'), 100 * completed / total_, progress_text);
  is_drawn_ = true;
}

Progress MakeFrameProgress(std::string label) {
  return [bar = std::make_shared<ProgressBar>(std::move(label), ProgressBar::Unit::kFrames)](
             size_t completed, size_t total) { bar->SetProgress(completed, total); };
}

}  // namespace endoeval
