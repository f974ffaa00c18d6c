#pragma once

#include "data/dialogues/dialogue.h"
#include "engine/job.h"
#include "tasks/generate/spec.h"

namespace candor::generate {

constexpr const char* kTranscriptFile = "replies.txt";

// Makes a data set of pairs, for training or for scoring. After scoring, the model replies greedily to any `probes`.
std::shared_ptr<const ValidationSet> pair_set(Examples examples, std::shared_ptr<const Spec> spec, int64_t batch_size,
                                              Examples probes = {});

// Gives the job its data sets, the digests of its training pairs, its baseline and its balance of tokens.
void add_data_sets(Examples training, Examples validation, const std::shared_ptr<const Spec>& spec, int64_t batch_size,
                   Job& job);

}  // namespace candor::generate
