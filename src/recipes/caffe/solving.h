#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"

// Runs the engine's training loop as Caffe's solver would run.
namespace candor::caffe {

constexpr const char* kLogName = "caffe.log";

// Turns the solver, and the flags that overrule it, into the engine's options and the job's update rule, schedule and
// settings. With no solver, they serve only the dry run. Throws Fault.
void follow_solver(const Project& project, const Request& request, Job& job);

// Makes the callback that writes Caffe's snapshots, and its log to standard error and to the run folder. It reports
// snapshots that would replace a file.
std::shared_ptr<TrainingCallback> make_solver_log(const Project& project, const Job& job, const Request& request,
                                                  bool resumes);

}  // namespace candor::caffe
