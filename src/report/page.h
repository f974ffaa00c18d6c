#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/files.h"

namespace candor::report {

// All of it is HTML. One with no body is left out.
struct Section {
  std::string title;
  std::string body;
  std::string remark;
};

struct Page {
  std::string kind;  // these three are text
  std::string name;
  std::string state;
  std::vector<std::string> facts;  // HTML
  std::vector<Section> sections;
};

constexpr std::string_view kRunning = "running";

// One file with no script, which loads nothing. While its state is kRunning, it reloads itself. Throws Fault:
// write-failed.
void write_page(const Path& file, const Page& page);
// Whether write_page() wrote that file, in that state.
bool is_page_in_state(const Path& file, std::string_view state);

}  // namespace candor::report
