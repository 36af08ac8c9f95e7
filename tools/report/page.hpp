// The report as one HTML page, as JSON, and as a few lines for the terminal.
#pragma once

#include <string>
#include <string_view>

#include "report/report.hpp"

namespace warmpool::report {

std::string to_page(const Report& report);

// docs/command.md lists its fields.
std::string to_json_text(const Report& report);

// The answer for the first pool, and the figures of the others.
std::string to_summary(const Report& report);

// The build joins the files of page/ into one text, and splits that where the data goes.
extern const std::string_view kPageBeforeData;
extern const std::string_view kPageAfterData;

}  // namespace warmpool::report
