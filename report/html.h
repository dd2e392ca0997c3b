// Mustache rendering, and HTML components shared by several pages. Templates escape every field
// that is not in triple braces.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "report/charts.h"
#include "report/text_table.h"

namespace endoeval {

// The variables of a Mustache template. Not thread-safe.
class TemplateContext {
 public:
  TemplateContext();
  TemplateContext(std::initializer_list<std::pair<const char*, std::string>> entries);
  TemplateContext(TemplateContext&& other) noexcept;
  TemplateContext& operator=(TemplateContext&& other) noexcept;
  ~TemplateContext();

  // An empty `text` evaluates to false in a section.
  TemplateContext& SetText(const std::string& key, const std::string& text);
  TemplateContext& SetFlag(const std::string& key, bool value);
  // Appends to the list `key`.
  TemplateContext& AppendItem(const std::string& key, TemplateContext item);

  // REQUIRES: `asset_name` is a valid template in report/assets.
  std::string Render(std::string_view asset_name) const;

 private:
  struct Data;
  std::unique_ptr<Data> data_;
};

enum class PageKind { kServed, kSelfContained };

// `breadcrumb` is the name of the page's benchmark, or empty. `content` is inserted unescaped.
std::string RenderPage(const std::string& title, const std::string& breadcrumb,
                       const std::string& content, PageKind kind = PageKind::kServed);

class HtmlTable {
 public:
  struct Column {
    std::string text;
    bool is_number = false;
    bool higher_is_better = false;
    std::string tooltip;
  };
  struct Item {
    std::string text;
    std::string secondary_text;  // Secondary text, rendered in <small>.
    std::string href;
    std::string style;  // A CSS class of style.css.
    bool is_bold = false;
  };

  explicit HtmlTable(std::vector<Column> columns) : columns_(std::move(columns)) {}
  // Omits text_table.title, in place of which a page has a heading.
  explicit HtmlTable(const TextTable& text_table);

  void AddRow(const std::vector<Item>& items);
  std::string Render(const std::string& label, bool is_sortable,
                     const std::string& style = "") const;

 private:
  std::vector<Column> columns_;
  std::string rows_, note_;
};

// Renders `figures` in a responsive grid. Figure::svg is inserted unescaped.
std::string RenderFigures(const std::vector<Figure>& figures);

// Percent-encodes `text` for use as a URL query value.
std::string EscapeUrl(const std::string& text);

}  // namespace endoeval
