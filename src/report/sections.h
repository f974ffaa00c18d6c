#pragma once

#include <span>
#include <string>

#include "report/page.h"
#include "report/record.h"

// The parts of the pages.
namespace candor::report {

Section findings_section(const Run& run);
Section results_section(const Run& run);
Section curves_section(const Run& run);
Section classes_section(const Run& run);
Section confusion_section(const Run& run);
Section precision_section(const Run& run);
Section replies_section(const Run& run);
Section hardest_section(const Run& run);
Section augmented_section(const Run& run);
Section data_section(const Run& run);
Section net_section(const Run& run);
Section time_section(const Run& run);
Section settings_section(const Run& run);

// Of several runs. Each has the style that run_style() gives its index.
Section compared_curves_section(std::span<const Run> runs);
std::string run_style(size_t index);

// "1 error, 2 notes".
std::string finding_counts(const Summary& summary);
std::string finding_articles(const Run& run);
std::string speed_text(double samples_per_second);

}  // namespace candor::report
