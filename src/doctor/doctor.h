#pragma once

#include <functional>

#include "config/config.h"
#include "diag/finding.h"
#include "formats/json.h"

// `candor doctor` tests the installation and its devices.
namespace candor::doctor {

const OptionTable& options();

// Fills in `result`, and shows each part as text as soon as it is known. Throws Fault: usage or interrupted.
void examine(const Config& config, Findings& findings, Json& result, const std::function<void(std::string_view)>& show);

}  // namespace candor::doctor
