#include "recipes/chat/flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/open_choices.h"
#include "formats/paths.h"
#include "tasks/generate/replies.h"

namespace candor::chat {
namespace {

constexpr const char* kNeuralconvoCorpus = "data/cornell_movie_dialogs";
// A corpus of this size fills larger batches, and overfits in fewer epochs.
constexpr int64_t kManyPairs = 5000;

// Returns a flag of the command line that is one of `spellings`, or "" if there is none.
std::string spelt(const Config& config, std::initializer_list<std::string_view> spellings) {
  for (const auto& [name, entry] : config.entries()) {
    if (std::ranges::find(spellings, entry.origin.flag) != spellings.end()) return entry.origin.flag;
  }
  return "";
}

void tell_generation(Config& config, Findings& findings) {
  const std::string of_2015 = spelt(config, {"--minWordFreq"});
  const std::string of_2017 =
      spelt(config, {"--maxVocabSize", "--vocabSize", "--numLayers", "--gradientClipping", "--gpu"});
  const std::string of_both = spelt(
      config, {"--hiddenSize", "--learningRate", "--minLR", "--saturateEpoch", "--maxEpoch", "--batchSize", "--cuda"});
  if (config.has(opt::kGeneration) || (of_2015 + of_2017 + of_both).empty()) return;
  const bool is_2015 = !of_2015.empty() && of_2017.empty();
  config.choose(opt::kGeneration, is_2015 ? "2015" : "2017");
  findings.add(
      {.code = Code::DefaultsChosen,
       .message = "flags that are not given take the defaults of neuralconvo of " + config.value(opt::kGeneration),
       .cause = is_2015 ? "only that version has --minWordFreq"
                        : (of_2017.empty() ? of_both : of_2017) + " is spelt as in that tool",
       .fix = "--generation 2015, 2017 or none chooses otherwise"});
}

std::string generation_of(const Config& config) { return config.get(opt::kGeneration).value_or("none"); }

void drop_idle(Config& config, const OptionInfo& option, std::string cause, Findings& findings) {
  findings.add(no_effect(config, option, std::move(cause)));
  config.erase(option);
}

void translate_old_flags(Config& config, Findings& findings) {
  const std::string generation = generation_of(config);
  if (generation == "2015" && !spelt(config, {"--batchSize"}).empty())
    drop_idle(config, opt::kBatchSize, "in 2015 it set how many pairs were read at once; each update took one",
              findings);
  if (generation == "2017" && config.is_explicit(opt::kMomentum) && !config.is_explicit(opt::kOptimizer))
    drop_idle(config, opt::kMomentum, "neuralconvo's Adam does not use it", findings);
  if (config.has(opt::kGpu) && config.value(opt::kDevice) == "cuda") {
    config.set(opt::kDevice, {fmt::format("cuda:{}", config.value(opt::kGpu)), config.origin(opt::kDevice)});
  } else if (config.has(opt::kGpu)) {
    drop_idle(config, opt::kGpu, "it goes with --cuda", findings);
  }
}

Finding misuse(const Config& config, const OptionInfo& option, std::string_view why, std::string fix) {
  return {.code = Code::Usage,
          .where = config.origin(option),
          .message = fmt::format("{} {}", config.as_written(option), why),
          .fix = std::move(fix)};
}

}  // namespace

void translate(Config& config, Findings& findings) {
  if (const int64_t size = config.value(opt::kVocabSize); size > 0 && size < kFirstWord)
    throw Fault(misuse(config, opt::kVocabSize, "leaves no room for a word beside the three markers", "raise it"));
  if (config.value(opt::kBeamSize) > 1 && samples_replies(config))
    throw Fault(misuse(config, opt::kBeamSize, "seeks the likeliest reply, but other flags draw one at random",
                       "leave it out, or --temperature, --top-k and --top-p"));
  tell_generation(config, findings);
  translate_old_flags(config, findings);
  if (config.is_on(opt::kNoTrain) && config.has(opt::kPretrainPath))
    config.choose(opt::kWeights, config.value(opt::kPretrainPath));
}

void choose_corpus(Config& config) {
  if (is_folder(kNeuralconvoCorpus)) config.choose(opt::kCorpus, kNeuralconvoCorpus);
}

double held_fraction(const Config& config) { return config.is_on(opt::kNoVal) ? 0 : config.value(opt::kValFraction); }

void choose_training_defaults(Config& config, int64_t pairs, Findings& findings) {
  const OpenChoices open(config);
  const std::string generation = generation_of(config);
  const bool is_large = generation == "none" && pairs >= kManyPairs;
  if (generation == "2015") {
    config.choose(opt::kBatchSize, 1);
    config.choose(opt::kOptimizer, "sgd");
    config.choose(opt::kClipValue, 0.0);
  }
  config.choose(opt::kBatchSize, is_large ? 32 : 10);
  config.choose(opt::kEpochs, is_large ? 10 : 50);
  config.choose(opt::kOptimizer, "adam");
  config.choose(opt::kLr, config.value(opt::kOptimizer) == "sgd" ? 0.05 : 1e-3);
  config.choose(opt::kSchedule, config.is_explicit(opt::kWarmup) ? "cosine" : "linear");
  config.choose(opt::kMinLr, 1e-5);
  config.choose(opt::kDecayEpochs, generation == "none" && !is_large ? 50 : 20);
  open.report(generation == "none" ? "for " + counted(pairs, "pair") : "as in the old tool", findings);
}

}  // namespace candor::chat
