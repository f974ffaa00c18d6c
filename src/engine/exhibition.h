#pragma once

#include "diag/progress.h"
#include "engine/recipe.h"
#include "formats/exhibits.h"

namespace candor {

// Gathers what the report shows, with the recipe's illustrator. It draws on no randomness of the run, and a sample that
// can't be drawn stops nothing.
class Exhibition {
 public:
  Exhibition(const Recipe& recipe, const Config& config) : recipe_(recipe), config_(config) {}

  // Goes on from an earlier exhibits.json, if that can be read.
  void resume(const Path& file);

  // The class balance, the parameters, and training samples as they are loaded.
  void show_job(const Job& job);
  // Before the final scores, it draws the hardest samples only as often as adds little to the run's time.
  void show_scores(const Job& job, const ValidationSet& samples, const Evaluation& evaluation, bool is_final);
  // Scores training samples, so that wrong labels among them show: few enough to add little to a run of `steps`.
  void review_training(const Job& job, const Json& result, int64_t steps,
                       const std::function<Evaluation(const ValidationSet&)>& score);
  void spend(std::string_view part, double seconds);

  // The scores by class of the latest validation.
  [[nodiscard]] const Json& by_class() const { return by_class_; }
  // All of that, and the lines and the samples that the gravest findings point at.
  const exhibit::Exhibits& with(const Findings& findings);

 private:
  [[nodiscard]] exhibit::Ranking rank(const Job& job, const ValidationSet& samples, const Json& scores) const;

  const Recipe& recipe_;
  const Config& config_;
  exhibit::Exhibits exhibits_;
  Json by_class_ = Json::array();
  Stopwatch since_ranking_;
  double ranking_seconds_ = 0;
};

}  // namespace candor
