#pragma once

#include "engine/recipe.h"
#include "formats/exhibits.h"

// Gathers what the report shows, with the recipe's illustrator. Nothing here throws, or draws on a run's randomness.
namespace candor {

// The class balance, the parameters, and training samples as they are loaded.
void exhibit_job(const Recipe& recipe, const Job& job, exhibit::Exhibits& exhibits);

// The lines and the samples that the gravest findings point at. What `exhibits` has of them already is kept.
void exhibit_findings(const Recipe& recipe, const Config& config, const Findings& findings,
                      exhibit::Exhibits& exhibits);

// `scores` is Evaluation::exhibits.
void exhibit_scores(const Json& scores, exhibit::Exhibits& exhibits);
exhibit::Ranking rank_hardest(const Recipe& recipe, const Job& job, const ValidationSet& samples, const Json& scores);

// The training samples to score at the end of a run of `steps`, so that wrong labels among them show. They are few
// enough to add little to its time. Null if that leaves too few.
struct Review {
  std::shared_ptr<const ValidationSet> samples;
  bool is_of_all = true;
};
Review training_to_review(const Recipe& recipe, const Job& job, const Request& request, int64_t steps);

}  // namespace candor
