#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

const Illustrator& blob_illustrator();

// For Job::exhibits: the labels that the first layer to take classes reads.
Json balance_of(const Project& project);

}  // namespace candor::caffe
