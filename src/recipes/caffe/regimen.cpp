#include "recipes/caffe/regimen.h"

#include <fmt/ranges.h>
#include "ranks/ranks.h"

namespace candor::caffe {
namespace {

// With no tests, checkpoints and the report still follow the run this closely.
constexpr int64_t kStepsBetweenReports = 1000;

// Unlike Config::choose(), this replaces what an earlier version of the solver chose.
void take(Config& config, std::string_view name, OptionValue value, Origin origin = {}) {
  origin.flag = fmt::format("--{}", name);
  if (!config.typed(name)) config.set(name, {std::move(value), std::move(origin), false});
}

[[noreturn]] void refuse_missing(const Solver& solver, std::string_view field, std::string_view flag) {
  throw Fault({.code = Code::FieldInvalid,
               .where = solver.origin,
               .message = fmt::format("the solver has no {}", field),
               .fix = fmt::format("add it, or pass {}", flag)});
}

int64_t steps_of(const Project& project, const Solver& solver, const Config& config) {
  std::optional<int64_t> steps = config.typed("max-steps") ? std::optional(config.integer("max-steps")) : std::nullopt;
  if (config.typed("epochs")) {
    const Feed* feed = project.setups[0].main_feed();
    const int64_t per_step = config.integer("batch-size") * config.integer("accumulate");
    const int64_t samples = feed != nullptr && feed->has_samples() ? std::ssize(feed->survey.rows) : per_step;
    steps = std::min(steps.value_or(INT32_MAX), ((config.integer("epochs") * samples) + per_step - 1) / per_step);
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

// The tops that are kept for the backward pass, and the gradients.
int64_t least_step_bytes(const Project& project) {
  const Net& net = *project.setups[0].net;
  int64_t count = 0;
  for (const Node& node : net.nodes) {
    if (node.layer && node.layer->can_rectify)
      count += count_of(*net.values[node.bottoms[0]].shape) / 2;  // bf16 halves it
  }
  for (const NetParameter& parameter : project.parameters.all)
    count += parameter.multipliers.rate != 0 ? count_of(parameter.blob.shape) / 2 : 0;
  return count * static_cast<int64_t>(sizeof(float));
}

}  // namespace

void follow_solver(const Project& project, const Request& request, Job& job) {
  Config& config = request.config;
  const Solver solver =
      project.solver.value_or(Solver{.rule = "sgd", .base_rate = 0, .iterations = 1, .batches_per_update = {1}});
  if (!solver.base_rate && !config.typed("lr")) refuse_missing(solver, "base_lr", "--lr");
  const Feed* feed = project.setups[0].main_feed();
  config.set("batch-size", {project.setups[0].batch_size() * ranks::count(),
                            config.typed("batch-size") || feed == nullptr
                                ? config.origin("batch-size")
                                : Origin{feed->origin.file, feed->origin.line, 0, 0, "", feed->layer, "batch_size"},
                            config.typed("batch-size")});
  take(config, "accumulate", solver.batches_per_update.value);
  take(config, "optimizer", config.is_on("nesterov") ? std::string("nesterov") : solver.rule);
  const std::string rule = config.text("optimizer");
  take(config, "lr", solver.base_rate.value_or(0));
  take(config, "momentum", rule == solver.rule || solver.momentum > 0 ? solver.momentum : 0.9);
  take(config, "weight-decay", solver.weight_decay);
  take(config, "clip", solver.clip / static_cast<double>(config.integer("accumulate")));
  if (solver.seed) take(config, "seed", *solver.seed);
  if (rule != "adamw") job.caffe_rule = rule_of(rule, solver, project.parameters);

  const bool has_tests = project.setups.size() > 1;
  Regimen& regimen = job.regimen.emplace(steps_of(project, solver, config));
  regimen.epoch_steps = has_tests && solver.test_interval > 0 ? solver.test_interval : kStepsBetweenReports;
  regimen.validates_first = solver.tests_first;
  regimen.least_step_bytes = least_step_bytes(project);
  job.settings = {{"regularization", solver.decays_by_sign ? "L1" : "L2"}};
  if (config.text("schedule") != "solver") return;
  const RatePolicy& policy = solver.policy;
  const int64_t last = std::max(solver.iterations.value_or(0), regimen.steps);
  regimen.rate = [policy, last, base = config.number("lr")](int64_t step) { return base * policy.factor(step, last); };
  job.settings["lr-policy"] =
      fmt::format("{}, gamma {}, power {}, steps {}", policy.name, policy.gamma, policy.power,
                  fmt::join(policy.name == "multistep" ? policy.step_values
                                                       : Shape{policy.name == "poly" ? last : policy.step_size},
                            " "));
}

}  // namespace candor::caffe
