#pragma once

#include <string>

#include "report/record.h"

// The parts of the page, as HTML. One with nothing to show is empty.
namespace candor::report {

std::string findings_section(const Summary& summary);
std::string results_section(const Summary& summary);
std::string curves_section(const Summary& summary, const History& history);
std::string classes_section(const Summary& summary);
std::string net_section(const Summary& summary);
std::string data_section(const Summary& summary);
std::string settings_section(const Summary& summary);

}  // namespace candor::report
