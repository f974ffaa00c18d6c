#pragma once

#include <ATen/TensorOperators.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "formats/array.h"
#include "nn/step_context.h"
#include "recipes/caffe/layers/filler.h"

// A layer is made from its fields and its bottoms' shapes, by arithmetic. Nothing is allocated until it runs.
namespace candor::caffe {

struct Pass {
  const nn::StepContext& context;
  const std::string& name;
  const Tensors& in;
  const Tensors& blobs;
  Tensor& state;                // what the layer kept from the batch before; undefined at first
  bool rectifies = false;       // the ReLU after it is left to it
  bool trusts_labels = false;   // they were checked with the data
  bool cuts_fractions = false;  // its labels are random numbers

  [[nodiscard]] ops::Site site() const { return context.at(name); }
  [[nodiscard]] Rng rng() const { return context.rng.fork(name); }
  [[nodiscard]] Rng rng_for(const Tensor& rows) const { return context.rng_for(name, rows); }
};

struct BlobSpec {
  std::string role;  // "weight"
  Shape shape;
  Filler filler;
  bool is_statistic = false;
};

// A bottom that holds answers, or indices.
struct Target {
  enum class Kind : std::uint8_t { Classes, Probabilities, Values };
  // How a guess that ignores the input would be scored.
  enum class Score : std::uint8_t { None, CrossEntropy, Accuracy, SquaredError };

  size_t bottom = 1;
  Kind kind = Kind::Classes;
  int64_t classes = 0;
  std::optional<int64_t> ignored;
  Score score = Score::None;
  int64_t best_guesses = 1;  // top_k
};

struct Layer {
  std::vector<Shape> tops;
  std::function<Tensors(const Pass&)> forward;
  std::vector<BlobSpec> blobs;
  std::optional<Target> target;
  // If each top is a run of each sample's elements in the first bottom, where that starts.
  std::vector<int64_t> offsets;
  bool can_rectify = false;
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

  // These throw Fault.
  // A field that names an axis of the first bottom, perhaps from the end.
  [[nodiscard]] int64_t axis(const Fields& param, std::string_view name, int64_t fallback) const;
  void require_axes(size_t bottom, size_t least) const;
  void require_shape(size_t bottom, const Shape& shape, std::string_view why) const;
  [[noreturn]] void refuse_shape(size_t bottom, std::string_view problem, std::string fix) const;

  // "'conv3' is 30x1x21x21".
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

// The lengths from axis `first` up to `end`.
Shape part_of(const Shape& shape, int64_t first, std::optional<int64_t> end = {});
Shape joined(Shape first, const Shape& second);
// A layer whose one top has the shape of its first bottom.
Layer pointwise(const LayerSpec& spec, std::function<Tensor(const Tensor&)> function);

// As int64, with -1 where `target` ignores them. Throws RowFault: label-out-of-range.
Tensor labels_in(const Pass& pass, const Target& target);

}  // namespace candor::caffe
