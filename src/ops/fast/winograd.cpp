#include "ops/fast/winograd.h"

#include "ops/fast/quantise.h"
#include "ops/fast/spectra.h"

namespace candor::ops::fast {
namespace {

// The number of output channels in one block.
constexpr int64_t kBlockOutputs = 64;
// A row is one frame of one tile. The sums of this many stay in the L2 cache beside their operands.
constexpr int64_t kRowsAtOnce = 24;
// Weights that outgrow the L2 cache are used for more rows each time that they are read.
constexpr int64_t kMostCachedWeightFloats = 160'000;

// One thread's accumulators for some tiles and frames and a block of output channels, as [tile][frame][point][channel].
class TileSums {
 public:
  TileSums(const Problem& problem, const Tensor& output, int64_t most_frames, float* memory)
      : problem_(problem),
        output_(Squares::of_output(problem, output)),
        pitch_(pitch(problem)),
        tile_floats_(tile_floats(problem, most_frames)),
        memory_(memory) {}

  static int64_t tile_floats(const Problem& problem, int64_t frames) {
    return odd_lines(frames * kPoints * pitch(problem));
  }

  // Accumulates the products with one panel of the weights, which starts at `column` of the block. The panel of the
  // first terms overwrites the sums.
  void add(const InputSpectra& layout, const float* spectra, int64_t tiles, Span frames, const WeightSpectra& weights,
           int64_t column) const {
    const int64_t share = parts_in(weights.point_stride, frames.size());
    PanelProduct product{
        .word = problem_.word(),
        .rows = tiles,
        .columns = weights.width,
        .left_row = layout.tile_stride * kWordBytes,
        .right_step = weights.width * kWordBytes,
        .sums_row = tile_floats_ * kWordBytes,
        .adds = weights.terms.channels.begin > 0 || weights.terms.taps.begin > problem_.live_taps().begin,
        .row_scale_stride = kScalesOfTile,
        .column_scales = weights.scales(),
        .ahead = {.bytes = share * kWordBytes}};
    const Gains& gains = gains_of(problem_.side);
    const int64_t frame_words = problem_.words_in(problem_.input.channels);
    product.row_scales = spectra + layout.scales_offset();
    for (int64_t point = 0; point < kPoints; ++point, ++product.row_scales, spectra += layout.point_stride) {
      const float* const panel = weights.memory + (point * weights.point_stride);
      product.scale = gains.values[point];
      for (int64_t i = 0; i < frames.size(); ++i) {
        const Span taps = problem_.live_taps(frames.begin + i);
        const Span live = Span{taps.begin * frame_words, taps.end * frame_words}.within(weights.depths);
        product.left = spectra + layout.offset(frames.begin + i, live.begin);
        product.right = panel + ((live.begin - weights.depths.begin) * weights.width);
        product.steps = live.size();
        product.sums = memory_ + (((i * kPoints) + point) * pitch_) + column;
        product.ahead.first = panel + weights.point_stride + (i * share);
        if (product.steps > 0 || !product.adds) multiply_panel(product);
      }
    }
  }

  void finish(const Tiling& tiling, Span tiles, Span frames, Span outputs) {
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      output_.move_to(tiling[tile], outputs);
      float* sums = memory_ + ((tile - tiles.begin) * tile_floats_);
      for (int64_t frame = frames.begin; frame < frames.end; ++frame, sums += kPoints * pitch_) {
        output_.prefetch_next(frame);
        moments(problem_.tile_side(), {sums, pitch_}, outputs.size(), output_.at(frame));
      }
    }
  }

 private:
  static int64_t pitch(const Problem& problem) {
    return rounded_up(std::min(kBlockOutputs, problem.output.channels), kLineFloats);
  }

  const Problem& problem_;
  Squares output_;
  int64_t pitch_;
  int64_t tile_floats_;
  float* memory_;
};

// Returns the panels of one block of output channels, with no memory yet.
std::vector<WeightSpectra> panels_of(const Problem& problem, Span outputs) {
  std::vector<WeightSpectra> panels;
  for (const Terms& terms : blocks_of_terms(problem)) {
    for (const Span some : pieces_of(outputs, processor().panel_width, processor().lanes))
      panels.emplace_back(problem, some, terms);
  }
  return panels;
}

void convolve_keeping_weights(const Problem& problem, const Tiling& tiling, const Tensor& input, const Filter& filter,
                              const Tensor& output) {
  std::vector<std::pair<Span, std::vector<WeightSpectra>>> blocks;
  for (const Span outputs : pieces_of({0, problem.output.channels}, kBlockOutputs, kLineFloats))
    blocks.emplace_back(outputs, panels_of(problem, outputs));
  std::vector<WeightSpectra*> all;
  int64_t floats = 0;
  for (auto& [outputs, panels] : blocks) {
    for (WeightSpectra& panel : panels) floats += all.emplace_back(&panel)->floats();
  }
  const Scratch weight_memory(1, floats);
  for (float* next = weight_memory[0]; WeightSpectra* panel : all)
    panel->memory = std::exchange(next, next + panel->floats());
  const Scratch buffers(workers_for(std::ssize(all)), WeightSpectra::buffer_floats(problem));
  take_work(workers_for(std::ssize(all)), std::ssize(all),
            [&](int64_t worker, int64_t i) { all[i]->fill(problem, filter, buffers[worker]); });

  const int64_t rows = floats > kMostCachedWeightFloats ? 2 * kRowsAtOnce : kRowsAtOnce;
  const int64_t most_tiles = rounded_up(parts_in(rows, problem.output.frames), kPanelRows);
  const int64_t most_frames = std::min((rows / most_tiles) + 1, problem.output.frames);
  const InputSpectra layout(problem, most_tiles);
  const int64_t workers = workers_for(tiling.count() / kPanelRows);
  const Scratch spectra(workers, layout.floats() + layout.buffer_floats());
  const Scratch sum_memory(workers, most_tiles * TileSums::tile_floats(problem, most_frames));
  const std::vector<Span> frame_pieces = pieces_of({0, problem.output.frames}, most_frames, 1);
  const std::vector<Span> pieces = pieces_for(workers, {0, tiling.count()}, most_tiles, kPanelRows);
  take_work(workers, std::ssize(pieces), [&](int64_t worker, int64_t piece) {
    const Span tiles = pieces[piece];
    Squares squares = Squares::of_input(problem, input);
    TileSums sums(problem, output, most_frames, sum_memory[worker]);
    layout.fill(tiling, squares, tiles, 0, spectra[worker] + layout.floats(), spectra[worker]);
    for (const auto& [outputs, panels] : blocks) {
      for (const Span frames : frame_pieces) {
        for (const WeightSpectra& panel : panels)
          sums.add(layout, spectra[worker], tiles.size(), frames, panel, panel.outputs.begin - outputs.begin);
        sums.finish(tiling, tiles, frames, outputs);
      }
    }
  });
}

void convolve_keeping_input(const Problem& problem, const Tiling& tiling, const Tensor& input, const Filter& filter,
                            const Tensor& output) {
  const InputSpectra layout(problem, tiling.count());
  const Scratch spectra(1, layout.floats());
  const Scratch buffers(workers_for(std::max(tiling.count(), problem.output.channels)),
                        std::max(layout.buffer_floats(), WeightSpectra::buffer_floats(problem)));
  share_work(workers_for(tiling.count()), tiling.count(), 1, [&](int64_t worker, Span own) {
    Squares squares = Squares::of_input(problem, input);
    layout.fill(tiling, squares, own, own.begin, buffers[worker], spectra[0]);
  });

  int64_t panel_floats = 0;
  for (const WeightSpectra& panel : panels_of(problem, {0, kBlockOutputs}))
    panel_floats = std::max(panel_floats, panel.floats());
  const Span frames{0, problem.output.frames};
  const int64_t workers = workers_for(parts_in(problem.output.channels, kLineFloats));
  const Scratch weight_memory(workers, panel_floats);
  const Scratch sum_memory(workers, tiling.count() * TileSums::tile_floats(problem, frames.size()));
  const std::vector<Span> blocks = pieces_for(workers, {0, problem.output.channels}, kBlockOutputs, kLineFloats);
  take_work(workers, std::ssize(blocks), [&](int64_t worker, int64_t block) {
    const Span outputs = blocks[block];
    TileSums sums(problem, output, frames.size(), sum_memory[worker]);
    for (WeightSpectra& panel : panels_of(problem, outputs)) {
      panel.memory = weight_memory[worker];
      panel.fill(problem, filter, buffers[worker]);
      sums.add(layout, spectra[0], tiling.count(), frames, panel, panel.outputs.begin - outputs.begin);
    }
    sums.finish(tiling, {0, tiling.count()}, frames, outputs);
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
  const double for_maps = problem.in_int16 ? 26 : 12;
  const double for_weights = problem.in_int16 ? 24 : 8;
  const auto& [frames, height, width, outputs] = problem.output;
  double depths = 0;
  for (int64_t frame = 0; frame < frames; ++frame) depths += problem.live_taps(frame).size() * problem.input.channels;
  const double columns = rounded_up(outputs, kLineFloats);
  const double map_channels =
      (problem.input.frames * rounded_up(problem.input.channels, kLineFloats)) + (frames * columns);
  const double all_depths = problem.live_taps().size() * problem.input.channels;
  const double cost = (Tiling(problem).count() * ((depths * columns) + (for_maps * map_channels))) +
                      (for_weights * all_depths * columns);
  // A direct convolution multiplies the padding frames too.
  return problem.batch * frames * height * width * problem.side * problem.side * all_depths * columns /
         (kPoints * cost);
}

}  // namespace candor::ops::fast
