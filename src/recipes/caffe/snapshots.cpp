#include "recipes/caffe/snapshots.h"

#include <ATen/ops/scalar_tensor.h>

#include <fstream>
#include <set>

#include "engine/pretrained/tensor_file.h"
#include "media/hdf5/numbers.h"

namespace candor::caffe {
namespace {

constexpr std::string_view kWeightsGroup = "data/";

std::vector<std::pair<std::string, Shape>> history_entries(const ParameterTable& parameters, bool has_two) {
  std::vector<std::pair<std::string, Shape>> entries;
  for (const std::string prefix : {"momentum/", "square/"}) {
    for (const NetParameter& parameter : parameters.all) {
      if (parameter.is_in_first_net) entries.emplace_back(prefix + parameter.name, parameter.blob.shape);
    }
    if (!has_two) break;
  }
  return entries;
}

}  // namespace

weights::CaffeModel as_caffemodel(std::span<const Net> nets, const nn::NamedTensors& values) {
  weights::CaffeModel model{nets.front().definition.name};
  std::set<std::string> written;
  for (const Net& net : nets) {
    for (const Node& node : net.nodes) {
      const bool is_new = !node.parameters.empty() && written.insert(node.key).second;
      if (!is_new && &net != &nets.front()) continue;
      weights::CaffeLayer& layer = model.layers.emplace_back(node.name, node.type_name);
      for (const size_t bottom : node.bottoms) layer.bottoms.push_back(net.values[bottom].name);
      for (const auto& top : node.fields().texts("top")) layer.tops.push_back(top.value);
      for (size_t i = 0; i < node.parameters.size(); ++i)
        layer.blobs.emplace_back(array_from(nn::find_tensor(values, node.parameters[i]))).shape =
            node.layer->blobs[i].shape;
    }
  }
  return model;
}

bool is_hdf5(const Path& path) {
  std::string head(4, '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return head == "\x89HDF";
}

weights::CaffeModel read_weights(const Path& path) {
  if (!is_hdf5(path)) return weights::read_caffemodel(path);
  const auto file = media::open_numbers(path);
  const std::vector<std::string> names = file->names();
  weights::CaffeModel model;
  for (const std::string& name : names) {
    if (!name.starts_with(kWeightsGroup) || !name.ends_with("/0") || name.size() < kWeightsGroup.size() + 2) continue;
    weights::CaffeLayer& layer =
        model.layers.emplace_back(name.substr(kWeightsGroup.size(), name.size() - kWeightsGroup.size() - 2));
    for (std::string blob = name; std::ranges::count(names, blob) > 0;
         blob = fmt::format("{}{}/{}", kWeightsGroup, layer.name, layer.blobs.size()))
      layer.blobs.push_back(file->read(blob));
  }
  return model;
}

void write_weights(const Path& path, const weights::CaffeModel& model) {
  if (path.extension() != ".h5") {
    weights::write_caffemodel(path, model);
    return;
  }
  media::NumbersToWrite contents;
  for (const weights::CaffeLayer& layer : model.layers) {
    for (size_t i = 0; i < layer.blobs.size(); ++i)
      contents.arrays[fmt::format("{}{}/{}", kWeightsGroup, layer.name, i)] = layer.blobs[i];
  }
  media::write_numbers(path, contents);
}

weights::SolverState read_state(const Path& path) {
  if (!is_hdf5(path)) return weights::read_solverstate(path);
  const auto file = media::open_numbers(path);
  weights::SolverState state{std::max<int64_t>(file->read_integer("iter"), 0), file->read_text("learned_net")};
  const auto count =
      std::ranges::count_if(file->names(), [](const std::string& name) { return name.starts_with("history/"); });
  for (int64_t i = 0; i < count; ++i) state.history.push_back(file->read(fmt::format("history/{}", i)));
  return state;
}

void write_state(const Path& path, const weights::SolverState& state) {
  if (path.extension() != ".h5") {
    weights::write_solverstate(path, state);
    return;
  }
  media::NumbersToWrite contents{.integers = {{"iter", state.iteration}, {"current_step", state.rate_drops}},
                                 .texts = {{"learned_net", state.weights_path}}};
  for (size_t i = 0; i < state.history.size(); ++i) contents.arrays[fmt::format("history/{}", i)] = state.history[i];
  media::write_numbers(path, contents);
}

std::vector<Array> history_from(const nn::NamedTensors& optimizer_state, const ParameterTable& parameters,
                                bool has_two) {
  std::vector<Array> history;
  for (const auto& [name, shape] : history_entries(parameters, has_two)) {
    const Tensor values = nn::find_tensor(optimizer_state, name);
    history.push_back(values.defined() ? array_from(values) : Array{shape, std::vector<float>(count_of(shape))});
  }
  return history;
}

nn::NamedTensors optimizer_state_from(const weights::SolverState& state, const ParameterTable& parameters, bool has_two,
                                      const Origin& origin) {
  const auto entries = history_entries(parameters, has_two);
  const auto fits = [](const Array& blob, const auto& entry) {
    return weights::is_same_blob_shape(blob.shape, entry.second);
  };
  if (!std::ranges::equal(state.history, entries, fits)) {
    throw Fault(
        {.code = Code::WeightsMismatch,
         .where = origin,
         .message = fmt::format("the snapshot's history of {} does not fit the {} that this net and solver keep",
                                counted(std::ssize(state.history), "blob"), entries.size()),
         .fix = "use the net and the type of solver that wrote it, or pass its .caffemodel as --weights"});
  }
  nn::NamedTensors tensors = {{"updates", at::scalar_tensor(state.iteration, at::kLong)}};
  for (size_t i = 0; i < entries.size(); ++i)
    tensors.push_back({entries[i].first, tensor_from(state.history[i]).view(entries[i].second)});
  return tensors;
}

}  // namespace candor::caffe
