#include "ops/product.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <hwy/aligned_allocator.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

#include "ops/channel_loops.h"
#include "ops/fast/work.h"
#include "ops/product_tile.h"

namespace candor::ops {
namespace {

// A block of the right matrix is packed to fit the L2 cache, and multiplied there by all the rows of the left one. The
// block is longer in its contiguous direction.
constexpr int64_t kBlockWords = 96 * int64_t{1024};
constexpr int64_t kLongDepth = 1024;
constexpr int64_t kShortDepth = 192;
constexpr int64_t kMostBlockColumns = 512;
// The least work that is worth another thread.
constexpr int64_t kLeastSharedWords = 1 << 13;
constexpr int64_t kLeastPartColumns = 128;

using fast::parts_in;

// Views each row of `matrix` as a line.
Lines lines_of(const Tensor& matrix) {
  TORCH_CHECK(matrix.is_cpu() && (matrix.stride(0) == 1 || matrix.stride(1) == 1));
  return {matrix.const_data_ptr<float>(), matrix.size(0), matrix.size(1), matrix.stride(0), matrix.stride(1)};
}

uint32_t* words_of(const Tensor& panels) { return static_cast<uint32_t*>(panels.data_ptr()); }

// Packs `lines` into a tensor of [panels, words, width].
Tensor packed(const Lines& lines, int64_t width, bool in_bf16) {
  const Tensor panels = at::empty({parts_in(lines.count, width), packed_words(lines.depth, in_bf16), width}, at::kInt);
  const int64_t panel_words = panels.size(1) * width;
  const int64_t group = std::max<int64_t>(kMostBlockColumns / width, 1);
  uint32_t* const words = words_of(panels);
  at::parallel_for(0, panels.size(0), kLeastSharedWords / (panel_words + 1), [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; panel += group) {
      pack_panels(lines.part(panel * width, std::min(group, end - panel) * width, 0, lines.depth), width, in_bf16,
                  words + (panel * panel_words));
    }
  });
  return panels;
}

// Gives each thread whole tiles of `sums`. It splits by columns, and by rows too if there are too few columns.
template <class Work>
void parallel_for_tiles(const Tensor& sums, int64_t depth, const Work& work) {
  const TileSize tile = tile_size();
  const int64_t threads = fast::workers_for(sums.numel() * depth / fast::kLeastSharedProducts);
  // More parts than threads let a fast core help a slow one.
  const int64_t most_parts =
      threads * (threads > 1 ? std::clamp<int64_t>(sums.size(1) / threads / kLeastPartColumns, 1, 8) : 1);
  const int64_t across = std::clamp<int64_t>(parts_in(sums.size(1), tile.columns), 1, most_parts);
  const int64_t down = std::max<int64_t>(threads / across, 1);
  const auto share = [](int64_t total, int64_t size, int64_t part, int64_t parts) {
    const int64_t tiles = parts_in(total, size);
    return fast::Span{tiles * part / parts * size, std::min(total, tiles * (part + 1) / parts * size)};
  };
  fast::take_work(threads, across * down, [&](int64_t, int64_t part) {
    work(share(sums.size(0), tile.rows, part / across, down), share(sums.size(1), tile.columns, part % across, across));
  });
}

// `corner` is the tile at row 0 and the first of `columns`. The last two arguments are each matrix's words per line.
void multiply_block(const Tile& corner, fast::Span rows, fast::Span columns, int64_t left_words, int64_t right_words) {
  const TileSize whole = tile_size();
  Tile tile = corner;
  for (int64_t row = rows.begin; row < rows.end; row += whole.rows) {
    tile.left = corner.left + (row * left_words);
    for (int64_t column = columns.begin; column < columns.end; column += whole.columns) {
      tile.right = corner.right + ((column - columns.begin) * right_words);
      tile.sums = corner.sums + (row * corner.row_stride) + column;
      tile.size = {std::min(whole.rows, rows.end - row), std::min(whole.columns, columns.end - column)};
      multiply_tile(tile);
    }
  }
}

struct Affine : torch::autograd::Function<Affine> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& rows, const Tensor& weight,
                        const Tensor& bias, bool in_bf16) {
    context->save_for_backward({rows, weight});
    context->saved_data["in_bf16"] = in_bf16;
    return product(rows, weight.t(), in_bf16).add_(bias);
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const bool in_bf16 = context->saved_data["in_bf16"].toBool();
    const Tensor gradient = gradients[0].contiguous();
    return {context->needs_input_grad(0) ? product(gradient, saved[1], in_bf16) : Tensor(),
            context->needs_input_grad(1) ? product(gradient.t(), saved[0], in_bf16) : Tensor(),
            gradient.numel() > 0 ? gradient_sums({.gradient = gradient}).totals() : gradient.sum(0), Tensor()};
  }
};

}  // namespace

Tensor product(const Tensor& left, const Tensor& right, bool in_bf16) {
  Tensor sums = at::empty({left.size(0), right.size(1)}, at::kFloat);
  if (sums.numel() == 0 || left.size(1) == 0) return sums.zero_();
  const TileSize tile = tile_size();
  const Tensor left_panels = packed(lines_of(left), tile.rows, in_bf16);
  const Lines lines = lines_of(right.t());
  const int64_t most_depth = lines.depth_stride == 1 ? kLongDepth : kShortDepth * (in_bf16 ? 2 : 1);
  const int64_t block_depth = packed_words(parts_in(lines.depth, parts_in(lines.depth, most_depth)), false);
  const int64_t block_columns =
      std::min(kMostBlockColumns, kBlockWords / packed_words(block_depth, in_bf16)) / tile.columns * tile.columns;

  parallel_for_tiles(sums, lines.depth, [&](fast::Span rows, fast::Span columns) {
    thread_local const auto block = hwy::AllocateAligned<uint32_t>(kBlockWords);
    for (int64_t column = columns.begin; column < columns.end; column += block_columns) {
      const int64_t end = std::min(column + block_columns, columns.end);
      for (int64_t depth = 0; depth < lines.depth; depth += block_depth) {
        const Lines part = lines.part(column, end - column, depth, block_depth);
        pack_panels(part, tile.columns, in_bf16, block.get());
        const Tile corner{.left = words_of(left_panels) + (packed_words(depth, in_bf16) * tile.rows),
                          .right = block.get(),
                          .words = packed_words(part.depth, in_bf16),
                          .sums = sums.data_ptr<float>(),
                          .row_stride = lines.count,
                          .adds = depth > 0,
                          .in_bf16 = in_bf16};
        multiply_block(corner, rows, {column, end}, left_panels.size(1), corner.words);
      }
    }
  });
  return sums;
}

PackedFactor::PackedFactor(const Tensor& right, bool in_bf16)
    : panels_(packed(lines_of(right.t()), tile_size().columns, in_bf16)), in_bf16_(in_bf16) {}

void PackedFactor::multiply(const Tensor& left, const Tensor& sums, bool adds) const {
  const TileSize tile = tile_size();
  const Tensor left_panels = packed(lines_of(left), tile.rows, in_bf16_);
  const int64_t words = panels_.size(1);
  parallel_for_tiles(sums, left.size(1), [&](fast::Span rows, fast::Span columns) {
    for (int64_t column = columns.begin; column < columns.end; column += tile.columns) {
      for (int64_t word = 0; word < words; word += kLongDepth) {
        const Tile corner{.left = words_of(left_panels) + (word * tile.rows),
                          .right = words_of(panels_) + (column * words) + (word * tile.columns),
                          .words = std::min(kLongDepth, words - word),
                          .sums = sums.data_ptr<float>(),
                          .row_stride = sums.size(1),
                          .adds = adds || word > 0,
                          .in_bf16 = in_bf16_};
        multiply_block(corner, rows, {column, std::min(column + tile.columns, columns.end)}, words, words);
      }
    }
  });
}

Tensor affine(const Tensor& rows, const Tensor& weight, const Tensor& bias, bool in_bf16) {
  return Affine::apply(rows.contiguous(), weight, bias, in_bf16);
}

}  // namespace candor::ops
