#pragma once

#include "engine/options.h"

namespace candor::classify::opt {

using namespace candor::opt;

inline constexpr FileOption kClasses{{.name = "classes",
                                      .help = "predict: class names, one a line, for weights that have none",
                                      .role = OptionRole::Command,
                                      .is_for_predict = true}};

}  // namespace candor::classify::opt
