// Reading a trained model, and `eval`.
#include "recipes/chat/choose_spec.h"
#include "recipes/chat/coverage.h"
#include "recipes/chat/options.h"
#include "recipes/chat/pair_set.h"
#include "recipes/chat/prepare.h"
#include "recipes/chat/pretrained.h"
#include "recipes/chat/probes.h"

namespace candor::chat {
namespace {

constexpr int64_t kScoringBatchSize = 32;
// Shorter pairs turn up in unrelated corpora by chance.
constexpr size_t kLeastTokensOfLeak = 10;

}  // namespace

std::optional<Trained> import_weights(const Request& request, std::string_view option) {
  Pretrained pretrained = read_pretrained(request.config, option, request.findings);
  fit_flags_to_weights(request.config, pretrained.origin, false, pretrained.spec, request.findings);
  if (request.findings.has_errors()) return std::nullopt;
  if (pretrained.spec.reading.as_neuralconvo)
    request.findings.add(how_weights_are_read(pretrained.origin, pretrained.spec, ""));
  return Trained{pretrained.spec.to_json(), std::move(pretrained.weights), pretrained.epochs};
}

std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored_spec) {
  Config& config = request.config;
  note_reply_flags(config, request.findings);
  // A corpus that is typed stands alone: the run's own flags are about another.
  const bool is_new_corpus = config.typed("corpus") || !config.has("corpus");
  if (is_new_corpus) config.forget({"columns", "dataset", "no-val"});
  choose_corpus(config);
  const bool holds_out = !is_new_corpus || config.typed("val-fraction");
  const auto spec = std::make_shared<const Spec>(Spec::from_json(stored_spec));
  auto dialogue = read_dialogue(config, spec->reading, holds_out ? held_fraction(config) : 0, request.findings);
  if (!dialogue || request.findings.has_errors()) return std::nullopt;

  const Examples others = holds_out ? dialogue->examples(false, *spec) : Examples();
  Examples scored = dialogue->examples(holds_out, *spec);
  request.result["data"] = {{"samples", dialogue->pairs.size()}, {"val", scored.size()}};
  if (scored.empty()) {
    request.findings.add({.code = Code::NoSamples,
                          .where = {.file = config.text("corpus")},
                          .message = "no pair was held out, so there is none to score",
                          .fix = "name the pairs to score with --corpus"});
    return std::nullopt;
  }
  std::erase_if(dialogue->pairs, [&](const Dialogue::Pair& pair) { return pair.is_held_out != holds_out; });
  request.result["text"] = check_coverage(*dialogue, *spec, config, false, request.findings);

  Scoring scoring{
      .baseline = {{"perplexity", frequency_perplexity(holds_out ? others : scored, scored, spec->vocabulary)}}};
  for (const Example& example : scored) {
    if (example.prompt.size() + example.reply.size() >= kLeastTokensOfLeak)
      scoring.contents.push_back({example.digest, example.place.origin()});
  }
  Examples probes = choose_probes(scored, others);
  config.choose("batch-size", kScoringBatchSize);
  scoring.samples = pair_set(std::move(scored), spec, config.integer("batch-size"), std::move(probes));
  return scoring;
}

}  // namespace candor::chat
