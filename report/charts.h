// Charts as inline SVG. A page colours them with style.css, so that they follow dark mode, and
// RenderSvgDocument() with styles of its own.
#pragma once

#include <string>
#include <vector>

namespace endoeval {

struct DotChartRow {
  std::string label;
  double value, low, high;  // All equal if there is no interval.
};

// Renders one row per dot, with [low, high] as a bar.
std::string RenderDotChart(const std::string& title, const std::vector<DotChartRow>& dots,
                           bool has_integer_ticks = false);

struct BoxChartRow {
  std::string label;
  std::vector<std::vector<double>> samples;  // For each series; may be empty.
};

// Renders the minimum, quartiles and maximum of each series in each row.
std::string RenderBoxChart(const std::string& title, const std::vector<std::string>& series_labels,
                           const std::vector<BoxChartRow>& rows, const std::string& x_label);

struct Point {
  double x, y;
  std::string tooltip = {};  // If not empty, the point gets a marker with this tooltip.
  double deviation = 0;      // The half-length of an error bar.
};

struct Series {
  std::string label;  // For the legend; may be empty.
  std::vector<Point> points;
};

enum class Axis {
  kIntegers,
  kReals,
  kTime,              // Unix time in seconds.
  kEqualAspectRatio,  // Equal aspect ratio: both axes have the same scale.
};

struct AxisLabels {
  std::string x = {}, y = {};
};

// If `is_step_chart` is true, each y value is held until the next point.
std::string RenderLineChart(const std::string& title, const std::vector<Series>& series,
                            Axis x_axis, bool is_step_chart = false, const AxisLabels& labels = {});

struct Figure {
  std::string caption, note;
  std::string svg;  // The result of one of the functions above.
};

// Returns a standalone SVG file with `figures` in a grid, on white.
// REQUIRES: `figures` is not empty.
std::string RenderSvgDocument(const std::vector<Figure>& figures);

}  // namespace endoeval
