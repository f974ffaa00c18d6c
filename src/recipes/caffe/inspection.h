#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"

// What is checked once the nets are built: their data, and how the two meet.
namespace candor::caffe {

// Reads every sample of the setup's feeds, with the demands that its net makes of them.
void survey_feeds(Setup& setup, const Request& request);

// A test_iter that leaves samples out or counts some twice, and scores that depend on chance.
void check_test(const Setup& test, Findings& findings);
void check_leaks(const Setup& training, const Setup& test, Findings& findings);

// The scores of the best guess that ignores the input, as far as they can be known.
Json baseline_of(const Setup& test);
// The samples' digests, as the engine keeps them.
std::vector<Sourced<std::string>> contents_of(const Setup& setup);
// The same without their places, which take several times the memory.
std::vector<std::string> digests_of(const Setup& setup);

// Sets "layers", "shapes", "model" and the blobs' memory.
void describe_net(const Net& net, const ParameterTable& parameters, Json& result);

}  // namespace candor::caffe
