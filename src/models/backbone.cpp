#include "models/backbone.h"

namespace candor::models {

nn::Values Backbone::features(const nn::Value& input, const nn::StepContext& context) const {
  nn::Values maps;
  nn::Value map = stem(input, context);
  for (const nn::Layer& stage : stages) map = maps.emplace_back(stage(map, context));
  return maps;
}

nn::Layer Backbone::up_to(size_t count) const {
  std::vector<nn::Layer> layers = {stem};
  for (size_t index = 0; index < count; ++index) layers.push_back(stages.at(index));
  return nn::sequence(std::move(layers));
}

}  // namespace candor::models
