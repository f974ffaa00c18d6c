#include <ATen/core/grad_mode.h>

#include <cmath>

#include "diag/render.h"
#include "engine/pretrained/tensor_file.h"
#include "engine/run/output_policy.h"
#include "engine/train/loader.h"
#include "media/hdf5/numbers.h"
#include "ranks/stop_signal.h"
#include "recipes/caffe/flags.h"
#include "recipes/caffe/inference.h"
#include "recipes/caffe/inspection.h"
#include "recipes/caffe/recipe.h"
#include "recipes/caffe/stream.h"
#include "weights/bytes.h"

namespace candor::caffe {
namespace {

constexpr int64_t kMostValuesPrinted = 4096;

// Writes video-caffe's feature format: five int32 lengths, and then the values.
void write_feature(const Path& file, const Array& values) {
  Shape shape = joined({1}, values.shape);
  if (shape.size() == 4) shape.insert(shape.begin() + 2, 1);
  if (shape.size() > 5) shape[4] = count_of(part_of(shape, 4));
  shape.resize(5, 1);
  std::string bytes;
  for (const int64_t length : shape) weights::append_number(bytes, static_cast<int32_t>(length));
  for (const float value : values.values) weights::append_number(bytes, value);

  if (file.has_parent_path()) make_folder(file.parent_path());
  write_file(file, bytes);
}

class Results {
 public:
  Results(const Net& net, const std::vector<size_t>& wanted, const Config& config, std::span<const std::string> inputs)
      : policy_(config) {
    for (const std::string& input : inputs) policy_.protect(input);
    for (const size_t value : wanted) names_.push_back(net.values[value].name);
    stored_names_ = names_;
    if (config.is_explicit(opt::kOut)) file_ = Path(config.value(opt::kOut)) / "features.h5";
    if (const Node* writer = config.has(opt::kBlobs) ? nullptr : hdf5_output_of(net)) {
      const Path named = writer->fields().message("hdf5_output_param").text("file_name");
      file_ = config.is_explicit(opt::kOut) ? Path(config.value(opt::kOut)) / named.filename() : named;
      stored_names_ = {"data", "label"};
    }
    if (file_) policy_.claim(*file_);
    if (config.has(opt::kPrefixList)) prefixes_ = TextFile::read(config.value(opt::kPrefixList)).lines();
  }

  void require_prefixes(int64_t samples, const Config& config) const {
    for (int64_t sample = 0; sample < std::min(samples, std::ssize(prefixes_)); ++sample) {
      for (const std::string& name : names_) policy_.claim(feature_file(sample, name));
    }
    if (!config.has(opt::kPrefixList) || std::ssize(prefixes_) >= samples) return;
    throw Fault({.code = Code::FlagConflict,
                 .where = config.origin(opt::kPrefixList),
                 .message = fmt::format("the list has {}, for {}", counted(std::ssize(prefixes_), "line"),
                                        counted(samples, "sample")),
                 .fix = "give a prefix for each sample, or pass --iterations"});
  }

  void add(const Origin& sample, const std::vector<Array>& blobs) {
    Json prediction = {{"input", sample.sample}};
    std::string line = printable(sample.sample);
    for (size_t i = 0; i < blobs.size(); ++i) {
      const auto& [shape, values] = blobs[i];
      prediction["shapes"][names_[i]] = shape;
      if (std::ssize(values) <= kMostValuesPrinted) prediction["outputs"][names_[i]] = values;
      const bool is_vector = !shape.empty() && shape[0] > 1 && shape[0] == std::ssize(values);
      const auto best = std::ranges::max_element(values);
      if (is_vector) prediction["label"] = best - values.begin();
      line += fmt::format("\t{}: {}", printable(names_[i]),
                          is_vector            ? fmt::format("{} ({:.4g})", best - values.begin(), *best)
                          : values.size() == 1 ? fmt::format("{:.6g}", *best)
                                               : shape_text(shape));
      if (!prefixes_.empty()) write_feature(feature_file(std::ssize(predictions.json), names_[i]), blobs[i]);
      if (file_) keep(stored_names_[i], blobs[i]);
    }
    predictions.json.push_back(std::move(prediction));
    predictions.text += line + "\n";
  }

  void write() {
    if (!file_) return;
    if (file_->has_parent_path()) policy_.make_folder(file_->parent_path());
    media::write_numbers(*file_, kept_);
    predictions.text += fmt::format("results: {}\n", file_->string());
  }

  Predictions predictions;

 private:
  [[nodiscard]] Path feature_file(int64_t sample, const std::string& blob) const {
    return output_name(prefixes_[sample].value, "." + blob);
  }

  // Samples of another size than the first get data sets of their own.
  void keep(const std::string& name, const Array& values) {
    const auto first = kept_.arrays.find(name);
    const bool is_like_first = first == kept_.arrays.end() || part_of(first->second.shape, 1) == values.shape;
    Array& all = kept_.arrays[is_like_first ? name : fmt::format("{}#{}", name, predictions.json.size())];
    if (all.shape.empty()) all.shape = joined({0}, values.shape);
    ++all.shape[0];
    all.values.insert(all.values.end(), values.values.begin(), values.values.end());
  }

  OutputPolicy policy_;
  std::vector<std::string> names_;
  std::vector<std::string> stored_names_;
  std::optional<Path> file_;
  std::vector<Sourced<std::string>> prefixes_;
  media::NumbersToWrite kept_;
};

int64_t samples_in(const Setup& setup, const Config& config) {
  const int64_t all = setup.main_feed() == nullptr ? setup.batch_size() : std::ssize(setup.main_feed()->survey.rows);
  return config.has(opt::kIterations) ? std::min(all, config.value(opt::kIterations) * setup.batch_size()) : all;
}

std::vector<Array> row_of(const Tensors& blobs, int64_t row, int64_t rows) {
  std::vector<Array> arrays;
  for (const Tensor& blob : blobs) {
    const bool has_rows = blob.dim() > 0 && blob.size(0) == rows;
    if (!has_rows && rows > 1)
      throw Fault({.code = Code::Usage,
                   .message = fmt::format("a blob of {} has no row for each of the batch's {} samples",
                                          shape_text(blob.sizes()), rows),
                   .fix = "name other --blobs, or pass --batch-size 1"});
    arrays.push_back(array_from(has_rows ? blob[row] : blob));
  }
  return arrays;
}

}  // namespace

Predictions predict(const Request& request, const Json& spec, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  const Config& config = request.config;
  const Blueprint blueprint(spec);
  const Net& net = blueprint.nets[blueprint.applied];
  const std::vector<size_t> wanted = wanted_values(net, config);
  const std::vector<std::string> tops = needed_tops(net, wanted);
  Results results(net, wanted, config, inputs);
  std::vector<Setup> setups = setups_for(inputs, tops, blueprint, model, request);
  int64_t total = 0;
  for (Setup& setup : setups) {
    for (Feed& feed : setup.feeds) std::tie(feed.shuffles, feed.most_skipped) = std::pair(false, 0);
    for (const std::string& top : tops) {
      if (std::ranges::any_of(setup.feeds, [&](const Feed& feed) { return std::ranges::count(feed.tops, top) > 0; }))
        continue;
      throw Fault({.code = Code::BlobUnknown,
                   .message = fmt::format("that test data has no top '{}', which the net reads", top),
                   .fix = "give the tops the net's names"});
    }
    survey_feeds(setup, request);
    total += samples_in(setup, config);
  }
  if (request.findings.has_errors()) return {};
  results.require_prefixes(total, config);

  const at::NoGradGuard no_gradients;
  Runner runner(net, model.parameters, wanted);
  for (const Setup& setup : setups) {
    const int64_t samples = samples_in(setup, config);
    const int64_t batch_size = setup.batch_size();
    // A Reshape may fix the batch size, so the last batch is filled by wrapping around.
    const bool is_rigid = std::ranges::any_of(net.nodes, [](const Node& node) { return node.type_name == "Reshape"; });
    const Stream stream(setup, is_rigid ? (samples + batch_size - 1) / batch_size * batch_size : samples, Rng(0));
    for (Loader loader(stream, batches_in_order(stream.size(), batch_size), Rng(0), request.machine);
         loader.has_more();) {
      throw_if_stopped();
      const Batch batch = loader.next();
      const Tensors blobs = runner.run(stream.blobs_of(batch, context.device), context);
      for (int64_t row = 0; row < std::ssize(batch.ids) && batch.ids[row] < samples; ++row) {
        const std::vector<Array> values = row_of(blobs, row, std::ssize(batch.ids));
        const auto is_finite = [](const Array& array) {
          return std::ranges::all_of(array.values, [](float value) { return std::isfinite(value); });
        };
        if (!std::ranges::all_of(values, is_finite))
          request.findings.add_grouped("output", non_finite_output(stream.origin(batch.ids[row])));
        results.add(stream.origin(batch.ids[row]), values);
      }
    }
  }
  results.write();
  return std::move(results.predictions);
}

}  // namespace candor::caffe
