#include "recipes/chat/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/open_choices.h"
#include "engine/options.h"
#include "formats/paths.h"
#include "recipes/chat/spec.h"

namespace candor::chat {
namespace {

constexpr const char* kNeuralconvoCorpus = "data/cornell_movie_dialogs";
// From here on, a corpus fills larger batches, and is overfitted in fewer epochs.
constexpr int64_t kManyPairs = 5000;

OptionTable own_options() {
  using enum Option::Type;
  constexpr auto kCommand = Option::Role::Command;
  // clang-format off
  return {.options = {
      {.name = "corpus", .type = File, .help = "a Cornell Movie-Dialogs folder, or a TSV or CSV file of prompts and replies"},
      {.name = "columns", .type = Text, .help = "of a table, by name or number: PROMPT,REPLY; join several with +, as instruction+input,output"},
      {.name = "dataset", .type = Integer, .help = "read only the first N conversations; 0 for all", .fallback = "0"},
      {.name = "max-length", .type = Integer, .help = "tokens kept of an utterance; else 25", .least = 1, .most = kMostLength},
      {.name = "vocab-size", .type = Integer, .help = "keep the commonest words: this many, three markers included; 0 for all", .fallback = "0"},
      {.name = "min-word-freq", .type = Integer, .help = "rarer words become <unknown>", .fallback = "1", .least = 1},
      {.name = "val-fraction", .type = Number, .help = "the share of the pairs held out, in whole conversations", .fallback = "0.1", .most = 0.99},
      {.name = "generation", .type = Text, .help = "which neuralconvo's defaults to use; else told from the flags' spelling", .choices = {"none", "2015", "2017"}},

      {.name = "hidden-size", .type = Integer, .help = "the width of the embeddings and the LSTMs; else 300", .least = 1, .most = kMostHiddenSize},
      {.name = "layers", .type = Integer, .help = "of each LSTM; else 1", .least = 1, .most = kMostLayers},
      {.name = "attention", .help = "let each word of the reply look back at the whole prompt"},
      {.name = "dropout", .type = Number, .help = "the share dropped before each LSTM layer and the head; else 0", .most = 0.99},
      {.name = "pretrain-path", .type = File, .help = "weights to fine-tune: a run, an export, or neuralconvo's model.t7"},
      {.name = "clip-value", .type = Number, .help = "the largest size of a gradient's elements; 0 for none", .fallback = "5"},

      {.name = "beam-size", .type = Integer, .help = "predict: follow this many replies at once, and give the likeliest", .fallback = "1", .least = 1, .most = 1000, .role = kCommand},
      {.name = "temperature", .type = Number, .help = "predict: draw each word at random, by --seed; 1 is as the model expects, and less is tamer", .most = 1000, .role = kCommand},
      {.name = "top-k", .type = Integer, .help = "predict: draw from the N likeliest words", .least = 1, .role = kCommand},
      {.name = "top-p", .type = Number, .help = "predict: draw from the likeliest words that make up this share", .most = 1, .role = kCommand},
      {.name = "no-unknown", .help = "predict: never reply with <unknown>", .role = kCommand},
      {.name = "debug", .help = "predict: show the four likeliest words at each step", .role = kCommand},
      {.name = "gpu", .type = Integer, .help = "which GPU, from 0, if the device is cuda", .most = 127, .role = kCommand},

      {.name = "opencl", .help = "candor runs on the CPU or with CUDA", .role = Option::Role::NoEffect},
    },
    .aliases = {
      {"maxVocabSize", "vocab-size"}, {"vocabSize", "vocab-size"}, {"minWordFreq", "min-word-freq"},
      {"hiddenSize", "hidden-size"}, {"numLayers", "layers"}, {"num-layers", "layers"}, {"learningRate", "lr"},
      {"minLR", "min-lr"}, {"saturateEpoch", "decay-epochs"}, {"gradientClipping", "clip-value"},
      {"maxEpoch", "epochs"}, {"batchSize", "batch-size"}, {"cuda", "device", "cuda"}, {"beam", "beam-size"},
    }};
  // clang-format on
}

// The first flag on the command line that is one of `spellings`, or "".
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
  if (config.has("generation") || (of_2015 + of_2017 + of_both).empty()) return;
  const bool is_2015 = !of_2015.empty() && of_2017.empty();
  config.choose("generation", is_2015 ? "2015" : "2017");
  findings.add({.code = Code::DefaultsChosen,
                .message = "flags that are not given take the defaults of neuralconvo of " + config.text("generation"),
                .cause = is_2015 ? "only that version has --minWordFreq"
                                 : (of_2017.empty() ? of_both : of_2017) + " is spelt as in that tool",
                .fix = "--generation 2015, 2017 or none chooses otherwise"});
}

std::string generation_of(const Config& config) {
  return config.has("generation") ? config.text("generation") : "none";
}

void drop_idle(Config& config, std::string_view name, std::string cause, Findings& findings) {
  findings.add(no_effect(config, name, std::move(cause)));
  config.erase(name);
}

void translate_old_flags(Config& config, Findings& findings) {
  const std::string generation = generation_of(config);
  if (generation == "2015" && !spelt(config, {"--batchSize"}).empty())
    drop_idle(config, "batch-size", "in 2015 it set how many pairs were read at once; each update took one", findings);
  if (generation == "2017" && config.typed("momentum") && !config.typed("optimizer"))
    drop_idle(config, "momentum", "neuralconvo's Adam does not use it", findings);
  if (config.has("gpu") && config.text("device") == "cuda") {
    config.set("device", {fmt::format("cuda:{}", config.integer("gpu")), config.origin("device")});
  } else if (config.has("gpu")) {
    drop_idle(config, "gpu", "it goes with --cuda", findings);
  }
}

Finding misuse(const Config& config, std::string_view name, std::string_view why, std::string fix) {
  return {.code = Code::Usage,
          .where = config.origin(name),
          .message = fmt::format("{} {}", config.as_typed(name), why),
          .fix = std::move(fix)};
}

}  // namespace

const OptionTable& options() {
  static const OptionTable table = engine_options().with(own_options());
  return table;
}

void translate(Config& config, Findings& findings) {
  if (const int64_t size = config.integer("vocab-size"); size > 0 && size < kFirstWord)
    throw Fault(misuse(config, "vocab-size", "leaves no room for a word beside the three markers", "raise it"));
  if (config.integer("beam-size") > 1 && samples_replies(config))
    throw Fault(misuse(config, "beam-size", "seeks the likeliest reply, but other flags draw one at random",
                       "leave it out, or --temperature, --top-k and --top-p"));
  tell_generation(config, findings);
  translate_old_flags(config, findings);
  if (config.is_on("no-train") && config.has("pretrain-path")) config.choose("weights", config.value("pretrain-path"));
}

void choose_corpus(Config& config) {
  if (is_folder(kNeuralconvoCorpus)) config.choose("corpus", kNeuralconvoCorpus);
}

double held_fraction(const Config& config) { return config.is_on("no-val") ? 0 : config.number("val-fraction"); }

void choose_training_defaults(Config& config, int64_t pairs, Findings& findings) {
  const OpenChoices open(config);
  const std::string generation = generation_of(config);
  const bool is_large = generation == "none" && pairs >= kManyPairs;
  if (generation == "2015") {
    config.choose("batch-size", int64_t{1});
    config.choose("optimizer", "sgd");
    config.choose("clip-value", 0.0);
  }
  config.choose("batch-size", int64_t{is_large ? 32 : 10});
  config.choose("epochs", int64_t{is_large ? 10 : 50});
  config.choose("optimizer", "adam");
  config.choose("lr", config.text("optimizer") == "sgd" ? 0.05 : 1e-3);
  config.choose("schedule", config.typed("warmup") ? "cosine" : "linear");
  config.choose("min-lr", 1e-5);
  config.choose("decay-epochs", int64_t{generation == "none" && !is_large ? 50 : 20});
  open.report(generation == "none" ? "for " + counted(pairs, "pair") : "as in the old tool", findings);
}

void note_reply_flags(const Config& config, Findings& findings) {
  note_no_effect(config, {"beam-size", "temperature", "top-k", "top-p", "no-unknown", "debug"},
                 "it shapes the replies of `candor predict`", findings);
}

bool samples_replies(const Config& config) {
  return config.has("temperature") ? config.number("temperature") > 0 : config.has("top-k") || config.has("top-p");
}

}  // namespace candor::chat
