#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

constexpr const char* kLogName = "caffe.log";

// Caffe's log, on standard error and in the run, and its snapshots. Reports those that would replace a file.
std::shared_ptr<Journal> make_journal(const Project& project, const Job& job, const Request& request, bool resumes);

}  // namespace candor::caffe
