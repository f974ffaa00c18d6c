#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

// Turns the solver, and the flags that overrule it, into the engine's options, and the job's rule, regimen and
// settings. With no solver they only serve a rehearsal. Throws Fault.
void follow_solver(const Project& project, const Request& request, Job& job);

}  // namespace candor::caffe
