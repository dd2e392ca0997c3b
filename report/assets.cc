#include "report/assets.h"

#include <span>
#include <utility>

namespace endoeval {
namespace {

// NOLINTBEGIN(clang-diagnostic-c23-extensions): #embed is C++26, and an extension in C++23.
constexpr unsigned char kBoardHtml[] = {
#embed "assets/board.html"
};
constexpr unsigned char kEntryHtml[] = {
#embed "assets/entry.html"
};
constexpr unsigned char kFiguresHtml[] = {
#embed "assets/figures.html"
};
constexpr unsigned char kIndexHtml[] = {
#embed "assets/index.html"
};
constexpr unsigned char kPageHtml[] = {
#embed "assets/page.html"
};
constexpr unsigned char kReportHtml[] = {
#embed "assets/report.html"
};
constexpr unsigned char kResultHtml[] = {
#embed "assets/result.html"
};
constexpr unsigned char kSortJs[] = {
#embed "assets/sort.js"
};
constexpr unsigned char kStyleCss[] = {
#embed "assets/style.css"
};
constexpr unsigned char kSubmitHtml[] = {
#embed "assets/submit.html"
};
constexpr unsigned char kTableHtml[] = {
#embed "assets/table.html"
};
constexpr unsigned char kChallengeHtml[] = {
#embed "assets/challenge.html"
};
constexpr unsigned char kReceiptHtml[] = {
#embed "assets/receipt.html"
};
constexpr unsigned char kRegisterHtml[] = {
#embed "assets/register.html"
};
constexpr unsigned char kSignInHtml[] = {
#embed "assets/sign_in.html"
};
constexpr unsigned char kTeamHtml[] = {
#embed "assets/team.html"
};
// NOLINTEND(clang-diagnostic-c23-extensions)

constexpr std::pair<std::string_view, std::span<const unsigned char>> kAssets[] = {
    {"board.html", kBoardHtml},     {"entry.html", kEntryHtml},
    {"figures.html", kFiguresHtml}, {"index.html", kIndexHtml},
    {"page.html", kPageHtml},       {"report.html", kReportHtml},
    {"result.html", kResultHtml},   {"sort.js", kSortJs},
    {"style.css", kStyleCss},       {"submit.html", kSubmitHtml},
    {"table.html", kTableHtml},     {"challenge.html", kChallengeHtml},
    {"receipt.html", kReceiptHtml}, {"register.html", kRegisterHtml},
    {"sign_in.html", kSignInHtml},  {"team.html", kTeamHtml},
};

}  // namespace

std::string_view GetWebAsset(std::string_view name) {
  for (const auto& [asset_name, bytes] : kAssets) {
    if (asset_name == name) return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  return {};
}

}  // namespace endoeval
