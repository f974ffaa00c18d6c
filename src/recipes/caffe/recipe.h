#pragma once

#include "engine/recipe.h"

namespace candor::caffe {

const Recipe& recipe();

// These are functions of the row, which Recipe describes. For a net with nothing to learn, prepare() returns no job.
// That is an error only if a solver is to train the net.
std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
std::optional<Scoring> prepare_scoring(const Request& request, const Json& spec);
Predictions predict(const Request& request, const Json& spec, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs);
Demo write_demo(const Path& folder);
// Recognises a solver or, if there is none, a net. Throws Fault: layout-unknown.
std::optional<Layout> recognise_layout(const Path& path);

}  // namespace candor::caffe
