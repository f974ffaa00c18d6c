#include "data/dialogues/dialogue.h"
#include "data/split.h"
#include "diag/carry_on.h"
#include "diag/phrases.h"
#include "engine/train/batch_plan.h"
#include "recipes/chat/options.h"
#include "recipes/chat/pretrained.h"
#include "recipes/chat/recipe.h"
#include "tasks/generate/pair_set.h"

namespace candor::chat {
namespace {

void add_data(const Dialogues& dialogues, const std::shared_ptr<const Spec>& spec, const Request& request, Job& job) {
  Config& config = request.config;
  Examples training = dialogues.examples(Split::Train, spec->tokenizer, spec->vocabulary);
  Examples held = dialogues.examples(Split::Validation, spec->tokenizer, spec->vocabulary);
  request.result["data"] = {{"samples", dialogues.pairs.size()},
                            {"train", training.size()},
                            {"val", held.size()},
                            {"vocabulary", spec->vocabulary.size()}};
  choose_training_defaults(config, std::ssize(training), request.findings);
  job.data_digest = dialogues.digest();
  job.has_corrected_samples = dialogues.is_corrected;
  add_data_sets(std::move(training), std::move(held), spec, largest_shard(config.value(opt::kBatchSize)), job);
  if (!job.validation && held_fraction(config) > 0) {
    request.findings.add(
        no_validation({.file = config.value(opt::kCorpus)}, "pair", "", "add pairs, or pass --no-val"));
  }
}

}  // namespace

std::optional<Job> prepare(const Request& request, const Json* resumed_spec) {
  Config& config = request.config;
  const bool fine_tunes = config.has(opt::kPretrainPath);
  const bool reads_weights = fine_tunes && resumed_spec == nullptr;
  std::optional<Pretrained> pretrained;  // empty if the file is at fault; the corpus is still checked
  if (reads_weights)
    pretrained =
        carry_on(request.findings, [&] { return read_pretrained(config, opt::kPretrainPath, request.findings); });
  const auto spec = std::make_shared<Spec>();
  if (pretrained) {
    *spec = pretrained->spec;
    fit_flags_to_weights(config, pretrained->origin, true, *spec, request.findings);
  } else {
    if (fine_tunes && resumed_spec != nullptr) *spec = Spec::from_json(*resumed_spec);
    take_model_flags(config, *spec);
  }

  choose_corpus(config);
  const auto dialogues = read_dialogues(config, spec->tokenizer, held_fraction(config), request.findings);
  if (!dialogues || (reads_weights && !pretrained)) return std::nullopt;
  if (resumed_spec != nullptr && dialogues->is_corrected) {
    spec->vocabulary = Spec::from_json(*resumed_spec).vocabulary;  // its words may have come from other columns
  } else {
    grow_vocabulary(*dialogues, config, spec->vocabulary);
  }
  request.result["text"] =
      check_coverage(*dialogues, spec->tokenizer, spec->vocabulary, config, true, request.findings);

  Job job;
  job.start.spec = spec->to_json();
  job.size_flags = {{opt::kHiddenSize, spec->architecture.hidden_size},
                    {opt::kVocabSize, spec->vocabulary.size()},
                    {opt::kMaxLength, spec->tokenizer.max_length}};
  if (pretrained) {
    job.start.weights = with_new_words(*pretrained, *spec, Rng(config.value(opt::kSeed)).fork("new words"));
    const int64_t added = spec->vocabulary.size() - pretrained->spec.vocabulary.size();
    request.findings.add(how_weights_are_read(pretrained->origin, pretrained->spec,
                                              " is fine-tuned, and gains " + counted(added, "word")));
  }
  add_data(*dialogues, spec, request, job);
  request.result["model"] = spec->model_name();
  return job;
}

}  // namespace candor::chat
