#include "recipe.h"

#include <ATen/ops/tensor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/classes.h"
#include "engine/foreign_weights.h"
#include "engine/holdout.h"
#include "engine/options.h"
#include "engine/state_dict.h"
#include "model.h"
#include "samples.h"

namespace table {
namespace {

using namespace candor;

Table read_labelled(const Request& request, const std::vector<std::string>& columns) {
  const Config& config = request.config;
  if (!config.has("table") || config.text("label").empty()) {
    throw Fault({.code = Code::Usage,
                 .message = "no rows with classes are named",
                 .fix = "pass --table FILE.csv, and --label with the name of a column"});
  }
  return read_table(config.text("table"), {config.text("label"), columns, config.is_on("skip-bad")}, request.findings);
}

// The rows to train on, and those to validate on. Equal rows stay on one side.
std::pair<std::vector<Row>, std::vector<Row>> split(const std::vector<Row>& rows, const Request& request) {
  std::map<std::string, int64_t> strata;
  std::vector<HoldoutSample> samples;
  for (const Row& row : rows) {
    const int64_t stratum = strata.try_emplace(row.label.value, std::ssize(strata)).first->second;
    samples.push_back({row.origin.sample, fmt::format("{}", row.values), stratum});
  }
  const Config& config = request.config;
  const double fraction = config.is_on("no-val") ? 0 : config.number("val-fraction");
  const std::vector<bool> is_held = hold_out(samples, fraction, Rng(config.integer("seed")), request.findings);
  std::pair<std::vector<Row>, std::vector<Row>> sides;
  for (size_t i = 0; i < rows.size(); ++i) (is_held[i] ? sides.second : sides.first).push_back(rows[i]);
  return sides;
}

std::vector<std::string> checked_classes(const std::vector<Row>& training, Findings& findings) {
  std::vector<ClassUse> uses;
  std::vector<std::string> names;
  for (const Row& row : training) {
    const size_t label = std::ranges::find(names, row.label.value) - names.begin();
    if (label == names.size()) {
      names.push_back(row.label.value);
      uses.push_back({.name = row.label, .a_sample = row.origin.sample});
    }
    uses[label].listed = ++uses[label].training;
  }
  check_classes(uses, std::nullopt, findings);
  return names;
}

Fault no_rows(const Config& config, std::string_view purpose) {
  return Fault({.code = Code::NoSamples,
                .where = {.file = config.text("table")},
                .message = fmt::format("no row is left to {}", purpose),
                .fix = "name other rows with --table"});
}

class TableRecipe final : public Recipe {
 public:
  [[nodiscard]] std::string name() const override { return "table"; }
  [[nodiscard]] std::string summary() const override { return "a perceptron that classifies the rows of a CSV file"; }
  [[nodiscard]] std::string example() const override { return "--table flowers.csv --label species"; }
  [[nodiscard]] Metric metric() const override { return {"accuracy"}; }

  [[nodiscard]] const OptionTable& options() const override {
    using enum Option::Type;
    static const OptionTable table = engine_options().with(
        {.options = {{.name = "table", .type = File, .help = "a CSV file whose first line names the columns"},
                     {.name = "label", .type = Text, .help = "the column with the classes", .fallback = "label"},
                     {.name = "width", .type = Integer, .help = "hidden units", .fallback = "32", .least = 1}}});
    return table;
  }

  [[nodiscard]] std::optional<Job> prepare(const Request& request, const Json* /*resumed_spec*/) const override {
    Config& config = request.config;
    const Table table = read_labelled(request, {});
    const auto [kept, held] = split(table.rows, request);
    if (kept.empty()) throw no_rows(config, "train on");
    const Spec spec{table.columns, checked_classes(kept, request.findings), config.integer("width")};
    const auto training = std::make_shared<Samples>(kept, spec.classes, request.findings);
    const auto validation = std::make_shared<Samples>(held, spec.classes, request.findings);
    request.result["data"] = {{"train", kept.size()}, {"val", held.size()}, {"classes", spec.classes.size()}};
    request.result["model"] = "perceptron";
    config.choose("optimizer", "adam");
    config.choose("lr", 0.01);
    config.choose("epochs", int64_t{20});
    config.choose("batch-size", int64_t{32});

    Job job{.start = {.spec = spec}, .training = training, .data_digest = training->digest() + validation->digest()};
    job.size_flags = {{"width", spec.width}};
    if (validation->size() > 0) {
      job.validation = job.final_validation = validation;
      job.baseline = validation->baseline();
    }
    return job;
  }

  [[nodiscard]] std::unique_ptr<Model> build(const Json& spec) const override { return build_model(spec); }

  [[nodiscard]] std::optional<Trained> import_weights(const Request& request, std::string_view option) const override {
    const ForeignWeights file = read_foreign_weights(request.config, option);
    const Origin origin{.file = request.config.text(option)};
    if (!file.spec.contains("columns")) {
      throw Fault({.code = Code::WeightsMismatch,
                   .where = origin,
                   .message = "the weights are not of the recipe 'table'",
                   .fix = "name one of its runs or exports"});
    }
    const auto skips_none = [](const std::string&) { return false; };
    Trained trained{file.spec, fit_tensors(state_dict_in(file.tensors).tensors, build(file.spec)->parameters,
                                           skips_none, origin, request.findings)};
    if (request.findings.has_errors()) return std::nullopt;
    return trained;
  }

  // Scores all of a table that is typed, and else the rows that the run held out.
  [[nodiscard]] std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored) const override {
    const Spec spec = stored;
    const Table table = read_labelled(request, spec.columns);
    const auto samples = std::make_shared<Samples>(
        request.config.typed("table") ? table.rows : split(table.rows, request).second, spec.classes, request.findings);
    if (request.findings.has_errors()) return std::nullopt;
    if (samples->size() == 0) throw no_rows(request.config, "score");
    return Scoring{.samples = samples, .baseline = samples->baseline()};
  }

  [[nodiscard]] Predictions predict(const Request& request, const Json& stored, const Model& model,
                                    const nn::StepContext& context,
                                    std::span<const std::string> inputs) const override {
    const Spec spec = stored;
    const Reading reading{.columns = spec.columns, .skip_bad = request.config.is_on("skip-bad")};
    Predictions predictions;
    for (const std::string& input : inputs) {
      for (const Row& row : read_table(input, reading, request.findings).rows) {
        const Tensor logits = model.forward({at::tensor(row.values).unsqueeze(0).to(context.device)}, context)[0];
        const std::string& name = spec.classes.at(logits.argmax().item<int64_t>());
        predictions.json.push_back({{"input", input}, {"line", row.origin.line}, {"class", name}});
        predictions.text += fmt::format("{}:{}: {}\n", input, row.origin.line, name);
      }
    }
    return predictions;
  }

  [[nodiscard]] std::string explain_metrics(const Json& metrics) const override {
    return fmt::format("accuracy {:.3f} of the rows", metrics.at("accuracy").get<double>());
  }

  [[nodiscard]] Demo write_demo(const Path& folder) const override {
    Rng rng(1);
    std::string text = "x,y,label\n";
    for (int i = 0; i < 400; ++i) {
      const double x = rng.uniform(-1, 1);
      const double y = rng.uniform(-1, 1);
      text += fmt::format("{:.3f},{:.3f},{}\n", x, y, (x * x) + (y * y) < 0.6 ? "inside" : "outside");
    }
    make_folder(folder);
    write_file(folder / "points.csv", text);
    write_file(folder / "faulty.csv", text + "0.5,n/a,inside\n");
    return {.story = "Each row is a point, inside or outside a circle. In one row a number is missing.",
            .faulty_flags = {"--table", folder / "faulty.csv"},
            .healthy_flags = {"--table", folder / "points.csv"}};
  }
};

}  // namespace

const Recipe& recipe() {
  static const TableRecipe instance;
  return instance;
}

}  // namespace table
