#include "recipes/detect/stages.h"

#include <fmt/format.h>

#include "recipes/detect/results.h"

namespace candor::detect {

std::vector<Stage> alternating_stages(const Config& config, const Path& run) {
  const auto stage = [&](std::string title, const Path& out, std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--alternate=false", "--measure-targets", "--out", out});
    return Stage{std::move(title), std::move(flags)};
  };
  const auto folder = [&](int number) { return run / fmt::format("stage{}", number); };
  // An empty path takes back --weights, which would stand for --pretrain-path.
  const auto rpn_on = [&](int number) {
    return std::vector<std::string>{"--part", "rpn", "--weights=", "--pretrain-path", folder(number)};
  };
  const auto head_on = [&](int number) {
    return std::vector<std::string>{"--part", "head", "--proposals", folder(number) / kProposalFile};
  };
  std::vector stages = {stage("an RPN", folder(1), {"--part", "rpn"}),
                        stage("a head, on its proposals", folder(2), head_on(1)),
                        stage("an RPN, on that frozen backbone", folder(3), rpn_on(2)),
                        stage("a new head, on the new proposals", folder(4), head_on(3)),
                        stage("the last RPN, on that frozen backbone", run, rpn_on(4))};
  // All must hold out the same images, also if the seed was drawn.
  for (Stage& each : stages) {
    if (config.typed("seed")) each.flags.push_back(fmt::format("--seed={}", config.integer("seed")));
  }
  return stages;
}

}  // namespace candor::detect
