#include "recipes/caffe/options.h"

#include <fmt/ranges.h>

#include <ranges>

#include "device/gpu.h"
#include "formats/unicode.h"
#include "recipes/caffe/flags.h"
#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

// The device is set up before the solver is checked. So this only peeks at the solver, and leaves its faults for later.
void choose_solvers_device(Config& config) {
  try {
    const ProtoField root = parse_prototxt(TextFile::read(config.value(opt::kSolver)));
    const Fields solver(root);
    const int64_t id = proto_integer(solver.text("device_id")).value_or(0);
    if (solver.text("solver_mode") == "CPU") config.choose(opt::kDevice, "cpu");
    if (id > 0 && id < gpu::count() && !config.has(opt::kNproc))
      config.choose(opt::kDevice, fmt::format("cuda:{}", id));
  } catch (const Fault&) {
    return;
  }
}

}  // namespace

OptionTable options() {
  using namespace opt;
  static const std::string model_help =
      fmt::format("{}. Its layers may be: {}", kModel.help, fmt::join(layer_type_names(), ", "));
  OptionInfo model = kModel;
  model.help = model_help;
  const OptionTable own{.options = {kSolver,     model,      kWeights,      kPretrainPath, kSnapshot,    kWorkingFolder,
                                    kPhase,      kLevel,     kStage,        kInputShape,   kIterations,  kBatchSize,
                                    kOptimizer,  kSchedule,  kSigintEffect, kSighupEffect, kValFraction, kBlobs,
                                    kPrefixList, kMeanValue, kMeanFile,     kPixelScale,   kKeepSize},
                        .aliases = {{"gpu", kGpus}}};
  return engine_options().with(own);
}

std::vector<std::string> listed_in(const Config& config, const TextOption& option) {
  std::vector<std::string> items;
  const std::string text = config.get(option).value_or("");
  for (const auto item : std::views::split(text, ',')) items.emplace_back(trimmed({item.begin(), item.end()}));
  std::erase(items, "");
  return items;
}

std::map<std::string, Shape> given_shapes(const Config& config) {
  std::map<std::string, Shape> shapes;
  for (const std::string& item : listed_in(config, opt::kInputShape)) {
    const size_t equals = item.find('=');
    const std::string lengths = equals == std::string::npos ? "" : item.substr(equals + 1);
    Shape& shape = shapes[item.substr(0, equals)];
    for (const auto length : std::views::split(lengths, 'x'))
      shape.push_back(proto_integer({length.begin(), length.end()}).value_or(0));
    if (!shape.empty() && has_at_most(shape, INT32_MAX) && count_of(shape) > 0) continue;
    throw Fault({.code = Code::Usage,
                 .where = config.origin(opt::kInputShape),
                 .message = fmt::format("'{}' is not the name and the shape of a blob", item),
                 .fix = "write it as data=64x1x28x28, with the batch first"});
  }
  return shapes;
}

bool names_model(const Config& config) {
  return config.is_explicit(opt::kModel) || (config.has(opt::kModel) && !config.has(opt::kSolver));
}

void translate(Config& config, Findings& /*findings*/) {
  if (config.is_explicit(opt::kSolver) && config.is_explicit(opt::kModel))
    throw Fault({.code = Code::Usage,
                 .where = config.origin(opt::kModel),
                 .message = "--solver names its own nets",
                 .fix = "leave out --model, or --solver"});
  if (config.value(opt::kPrecision) == "auto")
    config.set(opt::kPrecision, {std::string("fp32"), config.origin(opt::kPrecision), false});
  if (config.has(opt::kIterations)) config.choose(opt::kProfileSteps, config.value(opt::kIterations));
  if (config.has(opt::kSolver)) choose_solvers_device(config);
  given_shapes(config);
}

}  // namespace candor::caffe
