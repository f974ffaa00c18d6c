#include "recipes/caffe/definition/solver.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "diag/phrases.h"
#include "formats/unicode.h"

namespace candor::caffe {
namespace {

RatePolicy read_policy(const Fields& fields) {
  RatePolicy policy{
      .name = fields.one_of("lr_policy", {"fixed", "step", "multistep", "exp", "inv", "poly", "sigmoid"}, "")};
  const auto required = [&](const char* name) {
    if (!fields.has(name))
      fields.refuse("lr_policy", fmt::format("the policy '{}' needs {}", policy.name, name),
                    fmt::format("add `{}: X`", name));
    return fields.number(name, 0);
  };
  if (policy.name != "fixed" && policy.name != "poly") policy.gamma = required("gamma");
  if (policy.name == "inv" || policy.name == "poly") policy.power = required("power");
  if (policy.name == "step" || policy.name == "sigmoid") policy.step_size = fields.positive("stepsize");
  if (policy.name == "multistep") policy.step_values = fields.integers("stepvalue");
  return policy;
}

void read_rule(const Fields& fields, Solver& solver) {
  solver.rule =
      folded(!fields.has("type") && fields.has("solver_type")
                 ? fields.text("solver_type")
                 : fields.one_of("type", {"SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"}, "SGD"));
  const auto share = [&](const char* name, double fallback) {
    const double value = fields.number(name, fallback);
    if (value < 0 || value >= 1)
      fields.refuse(name, fmt::format("{} is {}", name, value), "make it at least 0 and less than 1");
    return value;
  };
  solver.momentum = share("momentum", 0);
  if (solver.momentum != 0 && (solver.rule == "adagrad" || solver.rule == "rmsprop"))
    fields.refuse("momentum", "this type of solver has no momentum", "remove it");
  solver.square_decay = usual_square_decay(solver.rule);
  if (solver.rule == "adam") solver.square_decay = share("momentum2", solver.square_decay);
  if (solver.rule == "rmsprop") solver.square_decay = share("rms_decay", solver.square_decay);
  if (solver.rule != "sgd" && solver.rule != "nesterov") solver.delta = fields.number("delta", solver.delta);
  for (const char* name : {"base_lr", "weight_decay"}) {
    const double value = fields.number(name, 0);
    if (value < 0 || value > 1e9)
      fields.refuse(name, fmt::format("{} is {}", name, value), "make it a small positive number");
  }
  if (fields.has("base_lr")) solver.base_rate = fields.number("base_lr", 0);
  solver.weight_decay = fields.number("weight_decay", 0);
  solver.decays_by_sign = fields.one_of("regularization_type", {"L1", "L2"}, "L2") == "L1";
  solver.clip = std::max(fields.number("clip_gradients", -1), 0.0);
  solver.batches_per_update = {fields.positive("iter_size", 1), fields.origin("iter_size")};
}

void read_routine(const Fields& fields, Solver& solver) {
  solver.iterations = fields.integer("max_iter");
  solver.display = fields.integer("display", 0);
  solver.snapshot_interval = fields.integer("snapshot", 0);
  solver.snapshot_prefix = fields.text("snapshot_prefix");
  solver.snapshots_in_hdf5 = fields.text("snapshot_format") == "HDF5";
  solver.snapshots_at_end = fields.is_on("snapshot_after_train", true);
  solver.tests_first = fields.is_on("test_initialization", true);
  solver.logs_test_loss = fields.is_on("test_compute_loss");
  if (fields.text("solver_mode") == "GPU") solver.gpu_request = fields.origin("solver_mode");
  std::ignore = fields.integer("device_id");  // the device is chosen before the solver is checked
  if (fields.integer("random_seed", -1) >= 0) solver.seed = fields.integer("random_seed");
  solver.weights = fields.texts("weights");
  solver.losses_averaged = fields.positive("average_loss", 1);
  if (fields.has("test_iter")) solver.test_interval = fields.positive("test_interval");
}

// Returns the nets that are embedded in the solver, and then those in the files that it names.
std::vector<NetFile> nets_under(const std::string& name, const Fields& fields, const Places& places,
                                const KnowsType& knows_type, Findings& findings) {
  std::vector<NetFile> nets;
  for (const ProtoField* net : fields.all(name + "_param")) nets.push_back(net_from(*net, places, findings));
  for (const auto& path : fields.texts(name)) {
    try {
      nets.push_back(read_net_file(places.find(path.value), places, knows_type, findings));
    } catch (const Fault& fault) {
      Finding finding = fault.finding();
      if (finding.code == Code::FileMissing) finding.where = path.origin;
      throw Fault(finding);
    }
  }
  return nets;
}

void read_nets(const Fields& fields, const NetState& extra, const KnowsType& knows_type, Solver& solver,
               Findings& findings) {
  const std::vector<NetFile> general = nets_under("net", fields, solver.places, knows_type, findings);
  const std::vector<NetFile> own = nets_under("train_net", fields, solver.places, knows_type, findings);
  if (const size_t count = general.size() + own.size(); count != 1)
    fields.refuse("train_net", fmt::format("the solver names {} to train", counted(static_cast<int64_t>(count), "net")),
                  "give one of net, net_param, train_net and train_net_param");
  NetState state = state_from(fields.message("train_state"), true);
  if (extra.level) state.level = extra.level;
  state.stages.insert(state.stages.end(), extra.stages.begin(), extra.stages.end());
  solver.training = select_layers(general.empty() ? own.front() : general.front(), state);

  std::vector<NetFile> tested = nets_under("test_net", fields, solver.places, knows_type, findings);
  const std::vector<const ProtoField*> counts = fields.all("test_iter");
  while (!general.empty() && tested.size() < counts.size()) tested.push_back(general.front());
  const std::vector<Fields> states = fields.messages("test_state");
  for (const auto& [name, count] :
       {std::pair("test_iter", counts.size()), {"test_state", states.empty() ? tested.size() : states.size()}}) {
    if (count != tested.size())
      fields.refuse(name,
                    fmt::format("there are {} of {}, for {}", count, name, counted(std::ssize(tested), "test net")),
                    "give one for each");
  }
  for (size_t i = 0; i < tested.size(); ++i) {
    const int64_t iterations = proto_integer(counts[i]->value.value).value();
    if (iterations == 0) fields.refuse("test_iter", "test_iter is 0", "make it 1 or more, or remove it");
    const NetState test_state = states.empty() ? NetState{.is_training = false} : state_from(states[i], false);
    solver.tests.push_back({select_layers(tested[i], test_state), {iterations, counts[i]->value.origin}});
  }
}

}  // namespace

double usual_square_decay(const std::string& rule) { return rule == "rmsprop" ? 0.99 : 0.999; }

int64_t RatePolicy::drops(int64_t iteration) const {
  if (name == "step") return iteration / step_size;
  return std::ranges::count_if(step_values, [&](int64_t from) { return from <= iteration; });
}

double RatePolicy::factor(int64_t iteration, int64_t last_iteration) const {
  const auto at = static_cast<double>(iteration);
  if (name.ends_with("step")) return std::pow(gamma, drops(iteration));
  if (name == "exp") return std::pow(gamma, at);
  if (name == "inv") return std::pow(1 + (gamma * at), -power);
  if (name == "poly") return std::pow(1 - (at / static_cast<double>(last_iteration)), power);
  if (name == "sigmoid") return 1 / (1 + std::exp(-gamma * (at - static_cast<double>(step_size))));
  return 1;
}

std::vector<Path> Solver::weight_files() const {
  std::vector<Path> files;
  for (const auto& [names, where] : weights) {
    for (const auto name : std::views::split(names, ','))
      files.push_back(places.find(std::string(trimmed({name.begin(), name.end()}))));
  }
  return files;
}

std::optional<Solver> read_solver(const Path& path, const Places& places, const NetState& extra,
                                  const KnowsType& knows_type, Findings& findings) {
  ProtoField root = parse_prototxt(TextFile::read(path));
  const Fields fields(root);
  if (fields.has("layer") || fields.has("layers")) {
    throw Fault({.code = Code::FileMalformed,
                 .where = {.file = path.string()},
                 .message = fmt::format("'{}' is a net, not a solver", path.string()),
                 .fix = "pass it as --model, or name its solver"});
  }
  apply_schema(root, "solver", knows_type, findings);
  Solver solver{.origin = fields.origin(), .places = places.inside(path)};
  solver.is_sound = !is_flawed(root);
  // The schema check has removed any invalid field, so its absence must not be reported as a second fault.
  const auto attempt = [&](const std::function<void()>& read) {
    try {
      read();
      return true;
    } catch (const Fault& fault) {
      if (!is_flawed(root) || fault.finding().code != Code::FieldInvalid) findings.add(fault.finding());
      return solver.is_sound = false;
    }
  };
  attempt([&] { solver.policy = read_policy(fields); });
  attempt([&] { read_rule(fields, solver); });
  attempt([&] { read_routine(fields, solver); });
  if (!attempt([&] { read_nets(fields, extra, knows_type, solver, findings); })) return std::nullopt;
  if (solver.is_sound) report_unread(root, "", findings);
  return solver;
}

}  // namespace candor::caffe
