#pragma once

#include "data/clips/gather.h"
#include "engine/recipe.h"
#include "tasks/classify/datasets.h"

namespace candor::classify {

// The parts of `train`, `eval` and `predict` that are the same for images and for clips.

// How a job scores its samples.
struct ScoringPlans {
  ScoringPlan each_epoch;
  ScoringPlan at_the_end;  // for the validation split and the test split
  ScoringPlan training;    // for the report's list of training samples with the highest loss
};

// Gives the job its data sets, their digests and their baseline.
void add_data(const ClipSet& data, const Spec& spec, const Augmentation& augmentation, const ScoringPlans& plans,
              Job& job);

// Throws Fault: weights-mismatch, if the weights that `spec` describes are a bare backbone.
void require_head(const Spec& spec, const Origin& weights, std::string_view recipe);

// Matches the data's classes to the model's, by name or, if the model has no names, by position.
std::optional<Scoring> scoring_of(ClipSet data, Spec spec, const ScoringPlan& plan, const Request& request);

// Lists the samples that one input of `predict` names. Throws Fault.
using InputLister = std::function<std::vector<ListedClip>(const std::string& input)>;

// Reads --classes, audits the inputs and classifies them. A bad input does not stop the others from being classified.
Predictions classify_inputs(std::span<const std::string> inputs, const InputLister& list_input, Spec spec,
                            const ScoringPlan& plan, const Request& request, const Model& model,
                            const nn::StepContext& context);

// Draws the listed clip that a finding names. `list` is called once, when the first is drawn.
SampleDrawer listed_clip_drawer(std::function<Listing()> list);

}  // namespace candor::classify
