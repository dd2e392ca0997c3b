"""Recovers the plotted values from the SVG charts of a page, through their axes' tick labels."""

import re
from xml.etree import ElementTree

import numpy as np


def parse_path(path):
    """Returns the vertices, as rows of x y, of a <path> that has only M and L commands."""
    return np.array(re.findall(r"[ML](\S+) ([^ML]+)", path.get("d")), float)


class Chart:
    """One <svg> of report/charts.cc. Coordinates have a resolution of 0.1 in about 200 to 300."""

    def __init__(self, markup):
        self.svg = ElementTree.fromstring(markup)
        self.title = self.svg.get("aria-label")

    def convert_to_values(self, coordinates, axis):
        """Maps SVG `coordinates` along `axis`, 0 for x and 1 for y, to the values on that axis."""
        ticks, elements = [], list(self.svg)
        # Each grid line is followed by its label.
        for line, label in zip(elements, elements[1:], strict=False):
            if line.get("class") == "grid":
                start, end = parse_path(line)[:, axis]
                if start == end:
                    ticks.append((start, float(label.text)))
        assert len(ticks) >= 2, (
            f"{self.title}: expected 2 or more ticks on axis {axis}, got {ticks}"
        )
        return np.polyval(np.polyfit(*np.transpose(ticks), 1), coordinates)

    def get_dot_values(self):
        """Maps the label of each dot of a dot chart to the x value at which it is drawn."""
        values = {}
        for dot in self.svg.iter("circle"):
            label = dot.findtext("title").rpartition(": ")[0]
            values[label] = self.convert_to_values(float(dot.get("cx")), 0)
        return values

    def get_curves(self):
        """Maps the legend label of each curve of a line chart, or "", to its rows of x y values."""
        curves, elements = {}, list(self.svg)
        indices = [i for i, path in enumerate(elements) if path.get("class", "").startswith("line")]
        while indices:
            index, label = indices.pop(0), ""
            # A legend entry follows its curve, as a line of the same class and a label.
            if indices and elements[indices[0]].get("class") == elements[index].get("class"):
                label = elements[indices.pop(0) + 1].text
            vertices = parse_path(elements[index])
            columns = [self.convert_to_values(vertices[:, axis], axis) for axis in (0, 1)]
            curves[label] = np.column_stack(columns)
        return curves


def parse_charts(html):
    return [Chart(markup) for markup in re.findall(r"<svg.*?</svg>", html, re.DOTALL)]
