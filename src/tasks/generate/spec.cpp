#include "tasks/generate/spec.h"

#include <fmt/format.h>

#include "engine/pretrained/foreign_weights.h"
#include "formats/json.h"

namespace candor::generate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, hidden_size, layers, attention, dropout)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tokenizer, max_length, as_neuralconvo)

std::string Spec::model_name() const {
  return fmt::format("LSTM of {}x{}{}", architecture.layers, architecture.hidden_size,
                     architecture.attention ? " with attention" : "");
}

Json Spec::to_json() const {
  return {{"architecture", architecture}, {"reading", tokenizer}, {"vocabulary", vocabulary.words()}};
}

Spec Spec::from_json(const Json& json) {
  constexpr SpecReader kReader{"a chat model", "name a run of `candor train chat`, or an export of one"};
  if (!json.contains("vocabulary")) kReader.refuse("it has no vocabulary");
  Spec spec;
  kReader.read([&] {
    json.at("architecture").get_to(spec.architecture);
    json.at("reading").get_to(spec.tokenizer);
    const auto words = json.at("vocabulary").get<Words>();
    for (const std::string& word : words) spec.vocabulary.add(word);
    if (spec.vocabulary.words() != words) kReader.refuse("its vocabulary repeats a word, or lacks the markers");
    const Architecture& net = spec.architecture;
    const auto is_up_to = [](int64_t value, int64_t most) { return value >= 1 && value <= most; };
    return is_up_to(net.hidden_size, kMostHiddenSize) && is_up_to(net.layers, kMostLayers) &&
           is_up_to(spec.tokenizer.max_length, kMostLength) && net.dropout >= 0 && net.dropout < 1;
  });
  return spec;
}

}  // namespace candor::generate
