#include "recipes/chat/replies.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/tensor.h>
#include <fmt/format.h>

#include <cmath>

#include "diag/phrases.h"
#include "diag/render.h"
#include "engine/stop_signal.h"
#include "recipes/chat/model.h"
#include "recipes/chat/options.h"
#include "rules/finite.h"

namespace candor::chat {
namespace {

constexpr int64_t kNeuralconvoReplyTokens = 20;
constexpr int64_t kAlternativesShown = 4;

Search search_of(const Config& config, const Reading& reading) {
  Search search = default_search(reading);
  search.allows_unknown = !config.is_on("no-unknown");
  if (samples_replies(config)) search.temperature = config.has("temperature") ? config.number("temperature") : 1;
  if (config.has("top-k")) search.top_k = config.integer("top-k");
  if (config.has("top-p")) search.top_p = config.number("top-p");
  return search;
}

// A prompt is read as those of training were. What the model misses of it goes in `answer`, and once in a note.
Tokens read_prompt(const std::string& text, const Spec& spec, Json& answer, Findings& findings) {
  const auto [words, cut] = spec.reading.read(text);
  Tokens prompt;
  Words unknown;
  for (const std::string& word : words) {
    if (prompt.emplace_back(spec.vocabulary.token_of(word)) == kUnknown) unknown.push_back(word);
  }
  answer["unknown"] = unknown;
  answer["cut_tokens"] = cut;
  if (!unknown.empty()) {
    findings.add_grouped("prompt", {.code = Code::WordsUnknown,
                                    .message = fmt::format("the model reads {} as <unknown>", quoted_list(unknown))});
  }
  if (cut > 0) {
    findings.add_grouped(
        "prompt", {.code = Code::TextCut,
                   .message = fmt::format("the model reads only '{}', as it was trained to", join_words(words))});
  }
  return prompt;
}

// The likeliest words at each step of `reply`, and at its end.
Json alternatives(const Advance& advance, Tokens reply, const Vocabulary& vocabulary) {
  Json steps = Json::array();
  reply.insert(reply.begin(), kGo);
  for (const Token last : reply) {
    const std::span<const float> row = advance({0}, {last});
    Json& step = steps.emplace_back(Json::array());
    for (const Token token : likeliest(row, kAlternativesShown))
      step.push_back({{"word", vocabulary.words()[token]}, {"probability", std::exp(row[token])}});
  }
  return steps;
}

std::string answer_text(const Json& answer) {
  std::string text = printable(answer.at("reply").get<std::string>()) + "\n";
  for (const Json& step : answer.value("steps", Json::array())) {
    for (const Json& choice : step) {
      text += fmt::format("  {:>5.1f}% {:<14}", 100 * choice.at("probability").get<double>(),
                          printable(choice.at("word").get<std::string>()));
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace

Advance start_replies(const Model& model, const std::vector<Tokens>& prompts, const Reading& reading,
                      const nn::StepContext& context) {
  const auto& net = dynamic_cast<const Seq2Seq&>(model);
  Tensors rows;
  for (const Tokens& prompt : prompts) rows.push_back(prompt_tensor(prompt));
  const at::NoGradGuard no_gradients;
  return [&net, &context, thought = net.encode(padded(rows, reading.max_length).to(context.device), context),
          found = Tensor()](const std::vector<int64_t>& parents, const Tokens& tokens) mutable {
    throw_if_stopped();
    const at::NoGradGuard still_no_gradients;
    // A row and its parent have one prompt, so the memory can stay.
    for (Tensor& state : thought.states) state = state.index_select(0, at::tensor(parents).to(context.device));
    found = net.advance(at::tensor(tokens).to(context.device), thought, context).cpu().contiguous();
    if (rules::find_non_finite(found)) throw Fault(non_finite_output({}));
    return std::span<const float>(found.const_data_ptr<float>(), found.numel());
  };
}

Search default_search(const Reading& reading) {
  return {.most_tokens = reading.as_neuralconvo ? kNeuralconvoReplyTokens : reading.max_length};
}

Predictions predict(const Request& request, const Spec& spec, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  const Search search = search_of(request.config, spec.reading);
  const int64_t width = request.config.integer("beam-size");
  Predictions predictions;
  for (const std::string& input : inputs) {
    Json answer = {{"input", input}, {"reply", ""}};
    if (const Tokens prompt = read_prompt(input, spec, answer, request.findings); !prompt.empty()) {
      const auto start = [&](int64_t rows) {
        return start_replies(model, std::vector(rows, prompt), spec.reading, context);
      };
      const Reply reply = width > 1
                              ? beam_reply(start(width), width, search)
                              : draw_replies(start(1), 1, search, context.rng.fork(predictions.json.size())).front();
      answer["reply"] = spec.vocabulary.text_of(reply.tokens);
      answer["log_probability"] = reply.log_probability;
      if (request.config.is_on("debug")) answer["steps"] = alternatives(start(1), reply.tokens, spec.vocabulary);
    }
    predictions.text += answer_text(answer);
    predictions.json.push_back(std::move(answer));
  }
  return predictions;
}

}  // namespace candor::chat
