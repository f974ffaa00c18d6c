#include "ops/fast/phases.h"

#include <ATen/Parallel.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>

namespace candor::ops::fast {

Tensor Phases::gather_map(const Tensor& map, const Extent& blocks) const {
  const Tensor exact = map.to(at::kFloat);
  const int64_t height = map.size(-2);
  const int64_t channels = map.size(1);
  const int64_t run = stride * channels;  // a block's row
  const Span inside =
      Span{left_padding * channels, (left_padding + map.size(-1)) * channels}.within({0, blocks.width * run});
  Tensor gathered = at::empty({map.size(0) * blocks.frames * blocks.height, blocks.width, blocks.channels}, at::kFloat);
  at::parallel_for(0, gathered.size(0), 16, [&](int64_t first, int64_t end) {
    std::vector<float> padded(blocks.width * run);
    for (int64_t line = first; line < end; ++line) {
      for (int64_t phase = 0; phase < stride; ++phase) {
        const int64_t y = (line % blocks.height * stride) + phase - top_padding;
        if (y < 0 || y >= height) {
          std::ranges::fill(padded, 0);
        } else {
          std::copy_n(exact.const_data_ptr<float>() + (((line / blocks.height * height) + y) * map.size(-1) * channels),
                      inside.size(), padded.begin() + inside.begin);
        }
        float* const out = gathered.data_ptr<float>() + (line * blocks.width * blocks.channels) + (phase * run);
        for (int64_t i = 0; i < run; ++i) {
          for (int64_t x = 0; x < blocks.width; ++x) out[(x * blocks.channels) + i] = padded[(x * run) + i];
        }
      }
    }
  });
  return gathered;
}

Tensor Phases::gather_weight(const Tensor& weight) const {
  const int64_t lack = rounded_up(side, stride) - side;
  return at::constant_pad_nd(weight, {0, 0, 0, lack, 0, lack})
      .unflatten(3, {-1, stride})
      .unflatten(2, {-1, stride})
      .transpose(3, 4)
      .flatten(4)
      .contiguous();
}

Tensor Phases::scatter_weight(const Tensor& gathered) const {
  const Tensor padded = gathered.unflatten(4, {stride, stride, -1}).transpose(3, 4).flatten(4, 5).flatten(2, 3);
  return padded.narrow(2, 0, side).narrow(3, 0, side).contiguous();
}

}  // namespace candor::ops::fast
