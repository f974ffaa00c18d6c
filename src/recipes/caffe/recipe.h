#pragma once

#include "engine/recipe.h"

namespace candor::caffe {

const Recipe& recipe();

}  // namespace candor::caffe
