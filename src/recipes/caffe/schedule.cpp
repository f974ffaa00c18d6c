#include <fmt/ranges.h>

#include "ranks/ranks.h"
#include "recipes/caffe/flags.h"
#include "recipes/caffe/solving.h"

namespace candor::caffe {
namespace {

// A solver with no tests still gets a checkpoint and a report this often.
constexpr int64_t kStepsBetweenReports = 1000;

// Unlike Config::choose(), this replaces what an earlier version of the solver chose.
void take(Config& config, const OptionInfo& option, OptionValue value, Origin origin = {}) {
  origin.flag = fmt::format("--{}", option.name);
  if (!config.is_explicit(option)) config.set(option, {std::move(value), std::move(origin), false});
}

[[noreturn]] void refuse_missing(const Solver& solver, std::string_view field, std::string_view flag) {
  throw Fault({.code = Code::FieldInvalid,
               .where = solver.origin,
               .message = fmt::format("the solver has no {}", field),
               .fix = fmt::format("add it, or pass {}", flag)});
}

int64_t steps_of(const Project& project, const Solver& solver, const Config& config) {
  std::optional<int64_t> steps =
      config.is_explicit(opt::kMaxSteps) ? std::optional(config.value(opt::kMaxSteps)) : std::nullopt;
  if (config.is_explicit(opt::kEpochs)) {
    const int64_t per_step = config.value(opt::kBatchSize) * config.value(opt::kAccumulate);
    const int64_t samples = project.setups[0].samples().value_or(per_step);
    steps = std::min(steps.value_or(INT32_MAX), ((config.value(opt::kEpochs) * samples) + per_step - 1) / per_step);
  }
  if (!steps && solver.iterations.value_or(0) == 0) refuse_missing(solver, "max_iter", "--max-steps");
  return steps ? *steps : *solver.iterations;
}

nn::CaffeRule rule_of(const std::string& name, const Solver& solver, const ParameterTable& parameters) {
  using enum nn::CaffeRule::Kind;
  const std::map<std::string, nn::CaffeRule::Kind> kinds = {{"sgd", Sgd},           {"nesterov", Nesterov},
                                                            {"adagrad", AdaGrad},   {"rmsprop", RmsProp},
                                                            {"adadelta", AdaDelta}, {"adam", Adam}};
  nn::CaffeRule rule{kinds.at(name), name == solver.rule ? solver.square_decay : usual_square_decay(name), solver.delta,
                     solver.decays_by_sign};
  for (const NetParameter& parameter : parameters.all) rule.multipliers[parameter.name] = parameter.multipliers;
  return rule;
}

// Returns a lower bound on the activations that are kept for the backward pass, and the gradients.
int64_t least_step_bytes(const Project& project) {
  const Net& net = *project.setups[0].net;
  int64_t count = 0;
  for (const Node& node : net.nodes) {
    if (node.layer && node.layer->part == Layer::Part::Product)
      count += count_of(*net.values[node.bottoms[0]].shape) / 2;  // bf16 halves it
  }
  for (const NetParameter& parameter : project.parameters.all)
    count += parameter.multipliers.rate != 0 ? count_of(parameter.blob.shape) / 2 : 0;
  return count * static_cast<int64_t>(sizeof(float));
}

}  // namespace

void follow_solver(const Project& project, const Request& request, Job& job) {
  Config& config = request.config;
  const Solver solver = project.solver.value_or(Solver{.base_rate = 0, .iterations = 1});
  if (!solver.base_rate && !config.is_explicit(opt::kLr)) refuse_missing(solver, "base_lr", "--lr");
  const Feed* feed = project.setups[0].main_feed();
  config.set(opt::kBatchSize, {project.setups[0].batch_size() * ranks::count(),
                               config.is_explicit(opt::kBatchSize) || feed == nullptr
                                   ? config.origin(opt::kBatchSize)
                                   : Origin{feed->origin.file, feed->origin.line, 0, 0, "", feed->layer, "batch_size"},
                               config.is_explicit(opt::kBatchSize)});
  take(config, opt::kAccumulate, solver.batches_per_update.value);
  take(config, opt::kOptimizer, config.is_on(opt::kNesterov) ? std::string("nesterov") : solver.rule);
  const std::string rule = config.value(opt::kOptimizer);
  take(config, opt::kLr, solver.base_rate.value_or(0));
  take(config, opt::kMomentum, rule == solver.rule || solver.momentum > 0 ? solver.momentum : 0.9);
  take(config, opt::kWeightDecay, solver.weight_decay);
  take(config, opt::kClip, solver.clip / static_cast<double>(config.value(opt::kAccumulate)));
  if (solver.seed) take(config, opt::kSeed, *solver.seed);
  if (rule != "adamw") job.caffe_rule = rule_of(rule, solver, project.parameters);

  const bool has_tests = project.setups.size() > 1;
  StreamSchedule& stream = job.stream.emplace(steps_of(project, solver, config));
  stream.epoch_steps = has_tests && solver.test_interval > 0 ? solver.test_interval : kStepsBetweenReports;
  stream.validates_first = solver.tests_first;
  stream.least_step_bytes = least_step_bytes(project);
  job.settings = {{"regularization", solver.decays_by_sign ? "L1" : "L2"}};
  if (config.value(opt::kSchedule) != "solver") return;
  const RatePolicy& policy = solver.policy;
  const int64_t last = std::max(solver.iterations.value_or(0), stream.steps);
  stream.rate = [policy, last, base = config.value(opt::kLr)](int64_t step) {
    return base * policy.factor(step, last);
  };
  job.settings["lr-policy"] =
      fmt::format("{}, gamma {}, power {}, steps {}", policy.name, policy.gamma, policy.power,
                  fmt::join(policy.name == "multistep" ? policy.step_values
                                                       : Shape{policy.name == "poly" ? last : policy.step_size},
                            " "));
}

}  // namespace candor::caffe
