#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "weights/torch7_modules.h"

namespace candor::weights::torch7 {
namespace {

constexpr int kLevels = 4;
constexpr double kEpsilon = 1e-5;  // the eps of the recipe's BatchNorm layers

struct Step {
  const Value* module = nullptr;  // null for the net's input
  std::vector<size_t> inputs;     // indices of earlier steps, in the order of the module's inputs
};

// The computation graph of a net with one input and one output.
// Sequential and gModule containers are flattened into their layers, and identity layers are left out.
struct Dataflow {
  static constexpr size_t kInput = 0;
  std::vector<Step> steps{Step{}};
  size_t output = kInput;
};

using Sources = std::vector<size_t>;  // more than one means a Lua table of tensors

// Builds the Dataflow of a net. Throws OtherNet if the graph is unsupported, or has many hundreds of modules.
class Tracer {
 public:
  Dataflow trace(const Value& net) {
    flow_.output = only(through(net, {Dataflow::kInput}));
    return std::move(flow_);
  }

 private:
  static size_t only(const Sources& sources) {
    if (sources.size() != 1) throw OtherNet("it passes a table of tensors where one tensor belongs");
    return sources.front();
  }

  // Limits the number of modules visited, which also stops a net that contains itself.
  void count_one() {
    constexpr int kMostVisits = 1000;
    if (++visits_ > kMostVisits) throw OtherNet("it has too many modules");
  }

  Sources through(const Value& module, Sources sources) {
    count_one();
    if (is_a(module, "gModule")) return through_graph(module, only(sources));
    if (is_a(module, "Sequential")) {
      for (const Value* child : children_of(module)) sources = through(*child, std::move(sources));
      return sources;
    }
    if (has_no_effect(module)) return sources;
    flow_.steps.push_back({&module, std::move(sources)});
    return {flow_.steps.size() - 1};
  }

  // A node is identified by its `data`, whose `mapindex` lists its inputs. `forwardnodes` is in topological order.
  Sources through_graph(const Value& graph, size_t source) {
    std::map<const Value*, Sources> results;
    const auto result_of = [&](const Value& data) {
      const auto found = results.find(&data);
      if (found == results.end()) throw OtherNet("its graph uses a node that is never run");
      return found->second;
    };
    const Value& first = graph["innode"]["data"];
    for (const Value* node : graph["forwardnodes"].list()) {
      count_one();
      const Value& data = (*node)["data"];
      if (!data["selectindex"].is_nil()) throw OtherNet("its graph splits a table of tensors");
      Sources sources = &data == &first ? Sources{source} : Sources{};
      for (const Value* input : data["mapindex"].list()) {
        count_one();
        sources.push_back(only(result_of(*input)));
      }
      const Value& module = data["module"];
      results[&data] = module.is_nil() ? sources : through(module, sources);
    }
    return result_of(graph["outnode"]["data"]);
  }

  Dataflow flow_;
  int visits_ = 0;
};

struct Window {
  int size;
  int stride;
  int padding;
};

void require_window(const std::string& name, const Value& module, Window window) {
  const double older_padding = module["padding"].number_or(0);
  for (const std::string axis : {"W", "H"}) {
    if (module["k" + axis].number != window.size || module["d" + axis].number != window.stride ||
        module["pad" + axis].number_or(older_padding) != window.padding || module["adj" + axis].number != 0 ||
        module["groups"].number_or(1) != 1) {
      throw OtherNet(fmt::format("{0} is not a plain {1}x{1} window with stride {2} and padding {3}", name, window.size,
                                 window.stride, window.padding));
    }
  }
}

// Older versions of nn keep a convolution's weight as a matrix, with a row for each output.
bool is_matrix(const Value& weight) { return weight.shape().size() == 2; }

// Walks the graph from the output back to the input, and collects each layer's tensors.
class Walk {
 public:
  Walk(const Value& net, MemoryBudget& budget) : flow_(Tracer().trace(net)), at_(flow_.output), budget_(budget) {}

  std::vector<StoredTensor> tensors() {
    const int64_t width = convolution("head", {1, 1, 0}, kAny, kAny);
    std::array<size_t, kLevels> skips{};
    for (int level = 0; level < kLevels; ++level) {
      const std::string name = fmt::format("up{}", level + 1);
      const int64_t channels = width << level;
      block(name, 2 * channels, channels);
      skips.at(level) = join(name);
      layer("the ReLU after " + name + ".upconv", "ReLU");
      up_convolution(name + ".upconv", 2 * channels, channels);
    }
    block("bottom", width << (kLevels - 1), width << kLevels);
    for (int level = kLevels - 1; level >= 0; --level) {
      const std::string name = fmt::format("down{}", level + 1);
      const std::string pool = "the pooling after " + name;
      require_window(pool, layer(pool, "SpatialMaxPooling"), {2, 2, 0});
      if (at_ != skips.at(level)) throw OtherNet(fmt::format("up{} is not joined with {}", level + 1, name));
      block(name, level == 0 ? kAny : width << (level - 1), width << level);
    }
    if (at_ != Dataflow::kInput) throw OtherNet(fmt::format("it has {} before down1", here()));
    std::ranges::reverse(tensors_);
    return std::move(tensors_);
  }

 private:
  static constexpr int64_t kAny = -1;

  [[nodiscard]] std::string here() const {
    return at_ == Dataflow::kInput ? "its input" : named(*flow_.steps[at_].module);
  }

  [[nodiscard]] bool is_at(std::string_view type) const {
    return at_ != Dataflow::kInput && is_a(*flow_.steps[at_].module, type);
  }

  // Checks and returns the current layer, and moves on to its last input.
  const Value& layer(const std::string& name, std::string_view type, size_t inputs = 1) {
    if (!is_at(type)) throw OtherNet(fmt::format("it has {} in place of {}", here(), name));
    const Step& step = flow_.steps[at_];
    if (step.inputs.size() != inputs) throw OtherNet(fmt::format("{} has {} inputs", name, step.inputs.size()));
    at_ = step.inputs.back();
    return *step.module;
  }

  void block(const std::string& name, int64_t inputs, int64_t outputs) {
    for (const int half : {2, 1}) {
      layer(fmt::format("the ReLU after {}.bn{}", name, half), "ReLU");
      norm(fmt::format("{}.bn{}", name, half), outputs);
      convolution(fmt::format("{}.conv{}", name, half), {3, 1, 1}, half == 1 ? inputs : outputs, outputs);
    }
  }

  // Returns the step that the skip connection comes from, which is the first input of the concatenation.
  size_t join(const std::string& level) {
    const size_t step = at_;
    const std::string name = "the join of " + level;
    const Value& module = layer(name, "JoinTable", 2);
    // Torch7 counts axes from 1, and leaves out the batch axis if nInputDims is 3.
    const double axis = module["dimension"].number;
    if (axis != -3 && axis != (module["nInputDims"].number == 3 ? 1 : 2)) {
      throw OtherNet(name + " is not along the channels");
    }
    return flow_.steps[step].inputs.front();
  }

  // Returns the number of input channels.
  int64_t convolution(const std::string& name, Window window, int64_t inputs, int64_t outputs) {
    const Value& module = layer(name, is_at("SpatialConvolutionMM") ? "SpatialConvolutionMM" : "SpatialConvolution");
    require_window(name, module, window);
    const Value& weight = module["weight"];
    const std::string weight_name = name + ".weight";
    const int64_t area = window.size * window.size;
    const size_t axes = is_matrix(weight) ? 2 : 4;
    if (outputs == kAny) outputs = size_of(weight_name, weight, axes, 0);
    if (inputs == kAny) inputs = size_of(weight_name, weight, axes, 1) / (is_matrix(weight) ? area : 1);
    const std::vector<int64_t> shape{outputs, inputs, window.size, window.size};
    const std::vector<int64_t> saved_shape = is_matrix(weight) ? std::vector{outputs, inputs * area} : shape;
    std::vector<float> values = floats_of(weight_name, weight, saved_shape, budget_);
    take_bias(name, module, outputs);
    tensors_.push_back(float_tensor(weight_name, shape, std::move(values)));
    return inputs;
  }

  void up_convolution(const std::string& name, int64_t inputs, int64_t outputs) {
    const Value& module = layer(name, "SpatialFullConvolution");
    require_window(name, module, {2, 2, 0});
    take_bias(name, module, outputs);
    take(name, module, "weight", {inputs, outputs, 2, 2});
  }

  void norm(const std::string& name, int64_t channels) {
    const Value& module = layer(name, "SpatialBatchNormalization");
    // Before 2016, nn kept 1 / sqrt(variance + eps), and called it running_std.
    const bool is_inverse = module["running_var"].is_nil() && !module["running_std"].is_nil();
    const std::string variance_name = name + ".running_var";
    std::vector<float> variances =
        floats_of(variance_name, module[is_inverse ? "running_std" : "running_var"], {channels}, budget_);
    // Only variance + eps is ever used, so a different eps can be folded into the variance.
    const double extra_epsilon = module["eps"].number_or(kEpsilon) - kEpsilon;
    for (float& value : variances) {
      const double saved = value;
      value = static_cast<float>(is_inverse ? 1 / (saved * saved) - kEpsilon : saved + extra_epsilon);
    }
    tensors_.push_back(float_tensor(variance_name, {channels}, std::move(variances)));
    for (const char* field : {"running_mean", "bias", "weight"}) take(name, module, field, {channels});
  }

  void take_bias(const std::string& name, const Value& module, int64_t outputs) {
    if (module["bias"].is_nil()) {
      tensors_.push_back(float_tensor(name + ".bias", {outputs}, std::vector<float>(outputs)));
    } else {
      take(name, module, "bias", {outputs});
    }
  }

  void take(const std::string& name, const Value& module, const std::string& field, const std::vector<int64_t>& shape) {
    const std::string full_name = name + "." + field;
    tensors_.push_back(float_tensor(full_name, shape, floats_of(full_name, module[field], shape, budget_)));
  }

  Dataflow flow_;
  size_t at_;
  MemoryBudget& budget_;
  std::vector<StoredTensor> tensors_;
};

}  // namespace

bool resembles_unet(const Value& net) {
  return std::ranges::any_of(layers_of(net), [](const Value* layer) { return is_a(*layer, "JoinTable"); }) &&
         std::ranges::any_of(layers_of(net), [](const Value* layer) { return is_a(*layer, "SpatialFullConvolution"); });
}

std::vector<StoredTensor> unet_tensors(const Value& net, MemoryBudget& budget) { return Walk(net, budget).tensors(); }

}  // namespace candor::weights::torch7
