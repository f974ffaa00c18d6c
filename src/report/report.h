#pragma once

#include <span>

#include "formats/exhibits.h"
#include "formats/files.h"
#include "formats/json_fwd.h"

namespace candor::report {

// Writes RUN/report.html from the summary.json, metrics.jsonl and exhibits.json beside it, and returns its path.
// Throws Fault: file-missing, file-malformed, format-too-new or write-failed.
Path write_report(const Path& run);

// Writes a page that compares runs. It overwrites `page`, so check is_comparison() first. Throws as write_report().
void write_comparison(const Path& page, std::span<const Path> runs);

// Writes the page for `check`, which has no run folder to read. Throws Fault: write-failed.
void write_check_page(const Path& page, const Json& summary, const exhibit::Exhibits& exhibits = {});
bool is_check_page(const Path& page);
bool is_comparison(const Path& page);

}  // namespace candor::report
