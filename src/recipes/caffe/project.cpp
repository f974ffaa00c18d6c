#include "recipes/caffe/project.h"

#include <set>

#include "diag/carry_on.h"
#include "ranks/ranks.h"
#include "recipes/caffe/flags.h"
#include "recipes/caffe/layers/registry.h"
#include "recipes/caffe/options.h"
#include "weights/caffe_files.h"

namespace candor::caffe {
namespace {

struct Wanted {
  NetDefinition definition;
  std::optional<Sourced<int64_t>> iterations;
};

bool has_data(const NetDefinition& net) {
  return std::ranges::any_of(net.layers, [](const LayerText& text) { return !Fields(*text).has("bottom"); });
}

bool has_loss(const NetDefinition& net) {
  return std::ranges::any_of(net.layers, [](const LayerText& text) {
    const LayerType* type = find_layer_type(Fields(*text).text("type"));
    return Fields(*text).has("loss_weight") || (type != nullptr && type->role == kLoss);
  });
}

// A check builds both phases if both have data. A net with no loss is a deploy net, and is built for TEST.
std::vector<Wanted> nets_of_model(const Config& config, Purpose purpose, const NetFile& file, NetState state) {
  const NetDefinition training = select_layers(file, state);
  state.is_training = false;
  const NetDefinition testing = select_layers(file, state);
  if (config.has(opt::kPhase)) return {{config.value(opt::kPhase) == "TRAIN" ? training : testing}};
  if (purpose == Purpose::Training && has_data(training) && !has_data(testing)) return {{training}};
  if (purpose == Purpose::Applying || !has_loss(training) || (!has_data(training) && has_data(testing)))
    return {{testing}};
  return {{training}, {testing}};
}

// Copies the matrices of InfogainLoss layers into the net, so that a model needs no file beside its weights.
void embed_infogain_matrices(const NetDefinition& net, Findings& findings) {
  for (const LayerText& text : net.layers) {
    const auto param = std::ranges::find_if(
        text->fields, [](const ProtoField& field) { return field.name.value == "infogain_loss_param"; });
    if (param == text->fields.end() || !Fields(*param).has("source") || Fields(*param).has("matrix")) continue;
    const Sourced<std::string> source = Fields(*param).texts("source").back();
    const auto matrix = carry_on(findings, [&] { return weights::read_binaryproto(net.places.find(source.value)); });
    for (const float value : matrix ? matrix->values : std::vector<float>())
      param->fields.push_back(made_field("matrix", ProtoField::Kind::Word, fmt::format("{}", value), source.origin));
    if (!matrix) text->fields.emplace_back();  // marks it as flawed
  }
}

void report_ignored_fields(const Project& project, Findings& findings) {
  std::set<const ProtoField*> seen;
  for (const Setup& setup : project.setups) {
    for (const Node& node : setup.net->nodes) {
      const bool was_made = node.layer || (node.is_data() && !is_flawed(*node.text));
      if (was_made && seen.insert(node.text.get()).second) report_unread(*node.text, node.name, findings);
    }
  }
}

// Reports each fault once, though its layer may be in several nets.
void add_once(const Findings& from, Findings& to) {
  std::set<std::string> seen;
  for (const Finding& finding : from.all()) {
    const Origin& where = finding.where;
    if (seen.insert(fmt::format("{} {} {} {} {}", static_cast<int>(finding.code), where.file, where.line, where.column,
                                where.line > 0 ? "" : finding.message))
            .second)
      to.add(finding);
  }
}

size_t applied_net(const Project& project) {
  const auto file_of = [](const Setup& setup) {
    const Feed* feed = setup.main_feed();
    return feed != nullptr && feed->source && feed->source->size() > 0 ? feed->source->origin(0).file : "";
  };
  for (size_t i = 1; i < project.setups.size(); ++i) {
    if (file_of(project.setups[i]) != file_of(project.setups[0])) return i;
  }
  return project.setups.size() > 1 ? 1 : 0;
}

std::vector<Wanted> wanted_nets(const Config& config, Purpose purpose, Project& project, Findings& findings) {
  const bool is_typed = config.is_explicit(opt::kSolver) || config.is_explicit(opt::kModel);
  // A run stores the folder that it started in, so that it can be scored and resumed from anywhere.
  std::error_code ignored;
  const bool has_folder = config.is_explicit(opt::kWorkingFolder) ||
                          (config.has(opt::kWorkingFolder) && (!is_typed || config.is_on(opt::kResume)) &&
                           !std::filesystem::equivalent(config.value(opt::kWorkingFolder), ".", ignored) &&
                           std::filesystem::is_directory(config.value(opt::kWorkingFolder), ignored));
  const Places places{has_folder ? config.value(opt::kWorkingFolder) : ""};
  const NetState state{true, config.get(opt::kLevel), listed_in(config, opt::kStage)};
  if (names_model(config))
    return nets_of_model(config, purpose, read_net_file(config.value(opt::kModel), places, knows_layer_type, findings),
                         state);
  if (!config.has(opt::kSolver))
    throw Fault({.code = Code::Usage,
                 .message = "there is no net",
                 .fix = "pass --solver FILE, or --model FILE to check or apply a net alone"});
  project.solver = read_solver(config.value(opt::kSolver), places, state, knows_layer_type, findings);
  if (!project.solver) return {};
  std::vector<Wanted> nets = {{project.solver->training}};
  if (purpose == Purpose::Training && config.is_on(opt::kNoVal)) return nets;
  for (const TestNet& test : project.solver->tests) nets.push_back({test.net, test.iterations});
  return nets;
}

// Only a solver's test nets are applied, so its training data need not exist.
void keep_tests(Project& project) {
  project.first_test = 0;
  if (project.setups.size() == 1) return;
  project.setups.erase(project.setups.begin());
  --project.applied;
}

// A net is built for one batch size, so the ranks' shards must be equal.
int64_t batch_of_each_rank(const Config& config) {
  const int64_t total = config.value(opt::kBatchSize);
  if (total % ranks::count() == 0) return total / ranks::count();
  throw Fault({.code = Code::FlagConflict,
               .where = config.origin(opt::kBatchSize),
               .message = fmt::format("{} can't be shared evenly among {} ranks", config.as_written(opt::kBatchSize),
                                      ranks::count()),
               .fix = fmt::format("pass a multiple of {}", ranks::count())});
}

}  // namespace

const Feed* Setup::main_feed() const {
  return feeds.empty() ? nullptr : &*std::ranges::max_element(feeds, {}, &Feed::batch_size);
}

int64_t Setup::batch_size() const {
  if (!feeds.empty()) return main_feed()->batch_size;
  return net->values.empty() || !net->values[0].shape || net->values[0].shape->empty() ? 1
                                                                                       : net->values[0].shape->front();
}

std::optional<int64_t> Setup::samples() const {
  if (feeds.empty() || !main_feed()->has_samples()) return std::nullopt;
  return std::ssize(main_feed()->survey.rows);
}

std::map<std::string, Shape> Setup::input_shapes(int64_t batch) const {
  std::map<std::string, Shape> shapes;
  for (const Feed& feed : feeds) {
    for (size_t i = 0; i < feed.shapes.size(); ++i)
      shapes[feed.tops[i]] = joined({feed.batch_size * batch / batch_size()}, feed.shapes[i]);
  }
  return shapes;
}

bool Project::is_complete() const {
  return std::ranges::all_of(setups, [](const Setup& setup) { return setup.net->is_complete; });
}

bool takes_batch(const Setup& setup, const ParameterTable& parameters, int64_t batch) {
  Findings findings;
  ParameterTable copy = parameters;
  return build_net(setup.net->definition, setup.input_shapes(batch), copy, findings).is_complete &&
         !findings.has_errors();
}

std::optional<Project> read_project(const Config& config, Purpose purpose, ParameterTable parameters,
                                    Findings& findings, Findings& data_findings) {
  Project project{.parameters = std::move(parameters)};
  std::vector<Wanted> nets = wanted_nets(config, purpose, project, findings);
  if (nets.empty()) return std::nullopt;
  const bool skips_first = purpose == Purpose::Applying && nets.size() > 1;
  Findings own;
  Findings unwanted;
  for (Wanted& net : nets) {
    const bool is_first = project.setups.empty();
    FeedOptions options{.given_shapes = given_shapes(config), .skip_bad = config.is_on(opt::kSkipBad)};
    if (config.is_explicit(opt::kBatchSize) && (is_first || !project.solver))
      options.batch_size = purpose == Purpose::Training ? batch_of_each_rank(config) : config.value(opt::kBatchSize);
    if (purpose == Purpose::Applying && project.solver) net.definition.is_training = false;
    const bool is_skipped = is_first && skips_first;
    project.setups.push_back(
        {nullptr,
         open_feeds(net.definition, options, is_skipped ? unwanted : own, is_skipped ? unwanted : data_findings),
         net.iterations});
    if (is_skipped) continue;
    Setup& setup = project.setups.back();
    embed_infogain_matrices(net.definition, own);
    const auto inputs = setup.feeds.empty() ? std::map<std::string, Shape>() : setup.input_shapes(setup.batch_size());
    setup.net = std::make_shared<Net>(build_net(net.definition, inputs, project.parameters, own));
  }
  project.applied = applied_net(project);
  if (purpose == Purpose::Applying) keep_tests(project);
  report_ignored_fields(project, own);
  add_once(own, findings);
  return project;
}

}  // namespace candor::caffe
