// A whole recipe: a perceptron that classifies the rows of a CSV file of numbers.
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>
#include <fmt/format.h>

#include "cli/program.h"
#include "data/classes.h"
#include "data/duplicates.h"
#include "data/split.h"
#include "diag/phrases.h"
#include "engine/options.h"
#include "engine/recipe.h"
#include "formats/digest.h"
#include "nn/export.h"
#include "nn/layers.h"
#include "rows.h"

namespace table {
namespace {

using namespace candor;

constexpr FileOption kTable{{.name = "table", .help = "a CSV file whose first line names the columns"}};
constexpr TextOption kLabel{{.name = "label", .help = "the column with the classes", .fallback = "label"}};
constexpr Option<int64_t> kWidth{{.name = "width", .help = "hidden units", .fallback = "32", .least = 1}};

// All that describes the model, apart from its weights. The engine stores it in each checkpoint and export.
struct Spec {
  std::vector<std::string> columns;
  std::vector<std::string> classes;
  int64_t width = 0;

  // Returns the number of classes if the row is of none of them.
  [[nodiscard]] int64_t class_of(const Row& row) const {
    return std::ranges::find(classes, row.label.value) - classes.begin();
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Spec, columns, classes, width)

// Maps values [N, columns] to logits [N, classes]. Batch norm standardises the columns, as maps of one pixel.
class Perceptron final : public Model {
 public:
  explicit Perceptron(const Spec& spec)
      : columns_(std::ssize(spec.columns)),
        classes_(std::ssize(spec.classes)),
        net_(nn::sequence({nn::batch_norm(parameters, "units", columns_), nn::global_mean("flatten"),
                           nn::linear(parameters, "hidden", columns_, spec.width), nn::relu("relu"),
                           nn::linear(parameters, "head", spec.width, classes_)})) {}

  [[nodiscard]] Tensors forward(const Tensors& inputs, const nn::StepContext& context) const override {
    return {net_(context.tap("input", inputs[0]).unsqueeze(2).unsqueeze(3), context)};
  }

  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override {
    const Tensor logits = forward(batch, context)[0];
    const Tensor losses = context.tap("loss", ops::cross_entropy(context.at("loss"), logits, batch[1]));
    return {
        .sum = losses.sum(), .count = logits.size(0), .metrics = {{"accuracy", logits.argmax(1).eq(batch[1]).sum()}}};
  }

  void export_graph(const Request& /*request*/, onnx::Graph& graph) const override {
    const onnx::Value values = graph.input("values", onnx::Element::Float32, {"batch", columns_}, "a row's numbers");
    graph.output("logits", net_(unsqueeze(values, {2, 3})), {"batch", classes_}, "one for each class");
  }

 private:
  int64_t columns_;
  int64_t classes_;
  nn::Layer net_;
};

class Accuracy final : public Evaluator {
 public:
  Accuracy(const Model& model, const nn::StepContext& context) : model_(model), context_(context) {}

  std::vector<SampleResult> run(const Batch& batch, bool /*is_last*/) override {
    const Tensor logits = model_.forward({batch.tensors[0].to(context_.device)}, context_)[0].cpu();
    std::vector<SampleResult> results;
    for (int64_t i = 0; i < logits.size(0); ++i) {
      const auto label = batch.tensors[1][i].item<int64_t>();
      results.push_back({.id = batch.ids[i],
                         .loss = -logits[i].log_softmax(0)[label].item<double>(),
                         .values = logits[i].argmax().item<int64_t>() == label});
    }
    return results;
  }

  void add(const SampleResult& result) override {
    loss_ += result.loss;
    right_ += result.values.get<bool>() ? 1 : 0;
    ++count_;
  }

  Evaluation finish() override { return {.metrics = {{"accuracy", right_ / count_}, {"loss", loss_ / count_}}}; }

 private:
  const Model& model_;
  const nn::StepContext& context_;
  double loss_ = 0, right_ = 0, count_ = 0;
};

// A ValidationSet is a Dataset, so this serves for training too.
class RowSet final : public ValidationSet {
 public:
  RowSet(std::vector<Row> rows, Spec spec) : rows_(std::move(rows)), spec_(std::move(spec)) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(rows_); }
  [[nodiscard]] int64_t batch_size() const override { return 256; }
  [[nodiscard]] Origin origin(SampleId id) const override { return rows_[id].origin; }
  [[nodiscard]] Tensors load(SampleId id, Rng /*rng*/) const override {
    return {at::tensor(rows_[id].values), at::scalar_tensor(spec_.class_of(rows_[id]), at::kLong)};
  }
  [[nodiscard]] std::unique_ptr<Evaluator> evaluator(const Model& model,
                                                     const nn::StepContext& context) const override {
    return std::make_unique<Accuracy>(model, context);
  }

  // Returns the accuracy of always predicting the most frequent class.
  [[nodiscard]] Json baseline() const {
    std::vector<double> counts(spec_.classes.size());
    for (const Row& row : rows_) ++counts[spec_.class_of(row)];
    return {{"accuracy", std::ranges::max(counts) / static_cast<double>(size())}};
  }

 private:
  std::vector<Row> rows_;
  Spec spec_;
};

// Reads --table and splits it. An empty spec gets the table's columns and classes, and any other must have them.
std::vector<Row> read_table(const Request& request, Spec& spec) {
  const Config& config = request.config;
  if (!config.has(kTable) || config.value(kLabel).empty()) {
    throw Fault({.code = Code::Usage,
                 .message = "no rows with classes are named",
                 .fix = "pass --table FILE.csv, and --label with the name of a column"});
  }
  const bool is_new = spec.classes.empty();
  auto rows = read_rows(config.value(kTable), config.value(kLabel), spec.columns, config.is_on(opt::kSkipBad),
                        request.findings);
  for (const Row& row : rows) {
    if (spec.class_of(row) < std::ssize(spec.classes)) continue;
    if (is_new) {
      spec.classes.push_back(row.label.value);
    } else {
      request.findings.add_grouped(row.label.value,
                                   {.code = Code::LabelUnknown,
                                    .where = row.label.origin.with_sample(row.name),
                                    .message = fmt::format("the model has no class '{}'", row.label.value),
                                    .fix = fmt::format("use one of {}", quoted_list(spec.classes))});
    }
  }
  // Equal rows are a group, so they stay in one split.
  const auto describe = [&](const Row& row) { return HoldoutSample{row.name, row.digest, spec.class_of(row)}; };
  hold_out_validation(rows, config.is_on(opt::kNoVal) ? 0 : config.value(opt::kValFraction), describe, config,
                      request.findings);
  return rows;
}

std::shared_ptr<RowSet> require_rows(std::vector<Row> rows, const Spec& spec, const Config& config) {
  if (!rows.empty()) return std::make_shared<RowSet>(std::move(rows), spec);
  throw Fault({.code = Code::NoSamples,
               .where = config.file_origin(kTable),
               .message = "no row is left to use",
               .fix = "name other rows with --table"});
}

std::optional<Job> prepare(const Request& request, const Json* /*resumed_spec*/) {
  Config& config = request.config;
  Spec spec{.width = config.value(kWidth)};
  const std::vector<Row> rows = read_table(request, spec);
  Job job;
  job.start.spec = spec;
  job.training = require_rows(in_split(rows, Split::Train), spec, config);

  std::vector<ComparedSample> compared;
  std::vector<ClassUse> uses(spec.classes.size());
  Digest digest;  // a resume compares it, to notice that the data has changed
  for (const Row& row : rows) {
    compared.push_back({.sample = &row, .label = row.label.value});
    ClassUse& use = uses[spec.class_of(row)];
    use = {row.label, use.listed + 1, use.training + (row.split == Split::Train ? 1 : 0), row.name};
    digest.add(fmt::format("{} {} {}\n", row.digest, row.label.value, row.split == Split::Train));
  }
  check_duplicates(compared, "values", request.findings);
  check_classes(uses, std::nullopt, request.findings);
  job.data_digest = digest.hex();
  job.size_flags = {{kWidth, spec.width}};
  const auto validation = std::make_shared<RowSet>(in_split(rows, Split::Validation), spec);
  if (validation->size() > 0) {
    job.validation = job.final_validation = validation;
    job.baseline = validation->baseline();
  }

  request.result["data"] = {{"train", job.training->size()}, {"val", validation->size()}, {"classes", uses.size()}};
  request.result["model"] = "perceptron";
  config.choose(opt::kOptimizer, "adam");
  config.choose(opt::kLr, 0.01);
  config.choose(opt::kEpochs, 20);
  config.choose(opt::kBatchSize, 32);
  return job;
}

// Scores all of a table that the user names, or else the rows that the run held out.
std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored) {
  Spec spec = stored;
  if (request.config.is_explicit(kTable)) request.config.set(opt::kNoVal, {true});
  const std::vector<Row> rows = read_table(request, spec);
  if (request.findings.has_errors()) return std::nullopt;
  const auto samples =
      require_rows(request.config.is_explicit(kTable) ? rows : in_split(rows, Split::Validation), spec, request.config);
  return Scoring{.samples = samples, .baseline = samples->baseline()};
}

Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  Spec spec = stored;
  Predictions predictions;
  for (const std::string& input : inputs) {
    for (const Row& row : read_rows(input, "", spec.columns, request.config.is_on(opt::kSkipBad), request.findings)) {
      const Tensor logits = model.forward({at::tensor(row.values).unsqueeze(0).to(context.device)}, context)[0];
      const std::string& name = spec.classes.at(logits.argmax().item<int64_t>());
      predictions.json.push_back({{"input", input}, {"line", row.origin.line}, {"class", name}});
      predictions.text += fmt::format("{}:{}: {}\n", input, row.origin.line, name);
    }
  }
  return predictions;
}

Demo write_demo(const Path& folder) {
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

Recipe recipe() {
  return {.name = "table",
          .summary = "a perceptron that classifies the rows of a CSV file",
          .example = "--table flowers.csv --label species",
          .metric = {"accuracy"},
          .options = engine_options().with({.options = {kTable, kLabel, kWidth}}),
          .prepare = prepare,
          .build = [](const Json& spec) -> std::unique_ptr<Model> {
            return std::make_unique<Perceptron>(spec.get<Spec>());
          },
          .prepare_scoring = prepare_scoring,
          .predict = predict,
          .write_demo = write_demo};
}

}  // namespace
}  // namespace table

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): candor reports what escapes
  const candor::Recipe recipe = table::recipe();
  return candor::cli::run_program(argc, argv, {&recipe});
}
