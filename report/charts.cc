#include "report/charts.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "report/text_table.h"

namespace endoeval {
namespace {

constexpr double kWidth = 360;
constexpr double kRightMargin = 18;
constexpr size_t kColourCount = 6;
constexpr size_t kMaxRowLabelLength = 26;
constexpr double kCharacterWidth = 6.4;

constexpr const char* kDocumentStyle =
    "text{fill:#17202a}.note{fill:#566270}.caption{font-size:13px;font-weight:bold}"
    ".grid{stroke:#dde2e8}.line{fill:none;stroke:currentColor;stroke-width:1.75;"
    "stroke-linejoin:round}.whisker{stroke:currentColor;stroke-width:6;stroke-linecap:round;"
    "opacity:.35}circle{fill:currentColor}.dashed{stroke-dasharray:5 3}.s0{color:#00687a}"
    ".s1{color:#c25400}.s2{color:#6b4fbb}.s3{color:#2b7d2f}.s4{color:#b8357a}.s5{color:#77700c}";

// Linear map from a data range to the pixel range [`start_pixel`, `end_pixel`].
class AxisScale {
 public:
  AxisScale(double start_pixel, double end_pixel)
      : start_pixel_(start_pixel), end_pixel_(end_pixel) {}

  void SetStartPixel(double start_pixel) { start_pixel_ = start_pixel; }

  void IncludeValue(double value) {
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
  }

  double GetUnitsPerPixel() const { return (max_ - min_) / std::abs(end_pixel_ - start_pixel_); }

  // Widens the data range to at least `min_span` and adds a margin. Call after the last
  // IncludeValue().
  void FinalizeRange(double min_span) {
    if (min_ > max_) IncludeValue(0);
    const double midpoint = (min_ + max_) / 2;
    const double half_span =
        0.55 * std::max({max_ - min_, min_span,
                         1e-6 * std::abs(midpoint) * static_cast<double>(min_span == 0), 1e-12});
    const double constant_padding =
        max_ == min_ && min_span == 0 ? std::max(0.05 * std::abs(midpoint), 0.01) : 0;
    min_ = midpoint - half_span - constant_padding;
    max_ = midpoint + half_span + constant_padding;
  }
  void FinalizeRangeAtScale(double units_per_pixel) {
    FinalizeRange(units_per_pixel * std::abs(end_pixel_ - start_pixel_));
  }

  double operator()(double value) const {
    return start_pixel_ + (value - min_) / (max_ - min_) * (end_pixel_ - start_pixel_);
  }

  // Returns about four ticks at multiples of 1, 2 or 5 times a power of ten.
  std::vector<double> ComputeTicks(double min_step = 0) const {
    const double target_step = std::max((max_ - min_) / 5, min_step);
    const double decade = std::pow(10, std::floor(std::log10(target_step)));
    double step = 10 * decade;
    for (const double factor : {5, 2, 1})
      step = factor * decade >= target_step ? factor * decade : step;
    return ListMultiples(step);
  }

  std::vector<std::pair<double, std::string>> ComputeTimeTicks() const {
    double step = 365.0 * 86400;
    for (const double candidate_step : {90 * 86400, 30 * 86400, 7 * 86400, 2 * 86400, 86400, 21600,
                                        7200, 1800, 600, 120, 60, 20, 5, 1}) {
      if (candidate_step >= (max_ - min_) / 4) step = candidate_step;
    }
    std::vector<std::pair<double, std::string>> ticks;
    for (const double tick : ListMultiples(step)) {
      ticks.emplace_back(
          tick,
          absl::FormatTime(step >= 86400 ? "%Y-%m-%d" : (step >= 60 ? "%b %d %H:%M" : "%H:%M:%S"),
                           absl::FromUnixSeconds(std::llround(tick)), absl::UTCTimeZone()));
    }
    return ticks;
  }

 private:
  std::vector<double> ListMultiples(double step) const {
    std::vector<double> ticks;
    const double first_multiple = std::ceil(min_ / step);
    for (int i = 0; i < 12 && (first_multiple + i) * step <= max_; ++i)
      ticks.push_back((first_multiple + i) * step + 0.0);
    return ticks;
  }

  double start_pixel_, end_pixel_;
  double min_ = HUGE_VAL, max_ = -HUGE_VAL;
};

class SvgBuilder {
 public:
  // `attributes` is inserted unescaped.
  void AddText(double x, double y, const char* anchor, const std::string& text,
               const char* attributes = "") {
    absl::StrAppendFormat(&body_, R"(<text x="%.1f" y="%.1f" text-anchor="%s"%s>%s</text>)", x, y,
                          anchor, attributes, EscapeMarkup(text));
  }
  // Adds the content of `chart`, which RenderChart() returned, and returns its height.
  double AddChart(double x, double y, const std::string& chart) {
    const size_t start = chart.find('>') + 1;
    absl::StrAppendFormat(&body_, R"svg(<g transform="translate(%.0f %.0f)">%s</g>)svg", x, y,
                          chart.substr(start, chart.rfind('<') - start));
    return std::stod(chart.substr(chart.rfind(' ', chart.find("\" role=")), 20));
  }
  const std::string& body() const { return body_; }
  void AddLine(const std::string& css_class, double x1, double y1, double x2, double y2) {
    absl::StrAppendFormat(&body_, R"(<path class="%s" d="M%.1f %.1fL%.1f %.1f"/>)", css_class, x1,
                          y1, x2, y2);
  }
  void AddPath(const std::string& css_class, const std::string& path) {
    absl::StrAppendFormat(&body_, R"(<path class="%s" d="%s"/>)", css_class, path);
  }
  void AddMarker(const std::string& css_class, double x, double y, const std::string& tooltip) {
    absl::StrAppendFormat(
        &body_, R"(<circle class="%s" cx="%.1f" cy="%.1f" r="3.5"><title>%s</title></circle>)",
        css_class, x, y, EscapeMarkup(tooltip));
  }
  void AddVerticalGridLine(double x, double top, double bottom, const std::string& label) {
    AddLine("grid", x, top, x, bottom);
    AddText(x, bottom + 14, "middle", label);
  }
  std::string RenderChart(const std::string& title, double height) const {
    return absl::StrFormat(R"(<svg viewBox="0 0 %.0f %.0f" role="img" aria-label="%s">%s</svg>)",
                           kWidth, height, EscapeMarkup(title), body_);
  }

 private:
  std::string body_;
};

// Truncates `text` to `max_length` code points with an ellipsis in the middle, because sequence
// names such as iMED's differ in both prefix and suffix.
std::string TruncateMiddle(const std::string& text, size_t max_length) {
  std::vector<size_t> code_point_offsets;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((text[i] & 0xC0) != 0x80) code_point_offsets.push_back(i);
  }
  if (code_point_offsets.size() <= max_length) return text;
  return absl::StrCat(
      text.substr(0, code_point_offsets[max_length / 2]), "…",
      text.substr(code_point_offsets[code_point_offsets.size() - (max_length - 1) / 2]));
}

std::string GetSeriesClass(size_t series_index) {
  return absl::StrCat("s", series_index % kColourCount,
                      series_index / kColourCount % 2 == 1 ? " dashed" : "");
}

// Returns the x coordinate at which the plot of `rows` starts.
template <class Rows>
double ComputePlotLeft(const Rows& rows) {
  size_t label_length = 0;
  for (const auto& row : rows)
    label_length = std::max(label_length, std::min(row.label.size(), kMaxRowLabelLength));
  return 14 + kCharacterWidth * static_cast<double>(label_length);
}

// Adds an entry to a legend of two columns, which ends at `height`.
void AddLegendEntry(size_t series_index, const std::string& label, double& height,
                    SvgBuilder& svg) {
  if (label.empty()) return;
  const double left = series_index % 2 == 0 ? 10 : kWidth / 2;
  if (series_index % 2 == 0) height += 16;
  svg.AddLine("line " + GetSeriesClass(series_index), left, height - 8, left + 16, height - 8);
  svg.AddText(left + 22, height - 4, "start", TruncateMiddle(label, 22));
}

// Adds `label` below a plot that starts at `left`, and returns the height of the chart.
double AddXLabel(const std::string& label, double left, double bottom, SvgBuilder& svg) {
  if (label.empty()) return bottom + 22;
  svg.AddText((left + kWidth - kRightMargin) / 2, bottom + 29, "middle", label);
  return bottom + 37;
}

// Interpolates as numpy.quantile does. REQUIRES: `sorted` is not empty.
double GetQuantile(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  return std::lerp(sorted[static_cast<size_t>(position)],
                   sorted[static_cast<size_t>(std::ceil(position))],
                   position - std::floor(position));
}

}  // namespace

std::string RenderDotChart(const std::string& title, const std::vector<DotChartRow>& dots,
                           bool has_integer_ticks) {
  constexpr double kRowHeight = 22;
  const double left = ComputePlotLeft(dots);
  AxisScale x(left, kWidth - kRightMargin);
  for (const DotChartRow& dot : dots) {
    for (const double value : {dot.value, dot.low, dot.high}) x.IncludeValue(value);
  }
  x.FinalizeRange(has_integer_ticks ? 1 : 0);
  const double bottom = kRowHeight * static_cast<double>(dots.size()) + 4;
  SvgBuilder svg;
  for (const double tick : x.ComputeTicks(has_integer_ticks ? 1 : 0))
    svg.AddVerticalGridLine(x(tick), 0, bottom, absl::StrCat(tick));
  double y = kRowHeight / 2 + 2;
  for (const DotChartRow& dot : dots) {
    svg.AddText(left - 8, y + 4, "end", TruncateMiddle(dot.label, kMaxRowLabelLength));
    if (dot.low < dot.high) svg.AddLine("whisker s0", x(dot.low), y, x(dot.high), y);
    svg.AddMarker("s0", x(dot.value), y, absl::StrCat(dot.label, ": ", dot.value));
    y += kRowHeight;
  }
  return svg.RenderChart(title, bottom + 20);
}

std::string RenderBoxChart(const std::string& title, const std::vector<std::string>& series_labels,
                           const std::vector<BoxChartRow>& rows, const std::string& x_label) {
  constexpr double kBoxHeight = 9;
  const double row_height = kBoxHeight * static_cast<double>(series_labels.size() + 1);
  const double left = ComputePlotLeft(rows), bottom = row_height * static_cast<double>(rows.size());
  AxisScale x(left, kWidth - kRightMargin);
  for (const double value :
       rows | std::views::transform(&BoxChartRow::samples) | std::views::join | std::views::join)
    x.IncludeValue(value);
  x.FinalizeRange(0);
  SvgBuilder svg;
  for (const double tick : x.ComputeTicks())
    svg.AddVerticalGridLine(x(tick), 0, bottom, absl::StrCat(tick));
  double top = 0;
  for (const BoxChartRow& row : rows) {
    svg.AddText(left - 8, top + row_height / 2 + 4, "end",
                TruncateMiddle(row.label, kMaxRowLabelLength));
    for (size_t i = 0; i < row.samples.size(); ++i) {
      std::vector<double> sorted = row.samples[i];
      if (sorted.empty()) continue;
      std::ranges::sort(sorted);
      const double y = top + kBoxHeight * static_cast<double>(i + 1),
                   median = GetQuantile(sorted, 0.5);
      svg.AddLine("line " + GetSeriesClass(i), x(sorted.front()), y, x(sorted.back()), y);
      svg.AddLine("whisker " + GetSeriesClass(i % kColourCount), x(GetQuantile(sorted, 0.25)), y,
                  x(GetQuantile(sorted, 0.75)), y);
      svg.AddMarker(GetSeriesClass(i), x(median), y,
                    absl::StrCat(series_labels[i], ", ", row.label, ": ", median));
    }
    top += row_height;
  }
  double height = AddXLabel(x_label, left, bottom, svg);
  for (size_t i = 0; i < series_labels.size(); ++i)
    AddLegendEntry(i, series_labels[i], height, svg);
  return svg.RenderChart(title, height);
}

std::string RenderLineChart(const std::string& title, const std::vector<Series>& series,
                            Axis x_axis, bool is_step_chart, const AxisLabels& labels) {
  constexpr double kTop = 6, kBottom = 190;
  double left = labels.y.empty() ? 50 : 62;
  AxisScale x(left, kWidth - kRightMargin), y(kBottom, kTop);
  for (const Series& line : series) {
    for (const Point& point : line.points) {
      x.IncludeValue(point.x);
      y.IncludeValue(point.y - point.deviation);
      y.IncludeValue(point.y + point.deviation);
    }
  }
  if (x_axis == Axis::kEqualAspectRatio) {
    const double units_per_pixel = std::max(x.GetUnitsPerPixel(), y.GetUnitsPerPixel());
    x.FinalizeRangeAtScale(units_per_pixel);
    y.FinalizeRangeAtScale(units_per_pixel);
  } else {
    x.FinalizeRange(x_axis == Axis::kTime ? 2 : (x_axis == Axis::kIntegers ? 1 : 0));
    y.FinalizeRange(0);
    // Long tick labels would overlap the axis label.
    for (const double tick : y.ComputeTicks())
      left = std::max(left, (labels.y.empty() ? 8 : 26) +
                                kCharacterWidth * static_cast<double>(absl::StrCat(tick).size()));
    x.SetStartPixel(left);
  }
  SvgBuilder svg;
  for (const double tick : y.ComputeTicks()) {
    svg.AddLine("grid", left, y(tick), kWidth - kRightMargin, y(tick));
    svg.AddText(left - 6, y(tick) + 4, "end", absl::StrCat(tick));
  }
  if (x_axis == Axis::kTime) {
    for (const auto& [tick, label] : x.ComputeTimeTicks())
      svg.AddVerticalGridLine(x(tick), kTop, kBottom, label);
  } else {
    for (const double tick : x.ComputeTicks(x_axis == Axis::kIntegers ? 1 : 0))
      svg.AddVerticalGridLine(x(tick), kTop, kBottom, absl::StrCat(tick));
  }
  if (!labels.y.empty())
    svg.AddText(-(kTop + kBottom) / 2, 11, "middle", labels.y, " transform=\"rotate(-90)\"");
  double height = AddXLabel(labels.x, left, kBottom, svg);
  for (size_t i = 0; i < series.size(); ++i) {
    std::string path;
    for (const Point& point : series[i].points) {
      const char* command = path.empty() ? "M" : (is_step_chart ? "H" : "L");
      absl::StrAppendFormat(&path, "%s%.1f%s%.1f", command, x(point.x), *command == 'H' ? "V" : " ",
                            y(point.y));
      if (point.deviation > 0) {
        svg.AddLine("whisker " + GetSeriesClass(i % kColourCount), x(point.x),
                    y(point.y - point.deviation), x(point.x), y(point.y + point.deviation));
      }
      if (!point.tooltip.empty() || series[i].points.size() == 1)
        svg.AddMarker(GetSeriesClass(i), x(point.x), y(point.y), point.tooltip);
    }
    svg.AddPath("line " + GetSeriesClass(i), path);
    AddLegendEntry(i, series[i].label, height, svg);
  }
  return svg.RenderChart(title, height);
}

std::string RenderSvgDocument(const std::vector<Figure>& figures) {
  const size_t column_count = figures.size() == 4 ? 2 : std::min<size_t>(figures.size(), 3);
  SvgBuilder svg;
  double height = 0;
  for (const auto& row : figures | std::views::chunk(column_count)) {
    const double top = height;
    for (const auto& [column, figure] : std::views::enumerate(row)) {
      const double left = kWidth * static_cast<double>(column);
      svg.AddText(left + kWidth / 2, top + 18, "middle", TruncateMiddle(figure.caption, 42),
                  " class=\"caption\"");
      height = std::max(height, top + 30 + svg.AddChart(left, top + 26, figure.svg));
    }
  }
  // The figures of one document have the same note.
  if (!figures[0].note.empty()) {
    svg.AddText(10, height + 10, "start", figures[0].note, " class=\"note\"");
    height += 18;
  }
  return absl::StrFormat(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="%1$.0f" height="%2$.0f" viewBox="0 0 %1$.0f %2$.0f")"
      R"( font-family="Helvetica, Arial, sans-serif" font-size="11"><style>%3$s</style>)"
      R"(<rect width="%1$.0f" height="%2$.0f" fill="white"/>%4$s</svg>)"
      "\n",
      kWidth * static_cast<double>(column_count), height, kDocumentStyle, svg.body());
}

}  // namespace endoeval
