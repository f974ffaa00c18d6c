#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

// Draws the tops of one sample that a Stream loaded.
exhibit::Card draw_tops(const Setup& setup, const Tensors& sample);

// Returns the drawer of the samples that findings name.
SampleDrawer row_drawer(const Config& config);

// Counts the labels that the first layer to take classes reads, for the report.
exhibit::Balance balance_of(const Project& project);

}  // namespace candor::caffe
