// Renders a result as HTML tables and charts, omitting absent sections. Shared by the entry page
// and the offline report.
#pragma once

#include <string>

#include "endoeval/v1/result.pb.h"
#include "report/html.h"

namespace endoeval {

std::string RenderResult(const v1::Result& result, bool is_sortable);

// Renders result.html from the sections in `fields`, with a footer that describes `result`.
std::string RenderResultSections(const v1::Result& result, TemplateContext fields);

}  // namespace endoeval
