// Progress output on stderr: a bar on a terminal, otherwise a periodic text line.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "base/parallel.h"

namespace endoeval {

// Prints nothing during the first 100 ms (2 s if stderr is not a terminal). Thread-safe.
class ProgressBar {
 public:
  enum class Unit { kFrames, kBytes };

  ProgressBar(std::string label, Unit unit);
  // Erases the bar from the terminal.
  ~ProgressBar();

  void SetProgress(uint64_t completed, uint64_t total);
  void AddProgress(uint64_t increment);

 private:
  // Rate-limited. REQUIRES: mutex_ is held.
  void DrawIfDue();

  std::string label_;
  Unit unit_;
  bool is_terminal_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_draw_time_;
  uint64_t completed_ = 0, total_ = 0;
  bool is_drawn_ = false;
};

// Returns a callback that updates a frame progress bar. The bar is erased when the last copy of the
// callback is destroyed.
Progress MakeFrameProgress(std::string label);

}  // namespace endoeval
