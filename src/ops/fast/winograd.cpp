#include "ops/fast/winograd.h"

#include "ops/fast/spectra.h"
#include "ops/product_tile.h"

namespace candor::ops::fast {
namespace {

// The number of output channels in one block.
constexpr int64_t kBlockOutputs = 64;
// A weight panel of this depth fits in the L1 cache.
constexpr int64_t kBlockDepths = 256;
constexpr int64_t kRowsAtOnce = 48;
constexpr int64_t kPackedDepths = 16;

// The Winograd transform of a block of the weights, as [point][panel][depth][column].
struct WeightSpectra {
  Span outputs;
  Span depths;
  float* memory = nullptr;

  [[nodiscard]] int64_t point_floats() const { return rounded_up(outputs.size(), panel_width()) * depths.size(); }
  [[nodiscard]] int64_t point_stride() const { return odd_lines(point_floats()); }

  // Fills the panel that starts at output channel `first`.
  void fill_panel(const Problem& problem, const Filter& filter, int64_t first) const {
    const int64_t width = panel_width();
    std::vector<uint32_t> packed(problem.side * problem.side * kPackedDepths * width);
    float* const panel = memory + ((first - outputs.begin) * depths.size());
    const int64_t stride = point_stride();
    for_each_tap(problem, depths, [&](int64_t tap, Span inputs) {
      for (int64_t input = inputs.begin; input < inputs.end; input += kPackedDepths) {
        Lines lines{
            filter.first + (tap * filter.time_stride) + (first * filter.output_stride) + (input * filter.input_stride),
            std::min(width, outputs.end - first), std::min(kPackedDepths, inputs.end - input), filter.output_stride,
            filter.input_stride};
        Square square;
        for (int64_t pixel = 0; pixel < problem.side * problem.side; ++pixel, lines.values += filter.pixel_stride) {
          uint32_t* const words = packed.data() + (pixel * kPackedDepths * width);
          pack_panels(lines, width, false, words);
          square.pixels[pixel] = words;
        }
        const int64_t depth = (tap * problem.input.channels) + input - depths.begin;
        evaluate(problem.side, square, lines.depth * width, {panel + (depth * width), stride});
      }
    });
  }
};

// One thread's accumulators for a range of tiles and a block of output channels, as [tile][frame][point][channel].
class TileSums {
 public:
  TileSums(const Problem& problem, const Tensor& output, float* memory)
      : problem_(problem), output_(Squares::of_output(problem, output)), memory_(memory) {}

  static int64_t pitch(const Problem& problem) {
    return rounded_up(std::min(kBlockOutputs, problem.output.channels), panel_width());
  }
  static int64_t tile_floats(const Problem& problem) {
    return odd_lines(problem.output.frames * kPoints * pitch(problem));
  }

  // Accumulates the products for one block of depths. The first block overwrites the sums.
  void add(const InputSpectra& layout, const float* spectra, int64_t tiles, const WeightSpectra& weights) const {
    const int64_t width = panel_width();
    const int64_t pitch = TileSums::pitch(problem_);
    const int64_t panel_floats = width * weights.depths.size();
    const int64_t point_stride = weights.point_stride();
    PanelProduct product{.left_row = layout.tile_stride,
                         .right_step = width,
                         .sums_row = tile_floats(problem_),
                         .rows = tiles,
                         .adds = weights.depths.begin > depths_of(problem_, problem_.live_taps()).begin};
    const int64_t frames = problem_.output.frames;
    const int64_t share = rounded_up(parts_in(panel_floats, frames), kLineFloats);
    for (int64_t point = 0; point < kPoints; ++point) {
      const float* panel = weights.memory + (point * point_stride);
      for (int64_t column = 0; column < weights.outputs.size(); column += width, panel += panel_floats) {
        for (int64_t frame = 0; frame < frames; ++frame) {
          const Span live = depths_of(problem_, problem_.live_taps(frame)).within(weights.depths);
          product.left = spectra + layout.offset(point, frame, live.begin);
          product.right = panel + ((live.begin - weights.depths.begin) * width);
          product.steps = live.size();
          product.sums = memory_ + (((frame * kPoints) + point) * pitch) + column;
          product.ahead = panel + panel_floats + (frame * share);
          product.ahead_floats = share;
          if (product.steps > 0 || !product.adds) multiply_panel(product);
        }
      }
    }
  }

  void finish(const Tiling& tiling, Span tiles, Span outputs) {
    const int64_t pitch = TileSums::pitch(problem_);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      output_.move_to(tiling[tile], outputs);
      float* sums = memory_ + ((tile - tiles.begin) * tile_floats(problem_));
      for (int64_t frame = 0; frame < problem_.output.frames; ++frame, sums += kPoints * pitch) {
        moments(problem_.tile_side(), {sums, pitch}, outputs.size(), output_.write(frame));
        output_.commit(frame);
      }
    }
  }

 private:
  const Problem& problem_;
  Squares output_;
  float* memory_;
};

std::vector<Span> depth_blocks(const Problem& problem) {
  return pieces_of(depths_of(problem, problem.live_taps()), kBlockDepths, kPackedDepths);
}

void convolve_keeping_weights(const Problem& problem, const Tiling& tiling, const Tensor& input, const Filter& filter,
                              const Tensor& output) {
  const int64_t width = panel_width();
  std::vector<WeightSpectra> blocks;
  int64_t floats = 0;
  for (const Span outputs : pieces_of({0, problem.output.channels}, kBlockOutputs, width)) {
    for (const Span depths : depth_blocks(problem))
      floats += kPoints * blocks.emplace_back(outputs, depths).point_stride();
  }
  const Scratch weight_memory(1, floats);
  std::vector<std::pair<const WeightSpectra*, int64_t>> panels;
  for (float* next = weight_memory[0]; WeightSpectra& block : blocks) {
    block.memory = std::exchange(next, next + (kPoints * block.point_stride()));
    for (int64_t first = block.outputs.begin; first < block.outputs.end; first += width)
      panels.emplace_back(&block, first);
  }
  share_work(workers_for(std::ssize(panels)), std::ssize(panels), 1, [&](int64_t, Span own) {
    for (int64_t i = own.begin; i < own.end; ++i) panels[i].first->fill_panel(problem, filter, panels[i].second);
  });

  const int64_t most_tiles = tiles_at_once(problem, kRowsAtOnce);
  const InputSpectra layout(problem, most_tiles, false);
  const int64_t workers = workers_for(tiling.count() / kPanelRows);
  const Scratch spectra(workers, layout.floats());
  const Scratch sum_memory(workers, most_tiles * TileSums::tile_floats(problem));
  share_work(workers, tiling.count(), kPanelRows, [&](int64_t worker, Span own) {
    Squares squares = Squares::of_input(problem, input);
    TileSums sums(problem, output, sum_memory[worker]);
    for (const Span tiles : pieces_of(own, most_tiles, kPanelRows)) {
      layout.fill(tiling, squares, tiles, 0, spectra[worker]);
      for (const WeightSpectra& block : blocks) {
        sums.add(layout, spectra[worker], tiles.size(), block);
        if (block.depths.end == blocks.back().depths.end) sums.finish(tiling, tiles, block.outputs);
      }
    }
  });
}

void convolve_keeping_input(const Problem& problem, const Tiling& tiling, const Tensor& input, const Filter& filter,
                            const Tensor& output) {
  const InputSpectra layout(problem, tiling.count(), false);
  const Scratch spectra(1, layout.floats());
  share_work(workers_for(tiling.count()), tiling.count(), 1, [&](int64_t, Span own) {
    Squares squares = Squares::of_input(problem, input);
    layout.fill(tiling, squares, own, own.begin, spectra[0]);
  });

  const int64_t width = panel_width();
  const int64_t workers = workers_for(parts_in(problem.output.channels, width));
  const Scratch weight_memory(workers, kPoints * odd_lines(kBlockOutputs * kBlockDepths));
  const Scratch sum_memory(workers, tiling.count() * TileSums::tile_floats(problem));
  share_work(workers, problem.output.channels, width, [&](int64_t worker, Span own) {
    TileSums sums(problem, output, sum_memory[worker]);
    for (const Span outputs : pieces_of(own, kBlockOutputs, width)) {
      for (const Span depths : depth_blocks(problem)) {
        const WeightSpectra block{outputs, depths, weight_memory[worker]};
        for (int64_t first = outputs.begin; first < outputs.end; first += width)
          block.fill_panel(problem, filter, first);
        sums.add(layout, spectra[0], tiling.count(), block);
      }
      sums.finish(tiling, {0, tiling.count()}, outputs);
    }
  });
}

}  // namespace

void winograd_convolve(const Problem& problem, const Tensor& input, const Filter& filter, const Tensor& output) {
  const Tiling tiling(problem);
  (keeps_input_whole(problem, tiling) ? convolve_keeping_input : convolve_keeping_weights)(problem, tiling, input,
                                                                                           filter, output);
}

double winograd_gain(const Problem& problem) {
  // The cost of transforming one point of one channel, in multiplications.
  constexpr double kForMaps = 12;
  constexpr double kForWeights = 8;
  const auto& [frames, height, width, outputs] = problem.output;
  double depths = 0;
  for (int64_t frame = 0; frame < frames; ++frame) depths += depths_of(problem, problem.live_taps(frame)).size();
  const double columns = rounded_up(outputs, kLineFloats);
  const double map_channels =
      (problem.input.frames * rounded_up(problem.input.channels, kLineFloats)) + (frames * columns);
  const double cost = (Tiling(problem).count() * ((depths * columns) + (kForMaps * map_channels))) +
                      (kForWeights * depths_of(problem, problem.live_taps()).size() * columns);
  return problem.batch * height * width * problem.side * problem.side * depths * outputs / (kPoints * cost);
}

}  // namespace candor::ops::fast
