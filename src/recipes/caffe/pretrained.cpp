#include "recipes/caffe/pretrained.h"

#include <cmath>
#include <set>

#include "engine/pretrained/foreign_weights.h"
#include "engine/pretrained/state_dict.h"
#include "engine/pretrained/tensor_file.h"
#include "recipes/caffe/flags.h"
#include "recipes/caffe/model.h"
#include "recipes/caffe/options.h"
#include "recipes/caffe/snapshots.h"

namespace candor::caffe {
namespace {

bool is_caffes_own(const Path& path) {
  return path.extension() == ".caffemodel" || is_hdf5(path) || weights::is_caffemodel(path);
}

Trained read_candor_weights(const Config& config, const FileOption& option) {
  const ForeignWeights file = read_foreign_weights(config, option);
  if (!file.spec.is_object() || !file.spec.contains("nets")) {
    throw Fault({.code = Code::WeightsMismatch,
                 .where = config.origin(option),
                 .message = fmt::format("'{}' holds no weights of a Caffe net", config.value(option)),
                 .fix = "name a .caffemodel, or a run or an export of this recipe"});
  }
  return {file.spec, state_dict_in(file.tensors).tensors};
}

nn::NamedTensors all_of_its_weights(const Trained& trained, const Origin& origin) {
  Findings findings;
  nn::NamedTensors fitted = fit_tensors(
      trained.weights, build_model(trained.spec)->parameters, [](const std::string&) { return false; }, origin,
      findings);
  if (findings.has_errors()) throw Fault(findings.all().front());
  return fitted;
}

class Fitter {
 public:
  Fitter(const Project& project, Findings& findings) : project_(project), findings_(findings) {
    std::set<std::string> keys;
    for (const Setup& setup : project.setups) {
      for (const Node& node : setup.net->nodes) {
        if (!node.parameters.empty() && keys.insert(node.key).second) unfilled.push_back(&node);
      }
    }
    layers_ = unfilled;
  }

  // Returns the layers of `source` that match none.
  std::vector<const weights::CaffeLayer*> take(const WeightSource& source) {
    std::vector<const Node*> open = layers_;
    std::vector<const weights::CaffeLayer*> unused;
    for (const weights::CaffeLayer& layer : source.model.layers) {
      if (layer.blobs.empty()) continue;
      const auto node = std::ranges::find(open, layer.name, &Node::name);
      if (node == open.end()) {
        unused.push_back(&layer);
        continue;
      }
      fill(**node, layer, source.origin);
      std::erase(unfilled, *node);
      open.erase(node);
    }
    return unused;
  }

  static bool fits(const Node& node, const weights::CaffeLayer& layer) {
    return std::ranges::equal(node.layer->blobs, layer.blobs, [](const BlobSpec& a, const Array& b) {
      return weights::is_same_blob_shape(a.shape, b.shape);
    });
  }

  std::map<std::string, Tensor> values;
  std::vector<const Node*> unfilled;

 private:
  void fill(const Node& node, const weights::CaffeLayer& layer, const Origin& source) {
    const auto shapes = [](const auto& blobs) {
      std::string text;
      for (const auto& blob : blobs) text += (text.empty() ? "" : " and ") + shape_text(blob.shape);
      return text;
    };
    if (!fits(node, layer)) {
      findings_.add({.code = Code::WeightsMismatch,
                     .where = node.origin(),
                     .message = fmt::format("{} has blobs of {}, and the weights for it are {}", node.name,
                                            shapes(node.layer->blobs), shapes(layer.blobs)),
                     .fix = "to learn it afresh, rename the layer; else give it the sizes that it was trained with",
                     .related = {{source, "has the weights"}}});
      return;
    }
    for (size_t i = 0; i < layer.blobs.size(); ++i) {
      values[node.parameters[i]] =
          tensor_from(layer.blobs[i]).view(project_.parameters.named(node.parameters[i]).blob.shape);
      if (std::ranges::all_of(layer.blobs[i].values, [](float value) { return std::isfinite(value); })) continue;
      findings_.add_grouped(source.file, {.code = Code::WeightsNonFinite,
                                          .where = in_layer(source, node.name),
                                          .message = fmt::format("the weights of {} hold NaN or Inf", node.name),
                                          .fix = "take an earlier snapshot"});
    }
  }

  const Project& project_;
  Findings& findings_;
  std::vector<const Node*> layers_;
};

Finding unused_weights(const WeightSource& source, const std::vector<const weights::CaffeLayer*>& unused,
                       const std::vector<const Node*>& unfilled) {
  std::vector<std::string> names;
  names.reserve(unused.size());
  for (const weights::CaffeLayer* layer : unused) names.push_back(layer->name);
  Finding finding{.code = Code::WeightsUnused,
                  .where = source.origin,
                  .message = fmt::format("the weights of {} match no layer", quoted_list(names)),
                  .cause = "weights go to the layer of the same name",
                  .fix = "none needed, if those layers were renamed or removed on purpose"};
  const auto twin =
      std::ranges::find_if(unfilled, [&](const Node* node) { return Fitter::fits(*node, *unused.front()); });
  if (twin != unfilled.end()) {
    finding.related = {{(*twin)->fields().origin("name"),
                        fmt::format("has '{}', of the same shapes, which gets no weights", (*twin)->name)}};
    finding.fix = fmt::format("rename '{}' to '{}', unless it is to start afresh", (*twin)->name, names.front());
  }
  return finding;
}

}  // namespace

std::vector<WeightSource> read_weight_sources(const Config& config, const FileOption& option) {
  std::error_code ignored;
  const bool is_one = std::filesystem::exists(config.value(option), ignored);
  std::vector<WeightSource> sources;
  for (const std::string& name : is_one ? std::vector{config.value(option)} : listed_in(config, option)) {
    const Origin origin{.file = name, .flag = config.origin(option).flag};
    if (is_caffes_own(name)) {
      sources.push_back({read_weights(name), origin});
      continue;
    }
    Config one = config;
    one.set(option, {name, config.origin(option)});
    const Trained trained = read_candor_weights(one, option);
    sources.push_back({as_caffemodel(Blueprint(trained.spec).nets, all_of_its_weights(trained, origin)), origin});
  }
  return sources;
}

nn::NamedTensors fit_weights(const std::vector<WeightSource>& sources, const Project& project, bool needs_all,
                             Findings& findings) {
  Fitter fitter(project, findings);
  const size_t layers = fitter.unfilled.size();
  std::vector<std::vector<const weights::CaffeLayer*>> unused;
  unused.reserve(sources.size());
  for (const WeightSource& source : sources) unused.push_back(fitter.take(source));
  const bool none_match = !sources.empty() && layers > 0 && fitter.unfilled.size() == layers;
  std::erase_if(fitter.unfilled,
                [&](const Node* node) { return fitter.values.contains(node->parameters[0]); });  // shared weights
  const bool is_short = !sources.empty() && !fitter.unfilled.empty();
  bool is_told = false;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (unused[i].empty()) continue;
    Finding finding = unused_weights(sources[i], unused[i], fitter.unfilled);
    if (none_match || (needs_all && is_short && !finding.related.empty())) finding.severity = Severity::Error;
    if (none_match && finding.related.empty()) finding.fix = "name the weights of this net";
    is_told = is_told || finding.severity.has_value();
    findings.add(finding);
  }
  if (is_short && !is_told) {
    std::vector<std::string> names;
    names.reserve(fitter.unfilled.size());
    for (const Node* node : fitter.unfilled) names.push_back(node->name);
    const bool is_error = needs_all || none_match;
    findings.add(
        {.code = is_error ? Code::WeightsMismatch : Code::WeightsAdapted,
         .where = sources.back().origin,
         .message = fmt::format("there are no weights for {}{}", quoted_list(names),
                                is_error ? "" : ", which will start from the fillers"),
         .fix = is_error ? "give the layers the names that they were trained under" : "none needed, if they are new"});
  }
  nn::NamedTensors weights = constants_of(project);
  for (const auto& [name, value] : fitter.values) weights.push_back({name, value});
  return weights;
}

void check_starting_weights(const Project& project, const nn::NamedTensors& given, Findings& findings) {
  const auto is_weight = [](const NetParameter& parameter) { return parameter.blob.role == "weight"; };
  if (std::ranges::count_if(project.parameters.all, is_weight) == 1) return;  // a linear model learns from zero
  for (const NetParameter& parameter : project.parameters.all) {
    if (nn::find_tensor(given, parameter.name).defined() || !is_weight(parameter) || !parameter.blob.filler.is_zero)
      continue;
    findings.add_grouped("weights", {.code = Code::StartsAtZero,
                                     .where = in_layer(parameter.blob.filler.origin, parameter.layer),
                                     .message = fmt::format("the weights of {} start at all zeros", parameter.layer),
                                     .cause = "a weight_filler that is missing, or has no type, is the constant 0",
                                     .fix = "add weight_filler { type: \"msra\" }, or give it weights with --weights"});
  }
}

std::optional<Trained> import_weights(const Request& request) {
  const FileOption& option = opt::kWeights;
  const Config& config = request.config;
  const bool names_net = config.is_explicit(opt::kModel) || config.is_explicit(opt::kSolver);
  if (!names_net && !is_caffes_own(config.value(option))) {
    Trained trained = read_candor_weights(config, option);
    trained.weights = all_of_its_weights(trained, config.origin(option));
    return trained;
  }
  const std::vector<WeightSource> sources = read_weight_sources(config, option);
  Findings about_data;  // it is needed only for its shapes and its mean
  const std::optional<Project> project = read_project(config, Purpose::Applying, {}, request.findings, about_data);
  if (!project || request.findings.has_errors()) return std::nullopt;
  const Fields first(*project->setups[project->applied].net->definition.layers.at(0));
  const bool lacks_mean = first.has("transform_param") && first.message("transform_param").has("mean_file") &&
                          constants_of(*project).empty() && !config.has(opt::kMeanFile) && !config.has(opt::kMeanValue);
  if (!project->is_complete() || lacks_mean) {
    for (const Finding& finding : about_data.all()) request.findings.add(finding);
    if (!request.findings.has_errors())
      request.findings.add({.code = Code::NoSamples,
                            .where = first.origin(),
                            .message = "no sample can be read, so the net's shapes are unknown",
                            .fix = "`candor check` names the cause; --input-shape gives the shapes"});
    return std::nullopt;
  }
  Trained trained{spec_of(*project), fit_weights(sources, *project, true, request.findings)};
  return request.findings.has_errors() ? std::nullopt : std::optional(std::move(trained));
}

}  // namespace candor::caffe
