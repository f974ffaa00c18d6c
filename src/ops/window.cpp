#include "ops/window.h"

#include <ATen/ops/constant_pad_nd.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

#include "diag/finding.h"
#include "diag/phrases.h"

namespace candor::ops {

Shape Window::packed() const {
  Shape settings = size;
  settings.insert(settings.end(), stride.begin(), stride.end());
  settings.insert(settings.end(), padding.begin(), padding.end());
  return settings;
}

Window Window::unpack(const Shape& settings, size_t axes) {
  const at::IntArrayRef all(settings);
  return {all.slice(0, axes).vec(), all.slice(axes, axes).vec(), all.slice(2 * axes, axes).vec()};
}

Shape Window::positions(at::IntArrayRef input) const {
  Shape counts;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    counts.push_back(((input[axis + 2] + (2 * padding[axis]) - span(axis)) / stride[axis]) + 1);
  }
  return counts;
}

void Window::require_fit(at::IntArrayRef input, const std::string& layer) const {
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (input[axis + 2] + (2 * padding[axis]) >= span(axis)) continue;
    throw Fault({.code = Code::InputTooSmall,
                 .where = {.layer = layer},
                 .message = fmt::format("a window of {} does not fit a map of {}", shape_text(size),
                                        shape_text(input.slice(2))),
                 .cause = "the layers before it have shrunk the input that far",
                 .fix = "use a larger input"});
  }
}

Tensor pad_ends(const Tensor& input, const Shape& before, const Shape& after, double value) {
  Shape amounts;
  for (size_t axis = before.size(); axis-- > 0;) amounts.insert(amounts.end(), {before[axis], after[axis]});
  return at::constant_pad_nd(input, amounts, value);
}

Tensor Window::pad(const Tensor& input, double value) const { return pad_ends(input, padding, padding, value); }

void Window::for_each_tap(const Tensor& padded, const std::function<void(int64_t, Tensor)>& visit) const {
  const int64_t taps = c10::multiply_integers(size);
  const Shape gaps = dilations();
  for (int64_t tap = 0; tap < taps; ++tap) {
    Tensor view = padded;
    int64_t rest = tap;
    for (auto axis = static_cast<int64_t>(size.size()) - 1; axis >= 0; --axis) {
      const int64_t offset = rest % size[axis] * gaps[axis];
      rest /= size[axis];
      view = view.slice(axis + 2, offset, padded.size(axis + 2) - span(axis) + offset + 1, stride[axis]);
    }
    visit(tap, view);
  }
}

}  // namespace candor::ops
