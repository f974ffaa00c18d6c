// At each Winograd point, the transformed weight gradient is a matrix product: the transformed output gradient, as
// [output channel][tile and frame], times the transformed input, as [tile and frame][depth].
#include "ops/fast/spectra.h"
#include "ops/fast/winograd.h"

namespace candor::ops::fast {
namespace {

constexpr int64_t kGradientOutputs = 48;
constexpr int64_t kGradientDepths = 128;
constexpr int64_t kGradientRows = 96;

// The transformed output gradient for a range of tiles and of output channels, as [point][tile][frame][channel].
struct OutputSpectra {
  OutputSpectra(const Problem& whole, int64_t most_tiles, int64_t most_outputs)
      : problem(whole),
        frame_stride(rounded_up(most_outputs, kLineFloats)),
        tile_stride(odd_lines(problem.output.frames * frame_stride)),
        point_stride(odd_lines(most_tiles * tile_stride)) {}

  void fill(const Tiling& tiling, Squares& gradient, Span tiles, Span outputs, float* memory) const {
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, memory += tile_stride) {
      gradient.move_to(tiling[tile], outputs);
      for (int64_t frame = 0; frame < problem.output.frames; ++frame)
        evaluate(problem.tile_side(), gradient.read(frame), outputs.size(),
                 {memory + (frame * frame_stride), point_stride});
    }
  }

  const Problem& problem;
  int64_t frame_stride;
  int64_t tile_stride;
  int64_t point_stride;
};

// A block of the transformed weight gradient, as [point][output channel][depth].
struct GradientSums {
  GradientSums(Span some_outputs, Span some_depths, float* place)
      : outputs(some_outputs),
        depths(some_depths),
        memory(place),
        row(row_floats(depths.size())),
        point_stride(odd_lines(outputs.size() * row)) {}

  // Returns the length of a row, with room for a vector that starts at the last depth.
  static int64_t row_floats(int64_t depths) { return odd_lines(rounded_up(depths, 2 * kLineFloats) + kLineFloats); }
  static int64_t floats(int64_t outputs, int64_t depths) { return kPoints * odd_lines(outputs * row_floats(depths)); }

  void add(const InputSpectra& inputs, const float* input_memory, const OutputSpectra& gradients,
           const float* gradient_memory, int64_t tiles, bool adds) const {
    const Problem& problem = gradients.problem;
    const int64_t width = panel_width();
    std::vector<PanelProduct> products;
    for (int64_t depth = depths.begin; depth < depths.end; depth += width) {
      const Span frames = frames_seeing(problem, Span{depth, depth + width}.within(depths));
      PanelProduct& product =
          products.emplace_back(PanelProduct{.left = gradient_memory + (frames.begin * gradients.frame_stride),
                                             .left_row = 1,
                                             .left_run = gradients.frame_stride,
                                             .left_step = gradients.tile_stride,
                                             .right = input_memory + inputs.offset(0, frames.begin, depth),
                                             .right_run = problem.time_stride * problem.input.channels,
                                             .right_step = inputs.tile_stride,
                                             .sums = memory + depth - depths.begin,
                                             .sums_row = row,
                                             .rows = outputs.size(),
                                             .runs = frames.size(),
                                             .steps = tiles,
                                             .adds = adds});
      if (product.runs <= product.steps) continue;
      std::swap(product.runs, product.steps);
      std::swap(product.left_run, product.left_step);
      std::swap(product.right_run, product.right_step);
    }
    for (int64_t point = 0; point < kPoints; ++point) {
      for (PanelProduct& product : products) {
        multiply_panel(product);
        product.left += gradients.point_stride;
        product.right += inputs.point_stride;
        product.sums += point_stride;
      }
    }
  }

  // Adds another thread's sums for the same block.
  void absorb(const float* other, Span rows) const {
    for (int64_t point = 0; point < kPoints; ++point) {
      const int64_t first = (point * point_stride) + (rows.begin * row);
#pragma omp simd
      for (int64_t i = first; i < first + (rows.size() * row); ++i) memory[i] += other[i];
    }
  }

  // Transforms the sums back. `weights` views the gradient as a feature map with one sample for each output channel.
  void finish(const Problem& problem, Span rows, Squares& weights) const {
    for (int64_t output = rows.begin; output < rows.end; ++output) {
      for_each_tap(problem, depths, [&](int64_t tap, Span inputs) {
        const int64_t depth = (tap * problem.input.channels) + inputs.begin - depths.begin;
        weights.move_to({.sample = outputs.begin + output}, inputs);
        moments(problem.side, {memory + (output * row) + depth, point_stride}, inputs.size(), weights.write(tap));
        weights.commit(tap);
      });
    }
  }

  // Returns the output frames at which any depth in `some` falls on the input, not on padding.
  static Span frames_seeing(const Problem& problem, Span some) {
    const auto sees = [&](int64_t frame) {
      return depths_of(problem, problem.live_taps(frame)).within(some).size() > 0;
    };
    Span frames{0, problem.output.frames};
    while (frames.size() > 0 && !sees(frames.begin)) ++frames.begin;
    while (frames.size() > 0 && !sees(frames.end - 1)) --frames.end;
    return frames;
  }

  Span outputs;
  Span depths;
  float* memory;
  int64_t row;
  int64_t point_stride;
};

struct GradientTask {
  const Problem& problem;
  const Tiling tiling;
  const Tensor& input;
  const Tensor& output_gradient;
  const Tensor& gradient;

  [[nodiscard]] Span depths() const { return depths_of(problem, problem.live_taps()); }
  // A panel that spans two taps is multiplied wherever either falls on the input, so it needs zeroed padding frames.
  [[nodiscard]] InputSpectra input_layout(int64_t most_tiles) const {
    return {problem, most_tiles, problem.input.channels % panel_width() != 0};
  }
  [[nodiscard]] Squares weight_squares() const {
    return {gradient, {problem.time_taps, problem.side, problem.side, problem.input.channels}, problem.side, 1, 0};
  }

  // Splits the tiles among the threads. Each accumulates a whole gradient, and these are then summed.
  void share_tiles() const {
    const Span outputs{0, problem.output.channels};
    const int64_t most_tiles = tiles_at_once(problem, kGradientRows);
    const InputSpectra inputs = input_layout(most_tiles);
    const OutputSpectra gradients(problem, most_tiles, outputs.size());
    const int64_t workers = workers_for(tiling.count() / most_tiles);
    const Scratch input_memory(workers, inputs.floats());
    const Scratch gradient_memory(workers, kPoints * gradients.point_stride);
    const Scratch sum_memory(workers, GradientSums::floats(outputs.size(), depths().size()));
    share_work(workers, tiling.count(), 1, [&](int64_t worker, Span own) {
      Squares of_input = Squares::of_input(problem, input);
      Squares of_output = Squares::of_output(problem, output_gradient);
      const GradientSums sums(outputs, depths(), sum_memory[worker]);
      for (const Span tiles : pieces_of(own, most_tiles, 1)) {
        inputs.fill(tiling, of_input, tiles, 0, input_memory[worker]);
        gradients.fill(tiling, of_output, tiles, outputs, gradient_memory[worker]);
        sums.add(inputs, input_memory[worker], gradients, gradient_memory[worker], tiles.size(),
                 tiles.begin > own.begin);
      }
    });
    const GradientSums total(outputs, depths(), sum_memory[0]);
    share_work(workers_for(outputs.size()), outputs.size(), 1, [&](int64_t, Span rows) {
      for (int64_t other = 1; other < workers; ++other) total.absorb(sum_memory[other], rows);
      Squares weights = weight_squares();
      total.finish(problem, rows, weights);
    });
  }

  // Splits the output channels among the threads. Each accumulates its channels' gradient over all the tiles.
  void share_outputs() const {
    const InputSpectra inputs = input_layout(tiling.count());
    const Scratch input_memory(1, inputs.floats());
    share_work(workers_for(tiling.count()), tiling.count(), 1, [&](int64_t, Span own) {
      Squares squares = Squares::of_input(problem, input);
      inputs.fill(tiling, squares, own, own.begin, input_memory[0]);
    });
    const OutputSpectra gradients(problem, tiling.count(), kGradientOutputs);
    const int64_t workers = workers_for(problem.output.channels / kLineFloats);
    const Scratch gradient_memory(workers, kPoints * gradients.point_stride);
    const Scratch sum_memory(workers, GradientSums::floats(kGradientOutputs, kGradientDepths));
    share_work(workers, problem.output.channels, kLineFloats, [&](int64_t worker, Span own) {
      Squares of_output = Squares::of_output(problem, output_gradient);
      Squares weights = weight_squares();
      for (const Span outputs : pieces_of(own, kGradientOutputs, kLineFloats)) {
        gradients.fill(tiling, of_output, {0, tiling.count()}, outputs, gradient_memory[worker]);
        for (const Span some : pieces_of(depths(), kGradientDepths, panel_width())) {
          const GradientSums sums(outputs, some, sum_memory[worker]);
          sums.add(inputs, input_memory[0], gradients, gradient_memory[worker], tiling.count(), false);
          sums.finish(problem, {0, outputs.size()}, weights);
        }
      }
    });
  }
};

}  // namespace

void winograd_weight_gradient(const Problem& problem, const Tensor& input, const Tensor& output_gradient,
                              const Tensor& gradient) {
  if (problem.live_taps().size() < problem.time_taps) gradient.zero_();
  const GradientTask task{problem, Tiling(problem), input, output_gradient, gradient};
  keeps_input_whole(problem, task.tiling) ? task.share_outputs() : task.share_tiles();
}

}  // namespace candor::ops::fast
