#include "recipes/chat/choose_spec.h"

#include <fmt/format.h>

#include "engine/foreign_weights.h"

namespace candor::chat {

void take_model_flags(const Config& config, Spec& spec) {
  const auto take = [&]<class T>(std::string_view name, T& value) {
    if (config.typed(name)) value = std::get<T>(config.value(name));
  };
  take("hidden-size", spec.architecture.hidden_size);
  take("layers", spec.architecture.layers);
  take("attention", spec.architecture.attention);
  take("dropout", spec.architecture.dropout);
  take("max-length", spec.reading.max_length);
}

void fit_flags_to_weights(const Config& config, const Origin& weights, bool may_grow, Spec& spec, Findings& findings) {
  const Architecture trained = spec.architecture;
  take_model_flags(config, spec);
  const int64_t words = config.typed("vocab-size") ? config.integer("vocab-size") : 0;
  std::vector<std::string_view> contradicted;
  for (const auto& [name, differs] : {std::pair{"hidden-size", spec.architecture.hidden_size != trained.hidden_size},
                                      {"layers", spec.architecture.layers != trained.layers},
                                      {"attention", spec.architecture.attention != trained.attention},
                                      {"vocab-size", words > 0 && words < spec.vocabulary.size()}}) {
    if (differs) contradicted.emplace_back(name);
  }
  spec.architecture = {trained.hidden_size, trained.layers, trained.attention, spec.architecture.dropout};
  report_disagreement(config, contradicted,
                      fmt::format("they are of an {}, and have a vocabulary of {}{}", spec.model_name(),
                                  spec.vocabulary.size(), may_grow ? ", which can only grow" : ""),
                      weights, findings);
}

}  // namespace candor::chat
