#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"

// Lists the loaded libraries, and checks that their versions match.
namespace candor::doctor {

struct Version {
  std::string library;
  std::string compiled;  // empty if only the loaded one is known
  std::string found;
};

// The first dotted number after `lead` in `text`; empty if there is none.
std::string version_after(std::string_view lead, std::string_view text);
std::vector<int> version_parts(const std::string& version);

// `torch_build` is the output of at::show_config(), and `torch_headers` the version that candor was compiled against.
std::vector<Version> library_versions(const std::string& torch_build, const std::string& torch_headers);

// The real paths of the shared libraries in this process.
std::vector<std::string> loaded_files();

void check_versions(std::span<const Version> versions, std::span<const std::string> files, Findings& findings);

}  // namespace candor::doctor
