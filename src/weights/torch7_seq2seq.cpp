#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "weights/torch7_modules.h"

namespace candor::weights::torch7 {
namespace {

using Floats = std::vector<float>;
using Layers = std::vector<const Value*>;
using GatePlaces = std::array<size_t, 4>;  // the positions of the input, forget, cell and output gates

constexpr GatePlaces kFastLstmGates{0, 2, 1, 3};
constexpr GatePlaces kSeqLstmGates{0, 1, 3, 2};
// The Torch7 head has no output for padding. This logit gives it probability 0, and is finite in every precision.
constexpr float kNever = -1e4F;

bool is_any_of(const Value& module, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return is_a(module, name); });
}

// Returns the layers of a Sequential, without the decorators that only run them over time and mask the padding.
Layers bare_layers(const std::string& side, const Value& sequence) {
  constexpr size_t kMostLayers = 100;
  constexpr int kMostDecorators = 8;
  Layers layers = children_of(sequence);
  if (!is_a(sequence, "Sequential") || layers.size() > kMostLayers) {
    throw OtherNet(fmt::format("its {} is {}", side, named(sequence)));
  }
  for (const Value*& layer : layers) {
    for (int i = 0; i < kMostDecorators && is_any_of(*layer, {"Sequencer", "Recursor", "MaskZero", "TrimZero"}); ++i) {
      if (const Layers inner = children_of(*layer); inner.size() == 1) layer = inner.front();
    }
    if (is_a(*layer, "LSTM") && (*layer)["cell2gate"].number_or(1) == 1) {
      throw OtherNet(
          "its nn.LSTM has peepholes, weights from the cell to the gates, which candor's LSTM does not have; "
          "neuralconvo used that class until June 2016");
    }
  }
  std::erase_if(layers, [](const Value* layer) { return has_no_effect(*layer); });
  return layers;
}

Floats in_gate_order(const Floats& saved, const GatePlaces& places) {
  const size_t gate_size = saved.size() / places.size();
  Floats ordered;
  for (const size_t place : places) {
    ordered.insert(ordered.end(), saved.data() + place * gate_size, saved.data() + (place + 1) * gate_size);
  }
  return ordered;
}

// Returns the transpose of the rows [first, first + rows) of a matrix.
Floats transposed(const Floats& matrix, int64_t columns, int64_t first, int64_t rows) {
  Floats result(rows * columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      result[column * rows + row] = matrix[(first + row) * columns + column];
    }
  }
  return result;
}

// FastLSTM's options, such as batch normalisation, are not saved. They show only in the layers of its time step.
void require_plain_step(const std::string& name, const Value& lstm) {
  std::string gates;
  int projections = 0;
  for (const Value* layer : layers_of(lstm)) {
    if (layer == &lstm["i2g"] || layer == &lstm["o2g"]) {
      ++projections;
    } else if (is_any_of(*layer, {"Sigmoid", "Tanh"})) {
      gates += layer->short_class().front();
    } else if (!is_any_of(*layer, {"Identity", "Reshape", "CAddTable", "CMulTable", "FlattenTable", "NarrowTable",
                                   "SelectTable", "SplitTable"})) {
      throw OtherNet(fmt::format("the step of {} has {}", name, named(*layer)));
    }
  }
  if (projections != 2 || std::ranges::count(gates, 'S') != 3 || std::ranges::count(gates, 'T') != 2) {
    throw OtherNet(fmt::format("the step of {} is not that of an LSTM", name));
  }
}

class Conversion {
 public:
  explicit Conversion(MemoryBudget& budget) : budget_(budget) {}

  std::vector<StoredTensor> tensors(const Value& model) {
    begin("encoder", model);
    const int depth = embedding_and_lstms();
    // The encoder's output is not used. Only its state is passed to the decoder.
    if (is_at("Select")) ++next_;
    end();

    begin("decoder", model);
    if (embedding_and_lstms() != depth) throw OtherNet("its encoder and decoder have different numbers of layers");
    head(layer("Linear"));
    layer("LogSoftMax");
    end();
    return std::move(tensors_);
  }

 private:
  void begin(const std::string& side, const Value& model) {
    side_ = side;
    layers_ = bare_layers(side, model[side]);
    next_ = 0;
  }

  void end() const {
    if (next_ < layers_.size()) throw OtherNet(fmt::format("its {} ends in {}", side_, named(*layers_[next_])));
  }

  [[nodiscard]] bool is_at(std::string_view type) const {
    return next_ < layers_.size() && is_a(*layers_[next_], type);
  }

  const Value& layer(std::string_view type) {
    if (is_at(type)) return *layers_[next_++];
    throw OtherNet(fmt::format("its {} has {} in place of an nn.{}", side_,
                               next_ < layers_.size() ? named(*layers_[next_]) : "nothing", type));
  }

  // Returns the number of LSTMs.
  int embedding_and_lstms() {
    embedding(layer("LookupTableMaskZero"));
    int depth = 0;
    do {
      lstm(depth++, layer(is_at("SeqLSTM") ? "SeqLSTM" : "FastLSTM"));
    } while (is_at("SeqLSTM") || is_at("FastLSTM"));
    return depth;
  }

  void embedding(const Value& module) {
    const std::string name = side_ + ".embedding.weight";
    if (!module["maxNorm"].is_nil()) throw OtherNet(name + " is limited in norm");
    if (tensors_.empty()) {
      ids_ = size_of(name, module["weight"], 2, 0);
      width_ = size_of(name, module["weight"], 2, 1);
    }
    Floats weight = floats_of(name, module["weight"], {ids_, width_}, budget_);
    std::fill_n(weight.begin(), width_, 0.0F);  // the module zeroes the padding row on every forward pass
    tensors_.push_back(float_tensor(name, {ids_, width_}, std::move(weight)));
  }

  void lstm(int index, const Value& module) {
    const auto name = [&](std::string_view part) { return fmt::format("{}.lstm.{}_l{}", side_, part, index); };
    const int64_t gates = 4 * width_;
    const bool is_fast = is_a(module, "FastLSTM");
    const auto add = [&](std::string_view part, std::vector<int64_t> shape, const Floats& saved) {
      tensors_.push_back(
          float_tensor(name(part), std::move(shape), in_gate_order(saved, is_fast ? kFastLstmGates : kSeqLstmGates)));
    };
    if (!is_fast) {
      // SeqLSTM has one matrix W, and computes the gates as [input, hidden] @ W.
      const Floats both = floats_of(name("weight"), module["weight"], {2 * width_, gates}, budget_);
      add("weight_ih", {gates, width_}, transposed(both, gates, 0, width_));
      add("weight_hh", {gates, width_}, transposed(both, gates, width_, width_));
      add("bias_ih", {gates}, floats_of(name("bias_ih"), module["bias"], {gates}, budget_));
      return;
    }
    require_plain_step(side_ + ".lstm", module);
    add("weight_ih", {gates, width_}, floats_of(name("weight_ih"), module["i2g"]["weight"], {gates, width_}, budget_));
    add("weight_hh", {gates, width_}, floats_of(name("weight_hh"), module["o2g"]["weight"], {gates, width_}, budget_));
    if (!module["o2g"]["bias"].is_nil()) throw OtherNet(side_ + ".lstm has a second bias");
    add("bias_ih", {gates}, floats_of(name("bias_ih"), module["i2g"]["bias"], {gates}, budget_));
  }

  void head(const Value& module) {
    Floats weight = floats_of("head.weight", module["weight"], {ids_ - 1, width_}, budget_);
    Floats bias = floats_of("head.bias", module["bias"], {ids_ - 1}, budget_);
    weight.insert(weight.begin(), width_, 0.0F);
    bias.insert(bias.begin(), kNever);
    tensors_.push_back(float_tensor("head.weight", {ids_, width_}, std::move(weight)));
    tensors_.push_back(float_tensor("head.bias", {ids_}, std::move(bias)));
  }

  MemoryBudget& budget_;
  std::string side_;
  Layers layers_;
  size_t next_ = 0;
  int64_t ids_ = 0;
  int64_t width_ = 0;
  std::vector<StoredTensor> tensors_;
};

}  // namespace

// Early versions of neuralconvo named the package "e".
bool resembles_seq2seq(const Value& model) { return model.text == "neuralconvo.Seq2Seq" || model.text == "e.Seq2Seq"; }

std::vector<StoredTensor> seq2seq_tensors(const Value& model, MemoryBudget& budget) {
  return Conversion(budget).tensors(model);
}

}  // namespace candor::weights::torch7
