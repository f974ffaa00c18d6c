#include "recipes/chat/recipe.h"

#include <fmt/format.h>

#include "data/readers/dialogues/corpus.h"
#include "recipes/chat/options.h"
#include "recipes/chat/pretrained.h"
#include "tasks/generate/model.h"
#include "tasks/generate/pair_set.h"
#include "tasks/generate/replies.h"

namespace candor::chat {
namespace {

OptionTable own_options() {
  using namespace opt;
  return {.options = {kCorpus,       kColumns,    kDataset,    kMaxLength,   kVocabSize, kMinWordFreq,
                      kValFraction,  kGeneration, kHiddenSize, kLayers,      kAttention, kDropout,
                      kPretrainPath, kClipValue,  kBeamSize,   kTemperature, kTopK,      kTopP,
                      kNoUnknown,    kDebug,      kGpu,        kOpencl},
          .aliases = {{"maxVocabSize", kVocabSize},
                      {"vocabSize", kVocabSize},
                      {"minWordFreq", kMinWordFreq},
                      {"hiddenSize", kHiddenSize},
                      {"numLayers", kLayers},
                      {"num-layers", kLayers},
                      {"learningRate", kLr},
                      {"minLR", kMinLr},
                      {"saturateEpoch", kDecayEpochs},
                      {"gradientClipping", kClipValue},
                      {"maxEpoch", kEpochs},
                      {"batchSize", kBatchSize},
                      {"cuda", kDevice, "cuda"},
                      {"beam", kBeamSize}}};
}

void lay_out_export(const Json& /*spec*/, nn::NamedTensors& tensors, Json& fields) {
  fields["arch"] = "seq2seq";
  add_second_biases(tensors);
}

std::string explain_metrics(const Json& metrics) {
  return fmt::format("perplexity {:.4g} per token of the replies, <eos> included (1 is perfect)",
                     metrics.at("perplexity").get<double>());
}

}  // namespace

const Recipe& recipe() {
  static const Recipe row{
      .name = "chat",
      .summary = "sequence-to-sequence LSTMs that reply to a prompt",
      .example = "--corpus pairs.tsv",
      .metric = {"perplexity", false},
      .options = engine_options().with(own_options()),
      .prepare = prepare,
      .build = [](const Json& spec) { return build_model(Spec::from_json(spec)); },
      .prepare_scoring = prepare_scoring,
      .predict = predict,
      .write_demo = write_demo,
      .import_weights = import_weights,
      .recognise = recognise_corpus,
      .explain_metrics = explain_metrics,
      .predict_style = {.prompt = "you> "},
      .legacy = {.translate = translate, .lay_out_export = lay_out_export, .file_names = {kTranscriptFile}}};
  return row;
}

}  // namespace candor::chat
