#pragma once

#include <span>

#include "report/page.h"
#include "report/record.h"

namespace candor::report {

constexpr std::string_view kCompared = "compared";

Page comparison_of(std::span<const Run> runs);

}  // namespace candor::report
