#include "recipes/caffe/layers/layer.h"

#include <cmath>

#include "engine/model.h"

namespace candor::caffe {

Shape part_of(const Shape& shape, int64_t first, std::optional<int64_t> end) {
  return {shape.begin() + std::min(first, std::ssize(shape)), shape.begin() + end.value_or(std::ssize(shape))};
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string LayerSpec::describe(size_t bottom) const {
  return fmt::format("'{}' is {}", bottom_names[bottom].value, shape_text(bottoms[bottom]));
}

void LayerSpec::refuse_shape(size_t bottom, std::string_view problem, std::string fix) const {
  throw Fault({.code = Code::ShapeMismatch,
               .where = bottom_names[bottom].origin,
               .message = fmt::format("{}, {}", describe(bottom), problem),
               .fix = std::move(fix)});
}

int64_t LayerSpec::axis(const Fields& param, std::string_view name, int64_t fallback) const {
  const int64_t value = param.integer(name, fallback);
  const int64_t axes = std::ssize(bottoms[0]);
  if (value < -axes || value >= axes)
    param.refuse(name, fmt::format("{} is {}, and {}", name, value, describe(0)), "name an axis that it has");
  return value < 0 ? value + axes : value;
}

void LayerSpec::require_axes(size_t bottom, size_t least) const {
  if (bottoms[bottom].size() < least)
    refuse_shape(bottom, fmt::format("and {} needs at least {} axes", type, least), "reshape it");
}

void LayerSpec::require_shape(size_t bottom, const Shape& shape, std::string_view why) const {
  if (bottoms[bottom] != shape)
    refuse_shape(bottom, fmt::format("and must be {}, since {}", shape_text(shape), why), "make them agree");
}

Layer pointwise(const LayerSpec& spec, std::function<Tensor(const Tensor&)> function) {
  return {{spec.bottoms[0]},
          [function = std::move(function)](const Pass& pass) { return Tensors{function(pass.in[0])}; }};
}

std::vector<BlobSpec> weight_and_bias(const Fields& param, const Shape& weight, int64_t outputs) {
  std::vector<BlobSpec> blobs = {{"weight", weight, filler_from(param.message("weight_filler"))}};
  if (param.is_on("bias_term", true)) blobs.push_back({"bias", {outputs}, filler_from(param.message("bias_filler"))});
  return blobs;
}

double log_of_base(const Fields& param) {
  const double base = param.number("base", -1);
  if (base != -1 && base <= 0) param.refuse("base", fmt::format("base is {}", base), "make it positive, or -1 for e");
  return base == -1 ? 1 : std::log(base);
}

Tensor labels_in(const Pass& pass, const Target& target) {
  const Tensor values = pass.in[target.bottom].detach();
  const Tensor labels = values.to(at::kLong);
  const Tensor is_ignored = target.ignored ? values.eq(*target.ignored) : Tensor();
  if (!pass.trusts_labels) {
    Tensor is_odd = labels.lt(0).logical_or(labels.ge(target.classes));
    if (!pass.cuts_fractions) is_odd.logical_or_(values.ne(labels));
    if (target.ignored) is_odd.logical_and_(is_ignored.logical_not());
    if (const Tensor places = is_odd.flatten().nonzero(); places.numel() > 0) {
      const auto first = places[0].item<int64_t>();
      throw RowFault({.code = Code::LabelOutOfRange,
                      .where = {.layer = pass.name},
                      .message = fmt::format("{} gets {:g}, and takes whole numbers from 0 to {}", pass.name,
                                             values.flatten()[first].item<double>(), target.classes - 1),
                      .fix = "mend the label, or the layers that it comes through"},
                     values.dim() == 0 ? 0 : first / (values.numel() / values.size(0)));
    }
  }
  return target.ignored ? labels.masked_fill(is_ignored, -1) : labels;
}

}  // namespace candor::caffe
