#pragma once

#include <array>
#include <span>

#include "ops/fast/work.h"
#include "ops/window.h"

// The addressing of a direct convolution. Each result is a sum over taps, and each tap reads a pixel of the source at a
// fixed offset from the result's first. The source is padded, so that no tap needs a test of its bounds.
namespace candor::ops::fast {

constexpr size_t kAxes = 3;  // a feature map with fewer has leading axes of length 1

struct SweepAxis {
  int64_t positions = 1;
  int64_t first = 0;  // the source's coordinate under the first tap at the first position
  int64_t stride = 1;
  int64_t taps = 1;
  int64_t gap = 1;        // between taps, in the source
  int64_t size = 1;       // of the whole kernel
  int64_t first_tap = 0;  // in the kernel
  int64_t tap_step = 1;
  int64_t target_first = 0;
  int64_t target_stride = 1;
};

using Sweep = std::array<SweepAxis, kAxes>;

// The sweep from an input of the shape `input` to the output. Taps that see only padding are left out.
Sweep forward_sweep(const Window& window, at::IntArrayRef input);
// The sweeps from the output gradient to the input gradient. Each phase of the stride meets other taps, so has its own.
std::vector<Sweep> backward_sweeps(const Window& window, at::IntArrayRef input);

// A channels-last map, padded with zeros as far as the sweeps reach, and `spare` pixels further along each row.
struct Source {
  Source(const Tensor& map, std::span<const Sweep> sweeps, int64_t spare);

  Tensor padded;
  int64_t channels;
  std::array<int64_t, kAxes + 1> strides{};  // of the batch and the axes, in bytes
  int64_t origin = 0;                        // the offset of the map's first pixel
};

// Some adjacent taps along the last axis.
struct Run {
  int64_t offset = 0;  // in bytes, from a row's place in the source
  int64_t tap = 0;     // the first one's index in the kernel
  int64_t taps = 1;
};

// A row is one position of a sweep in one sample.
class Rows {
 public:
  Rows(const Sweep& sweep, const Source& source, const Tensor& target);

  [[nodiscard]] int64_t count() const { return count_; }
  // With `merges`, a run has all the taps along the last axis, if they are adjacent in the source and in the kernel.
  [[nodiscard]] std::vector<Run> runs(bool merges) const;
  // Writes each row's offset in bytes, from the start of the padded source and from that of the target.
  void locate(Span rows, int64_t* in_source, int64_t* in_target) const;

 private:
  const Sweep& sweep_;
  const Source& source_;
  std::array<int64_t, kAxes + 1> target_strides_;
  int64_t count_;
};

}  // namespace candor::ops::fast
