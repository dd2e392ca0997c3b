#include "report/html.h"

#include <algorithm>
#include <kainjow/mustache.hpp>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/version.h"
#include "report/assets.h"

namespace endoeval {

namespace mustache = kainjow::mustache;

struct TemplateContext::Data {
  mustache::data values;
  std::map<std::string, mustache::list> lists;

  mustache::data MergeValuesAndLists() const {
    mustache::data merged = values;
    for (const auto& [key, list] : lists) merged.set(key, list);
    return merged;
  }
};

TemplateContext::TemplateContext() : data_(std::make_unique<Data>()) {}
TemplateContext::TemplateContext(std::initializer_list<std::pair<const char*, std::string>> entries)
    : TemplateContext() {
  for (const auto& [key, text] : entries) SetText(key, text);
}
TemplateContext::TemplateContext(TemplateContext&& other) noexcept = default;
TemplateContext& TemplateContext::operator=(TemplateContext&& other) noexcept = default;
TemplateContext::~TemplateContext() = default;

TemplateContext& TemplateContext::SetText(const std::string& key, const std::string& text) {
  if (text.empty()) return SetFlag(key, false);
  data_->values.set(key, text);
  return *this;
}

TemplateContext& TemplateContext::SetFlag(const std::string& key, bool value) {
  data_->values.set(key, mustache::data(value));
  return *this;
}

TemplateContext& TemplateContext::AppendItem(const std::string& key, TemplateContext item) {
  data_->lists[key].push_back(item.data_->MergeValuesAndLists());
  return *this;
}

std::string TemplateContext::Render(std::string_view asset_name) const {
  mustache::mustache page{std::string(GetWebAsset(asset_name))};
  page.set_custom_escape(EscapeMarkup);
  std::string html;
  page.render(data_->MergeValuesAndLists(), [&](const std::string& fragment) { html += fragment; });
  if (!page.is_valid()) throw std::logic_error(page.error_message());
  return html;
}

std::string RenderPage(const std::string& title, const std::string& breadcrumb,
                       const std::string& content, PageKind kind) {
  TemplateContext fields{{"title", title},
                         {"breadcrumb", breadcrumb},
                         {"content", content},
                         {"version", GetVersion()},
                         {"style", std::string(GetWebAsset("style.css"))}};
  return fields.SetFlag("served", kind == PageKind::kServed).Render("page.html");
}

HtmlTable::HtmlTable(const TextTable& text_table) : note_(text_table.note) {
  const TextTable table = text_table.PrepareForDisplay();
  // For each HTML column: the indices of its text and of its secondary text in `table`.
  std::vector<std::pair<size_t, size_t>> sources;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (!table.columns[i].parent_heading.empty()) continue;
    const Cell& heading = table.rows[0][i];
    columns_.push_back(
        {heading.text, heading.is_number, heading.text.ends_with("↑"), table.columns[i].tooltip});
    const auto child = heading.text.empty() ? table.columns.end()
                                            : std::ranges::find(table.columns, heading.text,
                                                                &ColumnOptions::parent_heading);
    sources.emplace_back(i, child - table.columns.begin());
  }
  for (size_t row_index = 1; row_index < table.rows.size(); ++row_index) {
    const std::vector<Cell>& row = table.rows[row_index];
    std::vector<Item> items;
    for (const auto& [index, child_index] : sources) {
      const Cell& cell = row[index];
      items.push_back({cell.text, child_index < row.size() ? row[child_index].text : "", cell.href,
                       cell.css_class, cell.is_best});
    }
    AddRow(items);
  }
}

// Concatenates strings directly: a template would dominate the rendering time of a 1000-row
// leaderboard.
void HtmlTable::AddRow(const std::vector<Item>& items) {
  rows_ += "<tr>";
  for (size_t i = 0; i < items.size(); ++i) {
    const Item& item = items[i];
    std::string text = EscapeMarkup(item.text);
    if (item.is_bold) text = absl::StrCat("<strong>", text, "</strong>");
    if (!item.href.empty())
      text = absl::StrCat("<a href=\"", EscapeMarkup(item.href), "\">", text, "</a>");
    if (!item.secondary_text.empty())
      absl::StrAppend(&text, "<small>", EscapeMarkup(item.secondary_text), "</small>");
    absl::StrAppend(&rows_, "<td class=\"", columns_[i].is_number ? "number " : "", item.style,
                    "\">", text, "</td>");
  }
  rows_ += "</tr>\n";
}

std::string HtmlTable::Render(const std::string& label, bool is_sortable,
                              const std::string& style) const {
  TemplateContext fields{{"label", label}, {"style", style}, {"rows", rows_}, {"note", note_}};
  for (const Column& column : columns_) {
    fields.AppendItem("columns", {{"text", column.text},
                                  {"kind", column.is_number ? "number" : ""},
                                  {"best", column.higher_is_better ? "high" : "low"},
                                  {"hint", column.tooltip}});
  }
  return fields.SetFlag("sortable", is_sortable).Render("table.html");
}

std::string RenderFigures(const std::vector<Figure>& figures) {
  TemplateContext fields;
  for (const Figure& figure : figures)
    fields.AppendItem("figures",
                      {{"caption", figure.caption}, {"note", figure.note}, {"svg", figure.svg}});
  return figures.empty() ? "" : fields.Render("figures.html");
}

std::string EscapeUrl(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    const bool is_unreserved = absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
    escaped +=
        is_unreserved ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return escaped;
}

}  // namespace endoeval
