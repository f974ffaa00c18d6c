#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "config/config.h"
#include "diag/finding.h"
#include "engine/dataset.h"
#include "engine/evaluation.h"
#include "engine/machine.h"
#include "engine/regimen.h"
#include "formats/json.h"
#include "nn/optimizer.h"
#include "nn/parameters.h"
#include "nn/step_context.h"

// What a recipe gives the engine. The engine never names a recipe.
namespace candor {

class Illustrator;
namespace onnx {
class Graph;
}

// Sums over a batch, so that batches of any size add up.
struct Losses {
  Tensor sum;
  int64_t count = 0;                      // what the sums are divided by
  std::map<std::string, Tensor> tallies;  // further figures for the log, such as "accuracy"
  nn::UsedRows used_rows;                 // saves reading the rest of those gradients
};

// Thrown by a model that finds one row of its batch at fault. Whoever knows the batch names the sample.
struct RowFault : Fault {
  RowFault(Finding finding, int64_t at_row) : Fault(std::move(finding)), row(at_row) {}
  int64_t row;
};

// No loop, files, printing or choice of device in here.
class Model {
 public:
  virtual ~Model() = default;

  // `inputs` are on the context's device.
  [[nodiscard]] virtual Tensors forward(const Tensors& inputs, const nn::StepContext& context) const = 0;
  [[nodiscard]] virtual Losses loss(const Tensors& batch, const nn::StepContext& context) const = 0;

  nn::Parameters parameters;
};

// Sees each sample once, in order.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  virtual void add(const Batch& batch) = 0;
  virtual Evaluation finish() = 0;

  // If so, each of several ranks scores a stretch of the batches. If not, the first scores them all.
  [[nodiscard]] virtual bool is_shareable() const { return false; }
  // In place of add(), on the other ranks: runs the model, and returns what the first rank needs to count the batch.
  virtual Json hand_over(const Batch& /*batch*/, bool /*is_last*/) { return {}; }
  // In place of add(), on the first rank, after its own batches.
  virtual void take_over(const Json& /*handed*/) {}
};

class ValidationSet : public Dataset {
 public:
  // Samples to load at once.
  [[nodiscard]] virtual int64_t batch_size() const = 0;
  // The evaluator may not outlive any of the three.
  [[nodiscard]] virtual std::unique_ptr<Evaluator> evaluator(const Model& model,
                                                             const nn::StepContext& context) const = 0;
};

// All that is needed to apply a model, with no data.
struct Trained {
  Json spec;
  nn::NamedTensors weights;
  int64_t epochs = 0;  // that went into them
};

// Writes what the replaced tool wrote while it trained. It can't change the run. Its functions may throw Fault.
class Journal {
 public:
  virtual ~Journal() = default;
  virtual void begin(const Path& run, int64_t step, bool resumes) = 0;
  // `record` is the step's line of metrics.jsonl.
  virtual void note_step(const Json& record, const Model& model, const nn::Optimizer& optimizer) = 0;
  virtual void note_validation(int64_t step, const Json& metrics) = 0;
  virtual void end(int64_t step, const Model& model, const nn::Optimizer& optimizer, bool is_finished) = 0;
};

struct Job {
  Trained start;  // weights that it lacks are drawn at random; the run goes on after its epochs
  std::function<bool(const std::string& parameter)> is_frozen = [](const std::string&) { return false; };
  nn::NamedTensors optimizer_state;         // from another tool's checkpoint
  std::optional<nn::CaffeRule> caffe_rule;  // in place of PyTorch's rule for --optimizer
  std::optional<Regimen> regimen;
  bool is_replayable =
      false;  // the model's loss is fit for ReplayedPasses: it draws nothing, and leaves all to the device
  std::shared_ptr<Journal> journal;  // may be null
  Json settings = Json::object();    // what shapes the results, and is no flag

  std::shared_ptr<const Dataset> training;
  std::shared_ptr<const ValidationSet> validation;        // after each epoch; may be null
  std::shared_ptr<const ValidationSet> final_validation;  // of the best checkpoint, as `eval` does it; may be null
  std::shared_ptr<const ValidationSet> inference;         // only for its files; may be null
  std::vector<std::shared_ptr<const ValidationSet>> further_validation;  // their metrics join the others

  std::string data_digest;                     // of the samples, their labels and their sides
  std::vector<std::string> training_contents;  // a digest of each training sample
  Json baseline = Json::object();
  Json exhibits = Json::object();                           // what the report alone shows
  std::vector<std::pair<std::string, int64_t>> size_flags;  // those that size a sample's tensors, and their values
  std::shared_ptr<const ValidationSet> test;                // scored once, by the best checkpoint; may be null
  bool has_corrected_samples = false;  // CHANGELOG.md lists some of them as misread before, so their digests differ
  std::vector<std::string>
      measured_in_spec;  // the keys of `start.spec` that such samples change, and no tensor depends on
};

// A run that another needs first. Its flags follow those that were typed.
struct Stage {
  std::string title;
  std::vector<std::string> flags;
};

struct Scoring {
  std::shared_ptr<const ValidationSet> samples;
  Json baseline = Json::object();
  std::vector<Sourced<std::string>> contents;  // digests as in Job, of the samples that should be new to the model
  Json spec;                                   // if the model must be built again to suit these samples; else null
};

struct Predictions {
  Json json = Json::array();
  std::string text;
  Files files;  // for the recipe to write
};

struct PredictStyle {
  std::string prompt;  // if not empty, standard input is a conversation: each line is answered before the next is read
  bool writes_files = false;
  bool flags_may_name_inputs = false;  // so predict() may be given none
};

// What one command works with. `result` is the object that --json prints.
struct Request {
  Config& config;
  const Machine& machine;
  Findings& findings;
  Json& result;
  bool will_train = false;
};

// Flags for `train`, on data that was generated.
struct Demo {
  std::string story;  // what the data is, and what fault was planted in it
  std::vector<std::string> faulty_flags;
  std::vector<std::string> healthy_flags;
};

// How some data is laid out, as flags.
struct Layout {
  std::vector<std::string> flags;
  std::string reason;  // what was seen
};

struct Metric {
  std::string name;
  bool higher_is_better = true;

  [[nodiscard]] bool beats(double a, double b) const { return higher_is_better ? a > b : a < b; }
};

// Functions that return an optional return none only after adding an error. Any may throw Fault.
class Recipe {
 public:
  virtual ~Recipe() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::string summary() const = 0;
  [[nodiscard]] virtual Metric metric() const = 0;
  [[nodiscard]] virtual const OptionTable& options() const = 0;
  // Flags for `train`, to show in the help.
  [[nodiscard]] virtual std::string example() const { return ""; }
  // Nothing if the folder or the file does not look like this recipe's data.
  [[nodiscard]] virtual std::optional<Layout> recognise(const Path& /*data*/) const { return std::nullopt; }
  // Draws samples for the report. May be null.
  [[nodiscard]] virtual const Illustrator* illustrator() const { return nullptr; }
  // What `predict` does with "-" and with --out.
  [[nodiscard]] virtual PredictStyle predict_style() const { return {}; }
  // Whether `train` starts from --weights, as from --pretrain-path.
  [[nodiscard]] virtual bool trains_from_weights() const { return false; }
  // If training takes several runs, each of them in order. The last must write to `run`.
  [[nodiscard]] virtual std::vector<Stage> stages(const Config& /*config*/, const Path& /*run*/) const { return {}; }
  // Rewrites what an old command line says in a roundabout way. It runs before anything reads the config.
  virtual void translate(Config& /*config*/, Findings& /*findings*/) const {}

  // Audits every sample, sets result["data"], and chooses the options that suit the data, "epochs", "batch-size" and
  // "lr" among them. `resumed_spec` is the model of the run that goes on, or null.
  [[nodiscard]] virtual std::optional<Job> prepare(const Request& request, const Json* resumed_spec) const = 0;
  // Declares the parameters, and allocates nothing.
  [[nodiscard]] virtual std::unique_ptr<Model> build(const Json& spec) const = 0;

  // A model from the weights that an option names: a run folder, a file or a model on the hub.
  [[nodiscard]] virtual std::optional<Trained> import_weights(const Request& request,
                                                              std::string_view option) const = 0;
  [[nodiscard]] virtual std::optional<Scoring> prepare_scoring(const Request& request, const Json& spec) const = 0;
  [[nodiscard]] virtual Predictions predict(const Request& request, const Json& spec, const Model& model,
                                            const nn::StepContext& context,
                                            std::span<const std::string> inputs) const = 0;
  // Names the tensors of a `.pth` file as the replaced tool has them, and adds what else it expects.
  virtual void lay_out_export(const Json& /*spec*/, nn::NamedTensors& /*tensors*/, Json& /*fields*/) const {}
  // Adds the model's inputs, nodes and outputs, for an export to ONNX. A graph left empty means that there is none.
  virtual void describe_graph(const Request& /*request*/, const Trained& /*trained*/, onnx::Graph& /*graph*/) const {}
  // The extension of a further format for `export`, if there is one, and its writer.
  [[nodiscard]] virtual std::string own_export_extension() const { return ""; }
  virtual void write_own_export(const Trained& /*trained*/, const Path& /*path*/) const {}

  // Lines that say what the metrics mean.
  [[nodiscard]] virtual std::string explain_metrics(const Json& metrics) const = 0;
  // The replaced tool's logs, from the metrics.jsonl in --out.
  [[nodiscard]] virtual Files logs(const Config& /*config*/) const { return {}; }
  // Every name that logs() or an Evaluation may use.
  [[nodiscard]] virtual std::vector<std::string> file_names() const { return {}; }

  [[nodiscard]] virtual Demo write_demo(const Path& folder) const = 0;
};

}  // namespace candor
