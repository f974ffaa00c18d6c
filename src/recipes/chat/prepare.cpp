#include "recipes/chat/prepare.h"

#include "diag/phrases.h"
#include "engine/carry_on.h"
#include "engine/holdout.h"
#include "engine/shares.h"
#include "recipes/chat/choose_spec.h"
#include "recipes/chat/coverage.h"
#include "recipes/chat/illustrator.h"
#include "recipes/chat/options.h"
#include "recipes/chat/pair_set.h"
#include "recipes/chat/pretrained.h"
#include "recipes/chat/probes.h"

namespace candor::chat {
namespace {

// Nothing if the file is at fault: the corpus is checked all the same.
std::optional<Pretrained> read_start(const Request& request) {
  return carry_on(request.findings, [&] { return read_pretrained(request.config, "pretrain-path", request.findings); });
}

void add_data(const Dialogue& dialogue, const std::shared_ptr<const Spec>& spec, const Request& request, Job& job) {
  Config& config = request.config;
  Examples training = dialogue.examples(false, *spec);
  Examples held = dialogue.examples(true, *spec);
  request.result["data"] = {{"samples", dialogue.pairs.size()},
                            {"train", training.size()},
                            {"val", held.size()},
                            {"vocabulary", spec->vocabulary.size()}};
  choose_training_defaults(config, std::ssize(training), request.findings);
  job.data_digest = dialogue.digest();
  job.has_corrected_samples = dialogue.is_corrected;
  job.training_contents.reserve(training.size());
  for (const Example& example : training) job.training_contents.push_back(example.digest);
  job.exhibits = balance_of(training, held, spec->vocabulary);
  job.baseline = {{"perplexity", frequency_perplexity(training, held.empty() ? training : held, spec->vocabulary)}};

  const int64_t batch_size = largest_share(config.integer("batch-size"));
  const Examples probes = choose_probes(held, training);
  if (held.empty()) {
    job.inference = pair_set(probes, spec, batch_size, probes);
  } else {
    job.validation = job.final_validation = pair_set(std::move(held), spec, batch_size, probes);
  }
  job.training = pair_set(std::move(training), spec, batch_size);
  if (!job.validation && held_fraction(config) > 0) {
    request.findings.add(no_validation({.file = config.text("corpus")}, "pair", "", "add pairs, or pass --no-val"));
  }
}

}  // namespace

std::optional<Job> prepare(const Request& request, const Json* resumed_spec) {
  Config& config = request.config;
  note_reply_flags(config, request.findings);
  const bool fine_tunes = config.has("pretrain-path");
  const bool reads_weights = fine_tunes && resumed_spec == nullptr;
  const std::optional<Pretrained> pretrained = reads_weights ? read_start(request) : std::nullopt;
  const auto spec = std::make_shared<Spec>();
  if (pretrained) {
    *spec = pretrained->spec;
    fit_flags_to_weights(config, pretrained->origin, true, *spec, request.findings);
  } else {
    if (fine_tunes && resumed_spec != nullptr) *spec = Spec::from_json(*resumed_spec);
    take_model_flags(config, *spec);
  }

  choose_corpus(config);
  const auto dialogue = read_dialogue(config, spec->reading, held_fraction(config), request.findings);
  if (!dialogue || (reads_weights && !pretrained)) return std::nullopt;
  if (resumed_spec != nullptr && dialogue->is_corrected) {
    spec->vocabulary = Spec::from_json(*resumed_spec).vocabulary;  // its words may have come from other columns
  } else {
    grow_vocabulary(*dialogue, config, spec->vocabulary);
  }
  request.result["text"] = check_coverage(*dialogue, *spec, config, true, request.findings);

  Job job;
  job.start.spec = spec->to_json();
  job.size_flags = {{"hidden-size", spec->architecture.hidden_size},
                    {"vocab-size", spec->vocabulary.size()},
                    {"max-length", spec->reading.max_length}};
  if (pretrained) {
    job.start.weights = with_new_words(*pretrained, *spec, Rng(config.integer("seed")).fork("new words"));
    const int64_t added = spec->vocabulary.size() - pretrained->spec.vocabulary.size();
    request.findings.add(how_weights_are_read(pretrained->origin, pretrained->spec,
                                              " is fine-tuned, and gains " + counted(added, "word")));
  }
  add_data(*dialogue, spec, request, job);
  request.result["model"] = spec->model_name();
  return job;
}

}  // namespace candor::chat
