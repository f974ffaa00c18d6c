#include "ops/fast/sweep.h"

#include <ATen/ops/empty.h>

#include <cstring>
#include <numeric>

namespace candor::ops::fast {
namespace {

using Lengths = std::array<int64_t, kAxes>;

Lengths lengths_of(at::IntArrayRef map) {
  Lengths lengths = {1, 1, 1};
  std::ranges::copy(map.slice(2), lengths.end() - (map.size() - 2));
  return lengths;
}

std::array<int64_t, kAxes + 1> strides_of(const Lengths& lengths, int64_t pixel_bytes) {
  const int64_t row = lengths[2] * pixel_bytes;
  return {lengths[0] * lengths[1] * row, lengths[1] * row, row, pixel_bytes};
}

// Drops the taps at both ends that never fall on a source of this length.
SweepAxis without_dead_taps(SweepAxis axis, int64_t length) {
  while (axis.taps > 0 && axis.first + ((axis.positions - 1) * axis.stride) < 0) {
    axis.first += axis.gap;
    axis.first_tap += axis.tap_step;
    --axis.taps;
  }
  while (axis.taps > 0 && axis.first + ((axis.taps - 1) * axis.gap) >= length) --axis.taps;
  if (axis.taps == 0) axis.first = 0;
  return axis;
}

// Tap k links the input at i to the output at (i + padding - k * dilation) / stride, if that is a whole number.
SweepAxis phase_axis(const Window& window, size_t axis, int64_t phase, int64_t length) {
  const int64_t stride = window.stride[axis];
  const int64_t dilation = window.dilations()[axis];
  const int64_t common = std::gcd(stride, dilation);
  const auto reach = [&](int64_t tap) { return phase + window.padding[axis] - (tap * dilation); };
  int64_t last = window.size[axis] - 1;
  while (last >= 0 && reach(last) % stride != 0) --last;
  return {.positions = parts_in(length - phase, stride),
          .first = reach(last) / stride,
          .taps = last < 0 ? 0 : (last / (stride / common)) + 1,
          .gap = dilation / common,
          .size = window.size[axis],
          .first_tap = last,
          .tap_step = -stride / common,
          .target_first = phase,
          .target_stride = stride};
}

}  // namespace

Sweep forward_sweep(const Window& window, at::IntArrayRef input) {
  const Shape positions = window.positions(input);
  Sweep sweep;
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    const int64_t size = window.size[axis];
    sweep[kAxes - positions.size() + axis] = without_dead_taps(
        {positions[axis], -window.padding[axis], window.stride[axis], size, window.dilations()[axis], size},
        input[axis + 2]);
  }
  return sweep;
}

std::vector<Sweep> backward_sweeps(const Window& window, at::IntArrayRef input) {
  const Shape positions = window.positions(input);
  std::vector<Sweep> sweeps(1);
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    for (Sweep sweep : std::exchange(sweeps, {})) {
      for (int64_t phase = 0; phase < std::min(window.stride[axis], input[axis + 2]); ++phase) {
        sweep[kAxes - positions.size() + axis] =
            without_dead_taps(phase_axis(window, axis, phase, input[axis + 2]), positions[axis]);
        sweeps.push_back(sweep);
      }
    }
  }
  return sweeps;
}

Source::Source(const Tensor& map, std::span<const Sweep> sweeps, int64_t spare) : padded(map), channels(map.size(1)) {
  const Lengths lengths = lengths_of(map.sizes());
  Lengths before{};
  Lengths whole = lengths;
  for (size_t i = 0; i < kAxes; ++i) {
    for (const Sweep& sweep : sweeps) {
      const SweepAxis& axis = sweep[i];
      if (axis.taps == 0) continue;
      before[i] = std::max(before[i], -axis.first);
      whole[i] =
          std::max(whole[i], axis.first + ((axis.positions - 1) * axis.stride) + ((axis.taps - 1) * axis.gap) + 1);
    }
    whole[i] += before[i] + (i + 1 == kAxes ? spare : 0);
  }
  strides = strides_of(whole, channels * map.element_size());
  for (size_t i = 0; i < kAxes; ++i) origin += before[i] * strides[i + 1];
  if (whole == lengths) return;

  padded = at::empty({map.size(0), whole[0], whole[1], whole[2], channels}, map.options());
  const int64_t lines = map.size(0) * whole[0] * whole[1];
  const Span filled{before[2] * strides[3], (before[2] + lengths[2]) * strides[3]};
  const auto* const from = static_cast<const std::byte*>(map.const_data_ptr());
  auto* const to = static_cast<std::byte*>(padded.data_ptr());
  share_work(workers_for(padded.numel() / kLeastSharedValues), lines, 1, [&](int64_t, Span own) {
    for (int64_t line = own.begin; line < own.end; ++line) {
      const int64_t y = (line % whole[1]) - before[1];
      const int64_t frame = (line / whole[1] % whole[0]) - before[0];
      std::byte* const place = to + (line * strides[2]);
      if (y < 0 || y >= lengths[1] || frame < 0 || frame >= lengths[0]) {
        std::memset(place, 0, strides[2]);
        continue;
      }
      const int64_t original = ((((line / (whole[0] * whole[1])) * lengths[0]) + frame) * lengths[1]) + y;
      std::memset(place, 0, filled.begin);
      std::memcpy(place + filled.begin, from + (original * filled.size()), filled.size());
      std::memset(place + filled.end, 0, strides[2] - filled.end);
    }
  });
}

Rows::Rows(const Sweep& sweep, const Source& source, const Tensor& target)
    : sweep_(sweep),
      source_(source),
      target_strides_(strides_of(lengths_of(target.sizes()), target.size(1) * target.element_size())),
      count_(target.size(0) * sweep[0].positions * sweep[1].positions * sweep[2].positions) {}

std::vector<Run> Rows::runs(bool merges) const {
  std::vector<Run> all(1);
  for (size_t i = 0; i < kAxes; ++i) {
    const SweepAxis& axis = sweep_[i];
    const int64_t together = merges && i + 1 == kAxes && axis.gap == 1 && axis.tap_step == 1 ? axis.taps : 1;
    for (const Run& outer : std::exchange(all, {})) {
      for (int64_t tap = 0; tap < axis.taps; tap += together) {
        all.push_back({outer.offset + (tap * axis.gap * source_.strides[i + 1]),
                       (outer.tap * axis.size) + axis.first_tap + (tap * axis.tap_step), together});
      }
    }
  }
  return all;
}

void Rows::locate(Span rows, int64_t* in_source, int64_t* in_target) const {
  const int64_t width = sweep_.back().positions;
  const int64_t source_step = sweep_.back().stride * source_.strides.back();
  const int64_t target_step = sweep_.back().target_stride * target_strides_.back();
  std::array<int64_t, kAxes + 1> at{rows.begin};
  for (size_t i = kAxes; i > 0; --i) {
    at[i] = at[0] % sweep_[i - 1].positions;
    at[0] /= sweep_[i - 1].positions;
  }
  for (int64_t left = rows.size(); left > 0;) {
    int64_t from = source_.origin + (at[0] * source_.strides[0]);
    int64_t to = at[0] * target_strides_[0];
    for (size_t i = 0; i < kAxes; ++i) {
      from += (sweep_[i].first + (at[i + 1] * sweep_[i].stride)) * source_.strides[i + 1];
      to += (sweep_[i].target_first + (at[i + 1] * sweep_[i].target_stride)) * target_strides_[i + 1];
    }
    const int64_t count = std::min(left, width - at.back());
    for (int64_t x = 0; x < count; ++x) {
      *in_source++ = from + (x * source_step);
      *in_target++ = to + (x * target_step);
    }
    left -= count;
    at.back() = 0;
    size_t carried = kAxes - 1;
    while (++at[carried] == (carried > 0 ? sweep_[carried - 1].positions : 0)) at[carried--] = 0;
  }
}

}  // namespace candor::ops::fast
