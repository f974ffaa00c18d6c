#pragma once

#include <set>

#include "engine/checkpoint.h"
#include "engine/recipe.h"

// What a checkpoint records about its run, so that a resume can tell what has changed.
namespace candor {

constexpr size_t kMostChangesShown = 5;

// A key whose values differ in two objects, and those values as text.
struct Difference {
  std::string key;
  std::string first;
  std::string second;
};
std::vector<Difference> differences(const Json& first, const Json& second);

// The first training sample whose content is none of these, if the job's samples have contents of their own.
std::optional<Origin> first_sample_not_in(const std::set<std::string>& contents, const Job& job);

// The options that shape results. Paths are left out: data may move, and the digest of its contents says if it changed.
Json settings_of(const Config& config, const Job& job);
Json environment_of(const Machine& machine);

// An error if the run can't go on as this job, and a warning if it can but not exactly.
void compare_with_checkpoint(const CheckpointHeader& saved, const Job& job, const Request& request);

}  // namespace candor
