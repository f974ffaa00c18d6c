#include "recipes/caffe/options.h"

#include <fmt/ranges.h>

#include <ranges>

#include "config/flags.h"
#include "engine/gpu.h"
#include "engine/options.h"
#include "formats/unicode.h"
#include "recipes/caffe/definition/solver.h"
#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

OptionTable own_options() {
  using enum Option::Type;
  constexpr auto kRunning = Option::Role::Running;
  constexpr auto kCommand = Option::Role::Command;
  constexpr auto kNoEffect = Option::Role::NoEffect;
  static const std::string kModelHelp =
      fmt::format("a net's prototxt, to check or apply. Its layers may be: {}", fmt::join(layer_type_names(), ", "));
  // clang-format off
  return {.options = {
      {.name = "solver", .type = File, .help = "the solver's prototxt; the flags that are typed overrule it"},
      {.name = "model", .type = File, .help = kModelHelp},
      {.name = "weights", .type = File, .help = "a .caffemodel or a run, or several with commas, to start from or to apply", .role = kCommand},
      {.name = "pretrain-path", .type = File, .help = "train: the same as --weights"},
      {.name = "snapshot", .type = File, .help = "a .solverstate to go on from"},
      {.name = "working-folder", .type = File, .help = "where the paths in a prototxt start from; else the current folder"},
      {.name = "phase", .type = Text, .help = "of --model; else TRAIN to check it and TEST to apply it", .choices = {"TRAIN", "TEST"}, .role = kCommand},
      {.name = "level", .type = Integer, .help = "of --model, or of the solver's training net", .least = -1e9},
      {.name = "stage", .type = Text, .help = "its stages, with commas"},
      {.name = "input-shape", .type = Text, .help = "as data=64x1x28x28,label=64: generates those tops, or resizes an Input"},
      {.name = "iterations", .type = Integer, .help = "eval, predict: batches to take, else every sample once; time: steps", .least = 1, .role = kCommand},

      {.name = "batch-size", .type = Integer, .help = "replaces that of the training net, or of --model; over all ranks", .least = 1},
      {.name = "optimizer", .type = Text, .help = "replaces the solver's type", .choices = {"sgd", "nesterov", "adagrad", "rmsprop", "adadelta", "adam", "adamw"}},
      {.name = "schedule", .type = Text, .help = "how the rate falls", .fallback = "solver", .choices = {"solver", "cosine", "step", "multistep", "plateau", "linear", "constant"}},
      {.name = "sigint-effect", .type = Text, .help = "what Ctrl-C does", .fallback = "stop", .choices = {"stop", "snapshot", "none"}, .role = kRunning},
      {.name = "sighup-effect", .type = Text, .help = "what SIGHUP does", .fallback = "snapshot", .choices = {"stop", "snapshot", "none"}, .role = kRunning},
      {.name = "val-fraction", .type = Number, .help = "the solver's test nets name the validation data", .most = 0.99, .role = kNoEffect},

      {.name = "blobs", .type = Text, .help = "predict, ONNX: the blobs to give, with commas; else the outputs", .role = kCommand},
      {.name = "prefix-list", .type = File, .help = "predict: a prefix for each sample, to write PREFIX.BLOB as video-caffe does", .role = kCommand},
      {.name = "mean-value", .type = Text, .help = "predict, ONNX: what to take from the pixels, in BGR order, with commas", .role = kCommand},
      {.name = "mean-file", .type = File, .help = "predict, ONNX: the same from a .binaryproto", .role = kCommand},
      {.name = "pixel-scale", .type = Number, .help = "predict, ONNX: what to multiply them by then", .role = kCommand},
      {.name = "keep-size", .help = "predict: do not resize pictures to the net's input", .role = kCommand},
    },
    .aliases = {{"gpu", "gpus"}}};
  // clang-format on
}

// The device is set up before the solver is read in earnest, and its faults are reported then.
void choose_solvers_device(Config& config) {
  try {
    const ProtoField root = parse_prototxt(TextFile::read(config.text("solver")));
    const Fields solver(root);
    const int64_t id = proto_integer(solver.text("device_id")).value_or(0);
    if (solver.text("solver_mode") == "CPU") config.choose("device", std::string("cpu"));
    if (id > 0 && id < gpu::count() && !config.has("nproc")) config.choose("device", fmt::format("cuda:{}", id));
  } catch (const Fault&) {
    return;
  }
}

}  // namespace

const OptionTable& options() {
  static const OptionTable table = engine_options().with(own_options());
  return table;
}

std::vector<std::string> listed_in(const Config& config, std::string_view option) {
  std::vector<std::string> items;
  const std::string text = config.has(option) ? config.text(option) : "";
  for (const auto item : std::views::split(text, ',')) items.emplace_back(trimmed({item.begin(), item.end()}));
  std::erase(items, "");
  return items;
}

std::map<std::string, Shape> given_shapes(const Config& config) {
  std::map<std::string, Shape> shapes;
  for (const std::string& item : listed_in(config, "input-shape")) {
    const size_t equals = item.find('=');
    const std::string lengths = equals == std::string::npos ? "" : item.substr(equals + 1);
    Shape& shape = shapes[item.substr(0, equals)];
    for (const auto length : std::views::split(lengths, 'x'))
      shape.push_back(proto_integer({length.begin(), length.end()}).value_or(0));
    if (!shape.empty() && has_at_most(shape, INT32_MAX) && count_of(shape) > 0) continue;
    throw Fault({.code = Code::Usage,
                 .where = config.origin("input-shape"),
                 .message = fmt::format("'{}' is not the name and the shape of a blob", item),
                 .fix = "write it as data=64x1x28x28, with the batch first"});
  }
  return shapes;
}

bool names_model(const Config& config) {
  return config.typed("model") || (config.has("model") && !config.has("solver"));
}

void translate(Config& config, Findings& /*findings*/) {
  if (config.typed("solver") && config.typed("model"))
    throw Fault({.code = Code::Usage,
                 .where = config.origin("model"),
                 .message = "--solver names its own nets",
                 .fix = "leave out --model, or --solver"});
  if (config.text("precision") == "auto")
    config.set("precision", {std::string("fp32"), config.origin("precision"), false});
  if (config.has("iterations")) config.choose("profile-steps", config.integer("iterations"));
  if (config.has("solver")) choose_solvers_device(config);
  given_shapes(config);
}

}  // namespace candor::caffe
