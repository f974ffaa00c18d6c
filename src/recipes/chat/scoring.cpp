// Loads a trained model, and prepares `eval`.
#include "config/flags.h"
#include "data/dialogues/dialogue.h"
#include "recipes/chat/options.h"
#include "recipes/chat/pretrained.h"
#include "recipes/chat/recipe.h"
#include "tasks/generate/pair_set.h"
#include "tasks/generate/probes.h"

namespace candor::chat {
namespace {

constexpr int64_t kScoringBatchSize = 32;
// Shorter pairs turn up in unrelated corpora by chance.
constexpr size_t kLeastTokensOfLeak = 10;

}  // namespace

std::optional<Trained> import_weights(const Request& request) {
  Pretrained pretrained = read_pretrained(request.config, opt::kWeights, request.findings);
  fit_flags_to_weights(request.config, pretrained.origin, false, pretrained.spec, request.findings);
  if (request.findings.has_errors()) return std::nullopt;
  if (pretrained.spec.tokenizer.as_neuralconvo)
    request.findings.add(how_weights_are_read(pretrained.origin, pretrained.spec, ""));
  return Trained{pretrained.spec.to_json(), std::move(pretrained.weights), pretrained.epochs};
}

std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored_spec) {
  Config& config = request.config;
  note_predict_flags(config, request.findings);
  // The run's stored flags describe its own corpus, and not one that the user names.
  const bool is_new_corpus = config.is_explicit(opt::kCorpus) || !config.has(opt::kCorpus);
  if (is_new_corpus) config.forget_data();
  choose_corpus(config);
  const bool holds_out = !is_new_corpus || config.is_explicit(opt::kValFraction);
  const auto spec = std::make_shared<const Spec>(Spec::from_json(stored_spec));
  auto dialogues = read_dialogues(config, spec->tokenizer, holds_out ? held_fraction(config) : 0, request.findings);
  if (!dialogues || request.findings.has_errors()) return std::nullopt;

  const Split split = holds_out ? Split::Validation : Split::Train;
  const Examples others = holds_out ? dialogues->examples(Split::Train, spec->tokenizer, spec->vocabulary) : Examples();
  Examples scored = dialogues->examples(split, spec->tokenizer, spec->vocabulary);
  request.result["data"] = {{"samples", dialogues->pairs.size()}, {"val", scored.size()}};
  if (scored.empty()) {
    request.findings.add({.code = Code::NoSamples,
                          .where = {.file = config.value(opt::kCorpus)},
                          .message = "no pair was held out, so there is none to score",
                          .fix = "name the pairs to score with --corpus"});
    return std::nullopt;
  }
  std::erase_if(dialogues->pairs, [&](const Dialogues::Pair& pair) { return pair.split != split; });
  request.result["text"] =
      check_coverage(*dialogues, spec->tokenizer, spec->vocabulary, config, false, request.findings);

  Scoring scoring{
      .baseline = {{"perplexity", unigram_perplexity(holds_out ? others : scored, scored, spec->vocabulary)}}};
  for (const Example& example : scored) {
    if (example.prompt.size() + example.reply.size() >= kLeastTokensOfLeak)
      scoring.contents.push_back({example.digest, example.place.origin()});
  }
  Examples probes = choose_probes(scored, others);
  config.choose(opt::kBatchSize, kScoringBatchSize);
  scoring.samples = pair_set(std::move(scored), spec, config.value(opt::kBatchSize), std::move(probes));
  return scoring;
}

}  // namespace candor::chat
