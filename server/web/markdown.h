#pragma once

#include <string>

namespace endoeval {

// Renders CommonMark with GitHub's tables, autolinks and strikethrough. Raw HTML is shown as text,
// links with unsafe schemes lose their target, and headings move down one level.
std::string RenderMarkdown(const std::string& text);

}  // namespace endoeval
