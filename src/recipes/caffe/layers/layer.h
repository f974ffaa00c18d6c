#pragma once

#include <ATen/TensorOperators.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "formats/array.h"
#include "nn/step_context.h"
#include "ops/rng.h"
#include "recipes/caffe/definition/fields.h"

// A layer is made from its fields and its bottoms' shapes alone. No tensor is allocated until it runs.
namespace candor::caffe {

// A weight initialiser, which Caffe calls a filler.
struct Filler {
  std::function<Tensor(const Shape& shape, Rng rng)> fill;
  bool is_zero = false;
  Origin origin;
};

// The two that read fields throw Fault: field-invalid.
Filler filler_from(const Fields& fields);
// Reads the `filler` field of `param`. Without one, every value is `fallback`.
Filler filler_or(const Fields& param, double fallback);
Filler constant_filler(double value);

struct Pass {
  const nn::StepContext& context;
  const std::string& name;
  const Tensors& in;
  const Tensors& blobs;
  Tensor& state;                // the recurrent state from the previous batch; undefined at first
  bool rectifies = false;       // the following ReLU is fused into this layer
  bool trusts_labels = false;   // the labels were already checked with the data
  bool cuts_fractions = false;  // the labels are random numbers, so fractions are truncated
  // For BatchNorm: the blobs of a fused Scale layer, and the other term of a fused sum. Both may be empty.
  Tensors scale_blobs;
  Tensor residual;

  [[nodiscard]] ops::Site site() const { return context.at(name); }
  [[nodiscard]] Rng rng() const { return context.rng.fork(name); }
  [[nodiscard]] Rng rng_for(const Tensor& rows) const { return context.rng_for(name, rows); }
};

struct BlobSpec {
  std::string role;  // such as "weight"
  Shape shape;
  Filler filler;
  bool is_statistic = false;
};

// Describes the bottom that holds a layer's labels, regression targets or indices.
struct Target {
  enum class Kind : std::uint8_t { Classes, Probabilities, Values };
  // The metric by which a baseline that ignores the input is scored.
  enum class Score : std::uint8_t { None, CrossEntropy, Accuracy, SquaredError };

  size_t bottom = 1;
  Kind kind = Kind::Classes;
  int64_t classes = 0;
  std::optional<int64_t> ignored;
  Score score = Score::None;
  int64_t best_guesses = 1;  // top_k
};

struct Layer {
  // What the layer can be in a chain that runs as one kernel. A product is a convolution or an inner product.
  enum class Part : std::uint8_t { None, Product, Norm, ChannelScale, Sum, Relu };

  std::vector<Shape> tops;
  std::function<Tensors(const Pass&)> forward;
  std::vector<BlobSpec> blobs;
  std::optional<Target> target;
  // If each top is a contiguous slice of every sample in the first bottom, these are the slices' offsets.
  std::vector<int64_t> offsets;
  Part part = Part::None;
  int64_t state_size = 0;
};

struct LayerSpec {
  Fields fields;
  std::string type;
  std::vector<Sourced<std::string>> bottom_names;
  std::vector<Shape> bottoms;
  size_t top_count = 0;
  bool is_training = true;
  Findings& findings;  // for warnings

  // These throw Fault. axis() reads a field that names an axis of the first bottom. A negative one counts from the end.
  [[nodiscard]] int64_t axis(const Fields& param, std::string_view name, int64_t fallback) const;
  void require_axes(size_t bottom, size_t least) const;
  void require_shape(size_t bottom, const Shape& shape, std::string_view why) const;
  [[noreturn]] void refuse_shape(size_t bottom, std::string_view problem, std::string fix) const;

  // Returns a text such as "'conv3' is 30x1x21x21".
  [[nodiscard]] std::string describe(size_t bottom) const;
};

struct LayerType {
  static constexpr int kAny = 1 << 20;
  enum class Role : std::uint8_t { Plain, Loss, AnyPrecision };
  struct Range {
    int least = 1;
    int most = 1;
  };

  std::string_view name;
  Layer (*make)(const LayerSpec&) = nullptr;  // null for a data layer
  Range bottoms;
  Range tops;
  Role role = Role::Plain;
};

constexpr LayerType::Range kOneOrMore{1, LayerType::kAny};
constexpr auto kAnyPrecision = LayerType::Role::AnyPrecision;
constexpr auto kLoss = LayerType::Role::Loss;

// Returns shape[first:end].
Shape part_of(const Shape& shape, int64_t first, std::optional<int64_t> end = {});
Shape joined(Shape first, const Shape& second);
// Makes an elementwise layer, whose one top has the shape of its first bottom.
Layer pointwise(const LayerSpec& spec, std::function<Tensor(const Tensor&)> function);
// Returns a weight and, unless bias_term is off, a bias.
std::vector<BlobSpec> weight_and_bias(const Fields& param, const Shape& weight, int64_t outputs);
// Returns the natural logarithm of an Exp or a Log layer's base. Throws Fault.
double log_of_base(const Fields& param);

// Returns the labels as int64, with -1 for those that `target` ignores. Throws RowFault: label-out-of-range.
Tensor labels_in(const Pass& pass, const Target& target);

}  // namespace candor::caffe
