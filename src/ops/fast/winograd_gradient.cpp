// At each Winograd point, the transformed weight gradient is a matrix product: the transformed output gradient, as
// [output channel][tile and frame], times the transformed input, as [tile and frame][depth]. A depth is
// tap * channels + channel.
#include <cmath>

#include "ops/fast/quantise.h"
#include "ops/fast/squares.h"
#include "ops/fast/winograd.h"

namespace candor::ops::fast {
namespace {

constexpr int64_t kGradientOutputs = 48;
constexpr int64_t kGradientDepths = 128;
// The tiles and frames that one product sums. In int16 more of them would be rounded more coarsely.
constexpr int64_t kGradientRows = 96;
constexpr int64_t kChannelsAtOnce = 64;
// The energy overestimates the norm of an input's point about 6 times, and that of a gradient's about 4 times.
constexpr float kMostNormOfInput = 56'000;

// The transform of a range of tiles of the input or of the output gradient, as [point][slot][frame][channel]. A slot is
// one tile in fp32, and a pair of tiles in int16. The scales follow, as [tap][channel].
class SlotSpectra {
 public:
  static SlotSpectra of_input(const Problem& problem, int64_t most_tiles) {
    const auto& [frames, height, width, channels] = problem.input;
    // A panel that spans two taps is multiplied wherever either falls on the input, so it needs zeroed padding frames.
    const Span stored{std::min<int64_t>(0, problem.first_frame(0)),
                      std::max(frames, problem.first_frame(problem.output.frames - 1) + problem.time_taps)};
    return {problem, most_tiles, frames, spans_taps(problem) ? stored : Span{0, frames}, channels, problem.time_taps};
  }

  static SlotSpectra of_gradient(const Problem& problem, int64_t most_tiles, int64_t most_outputs) {
    const int64_t frames = problem.output.frames;
    return {problem, most_tiles, frames, {0, frames}, rounded_up(most_outputs, kLineFloats), 1};
  }

  // Whether panels are cut from all the depths, and not from each tap's. That wastes fewer lanes on few channels.
  static bool spans_taps(const Problem& problem) { return problem.input.channels % kLineFloats != 0; }

  [[nodiscard]] int64_t floats() const { return scales_offset() + odd_lines((taps_ * frame_stride) + kLineFloats); }
  [[nodiscard]] int64_t scales_offset() const { return (kPoints * point_stride) + kChannelsAtOnce; }
  [[nodiscard]] int64_t offset(int64_t frame) const { return (frame - stored_.begin) * frame_stride; }

  void fill(const Tiling& tiling, Squares& map, Span tiles, Span channels, float* memory) const {
    if (problem_.in_int16) {
      fill_pairs(tiling, map, tiles, channels, memory);
    } else {
      for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        map.move_to(tiling[tile], channels);
        for (int64_t frame = 0; frame < frames_; ++frame) {
          map.prefetch_next(frame);
          transform(map, frame, channels.size(), place(memory, tile - tiles.begin, frame));
        }
      }
    }
    for (int64_t slot = 0; stored_.size() > frames_ && slot < problem_.words_in(tiles.size()); ++slot) {
      for (int64_t point = 0; point < kPoints; ++point) {
        float* const line = memory + (point * point_stride) + (slot * slot_stride);
        std::fill_n(line, offset(0), 0.0F);
        std::fill(line + offset(frames_), line + offset(stored_.end), 0.0F);
      }
    }
  }

  int64_t frame_stride;
  int64_t slot_stride;
  int64_t point_stride;

 private:
  // The last vector of a frame may spill into the next frame, which is written later, but not into the next slot.
  SlotSpectra(const Problem& problem, int64_t most_tiles, int64_t frames, Span stored, int64_t channels, int64_t taps)
      : frame_stride(channels),
        slot_stride(odd_lines((stored.size() * channels) + (channels % kLineFloats != 0 ? kLineFloats : 0))),
        point_stride(odd_lines(problem.words_in(most_tiles) * slot_stride)),
        problem_(problem),
        frames_(frames),
        stored_(stored),
        taps_(taps) {}

  [[nodiscard]] Points place(float* memory, int64_t slot, int64_t frame) const {
    return {memory + (slot * slot_stride) + offset(frame), point_stride};
  }

  static void transform(Squares& map, int64_t frame, int64_t count, Points points) {
    map.side() == kSide ? spread(map.at(frame), count, points) : evaluate(map.side(), map.at(frame), count, points);
  }

  // Writes the scales, and returns their inverses.
  std::vector<float> find_scales(const Tiling& tiling, Squares& map, Span tiles, Span channels, float* scales) const {
    std::vector<float> peaks(rounded_up(channels.size(), kLineFloats));
    std::fill(scales, scales + floats() - scales_offset(), 0.0F);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      map.move_to(tiling[tile], channels);
      for (int64_t frame = 0; frame < frames_; ++frame) {
        map.prefetch_next(frame);
        add_energies(map.at(frame), map.side() * map.side(), channels.size(), {scales, peaks.data()});
      }
    }
    energies_to_scales({scales, peaks.data()}, channels.size(),
                       map.side() == kSide ? kMostNormOfInput : kMostNormProduct / kMostNormOfInput);
    for (int64_t tap = 1; tap < taps_; ++tap) std::copy_n(scales, frame_stride, scales + (tap * frame_stride));
    return peaks;
  }

  void fill_pairs(const Tiling& tiling, Squares& map, Span tiles, Span channels, float* memory) const {
    const std::vector<float> inverses = find_scales(tiling, map, tiles, channels, memory + scales_offset());
    const Gains& gains = gains_of(map.side());
    constexpr int64_t kPitch = odd_lines(2 * kChannelsAtOnce);
    alignas(64) std::array<float, kPoints * kPitch> buffer;
    const Points first{buffer.data(), kPitch};
    const Points second{buffer.data() + kChannelsAtOnce, kPitch};
    Squares other = map;
    for (int64_t tile = tiles.begin; tile < tiles.end; tile += 2) {
      const bool is_pair = tile + 1 < tiles.end;
      const std::array corners = {tiling[tile], tiling[is_pair ? tile + 1 : tile]};
      for (int64_t frame = 0; frame < frames_; ++frame) {
        Points words = place(memory, (tile - tiles.begin) / 2, frame);
        for (int64_t done = 0; done < channels.size(); done += kChannelsAtOnce, words.first += kChannelsAtOnce) {
          const Span some = Span{channels.begin + done, channels.begin + done + kChannelsAtOnce}.within(channels);
          if (frame == 0 || channels.size() > kChannelsAtOnce) {
            map.move_to(corners[0], some);
            other.move_to(corners[1], some);
          }
          transform(map, frame, some.size(), first);
          if (is_pair) transform(other, frame, some.size(), second);
          quantise_pairs(first, is_pair ? second.first : nullptr, some.size(), &inverses[done], gains, words);
        }
      }
    }
  }

  const Problem& problem_;
  int64_t frames_;
  Span stored_;
  int64_t taps_;
};

Span depths_of(const Problem& problem, Span taps) {
  return {taps.begin * problem.input.channels, taps.end * problem.input.channels};
}

// Calls `visit(tap, channels)` for each tap's part of `depths`.
template <class Visit>
void for_each_tap(const Problem& problem, Span depths, const Visit& visit) {
  const int64_t channels = problem.input.channels;
  for (int64_t tap = depths.begin / channels; tap * channels < depths.end; ++tap)
    visit(tap, Span{depths.begin - (tap * channels), depths.end - (tap * channels)}.within({0, channels}));
}

// A block of the transformed weight gradient, as [point][output channel][depth].
class GradientSums {
 public:
  GradientSums(const Problem& problem, Span outputs, Span depths, float* memory)
      : problem_(problem),
        outputs_(outputs),
        depths_(depths),
        memory_(memory),
        row_(odd_lines(depths.size())),
        point_stride_(odd_lines(outputs.size() * row_)) {
    const auto add_panels = [&](Span some) {
      std::ranges::copy(pieces_of(some, processor().panel_width, processor().lanes), std::back_inserter(panels_));
    };
    if (SlotSpectra::spans_taps(problem)) {
      add_panels(depths);
    } else {
      for_each_tap(problem, depths,
                   [&](int64_t tap, Span) { add_panels(depths_of(problem, {tap, tap + 1}).within(depths)); });
    }
  }

  // It includes room for a vector that starts at the last depth.
  static int64_t floats(int64_t outputs, int64_t depths) {
    return (kPoints * odd_lines(outputs * odd_lines(depths))) + kLineFloats;
  }

  void add(const SlotSpectra& inputs, const float* input_memory, const SlotSpectra& gradients,
           const float* gradient_memory, int64_t tiles, bool adds) const {
    const Gains& of_input = gains_of(kSide);
    const Gains& of_gradient = gains_of(problem_.tile_side());
    std::vector<PanelProduct> products;
    for (const Span panel : panels_) {
      const Span frames = frames_seeing(panel);
      PanelProduct& product = products.emplace_back(
          PanelProduct{.word = problem_.word(),
                       .rows = outputs_.size(),
                       .columns = rounded_up(panel.size(), processor().lanes),
                       .runs = frames.size(),
                       .steps = problem_.words_in(tiles),
                       .left = gradient_memory + gradients.offset(frames.begin),
                       .left_row = kWordBytes,
                       .left_run = gradients.frame_stride * kWordBytes,
                       .left_step = gradients.slot_stride * kWordBytes,
                       .right = input_memory + inputs.offset(problem_.first_frame(frames.begin)) + panel.begin,
                       .right_run = problem_.time_stride * inputs.frame_stride * kWordBytes,
                       .right_step = inputs.slot_stride * kWordBytes,
                       .sums = memory_ + panel.begin - depths_.begin,
                       .sums_row = row_ * kWordBytes,
                       .adds = adds,
                       .row_scales = gradient_memory + gradients.scales_offset(),
                       .column_scales = input_memory + inputs.scales_offset() + panel.begin,
                       .ahead = {.bytes = inputs.point_stride * kWordBytes / std::ssize(panels_)}});
      product.ahead.first =
          input_memory + inputs.point_stride + ((products.size() - 1) * product.ahead.bytes / kWordBytes);
      if (product.runs <= product.steps) continue;
      std::swap(product.runs, product.steps);
      std::swap(product.left_run, product.left_step);
      std::swap(product.right_run, product.right_step);
    }
    for (int64_t point = 0; point < kPoints; ++point) {
      for (PanelProduct& product : products) {
        product.scale = of_input.values[point] * of_gradient.values[point];
        multiply_panel(product);
        product.left = static_cast<const float*>(product.left) + gradients.point_stride;
        product.right = static_cast<const float*>(product.right) + inputs.point_stride;
        product.ahead.first = static_cast<const float*>(product.ahead.first) + inputs.point_stride;
        product.sums = static_cast<float*>(product.sums) + point_stride_;
      }
    }
  }

  // Adds another thread's sums for the same block.
  void absorb(const float* other, Span rows) const {
    for (int64_t point = 0; point < kPoints; ++point) {
      const int64_t first = (point * point_stride_) + (rows.begin * row_);
#pragma omp simd
      for (int64_t i = first; i < first + (rows.size() * row_); ++i) memory_[i] += other[i];
    }
  }

  // Transforms the sums back. `weights` views the gradient as a feature map with one sample for each output channel.
  void finish(Span rows, Squares& weights) const {
    for (int64_t output = rows.begin; output < rows.end; ++output) {
      for_each_tap(problem_, depths_, [&](int64_t tap, Span inputs) {
        const int64_t depth = (tap * problem_.input.channels) + inputs.begin - depths_.begin;
        weights.move_to({.sample = outputs_.begin + output}, inputs);
        moments(problem_.side, {memory_ + (output * row_) + depth, point_stride_}, inputs.size(), weights.at(tap));
      });
    }
  }

 private:
  // Returns the output frames at which any depth in `some` falls on the input, not on padding.
  [[nodiscard]] Span frames_seeing(Span some) const {
    const auto sees = [&](int64_t frame) {
      return depths_of(problem_, problem_.live_taps(frame)).within(some).size() > 0;
    };
    Span frames{0, problem_.output.frames};
    while (frames.size() > 0 && !sees(frames.begin)) ++frames.begin;
    while (frames.size() > 0 && !sees(frames.end - 1)) --frames.end;
    return frames;
  }

  const Problem& problem_;
  Span outputs_;
  Span depths_;
  float* memory_;
  int64_t row_;
  int64_t point_stride_;
  std::vector<Span> panels_;
};

struct GradientTask {
  const Problem& problem;
  const Tiling tiling;
  const Tensor& input;
  const Tensor& output_gradient;
  const Tensor& gradient;
  const int64_t most_tiles = rounded_up(parts_in(kGradientRows, problem.output.frames), 2);
  const SlotSpectra inputs = SlotSpectra::of_input(problem, most_tiles);

  [[nodiscard]] Span depths() const { return depths_of(problem, problem.live_taps()); }
  [[nodiscard]] Span channels() const { return {0, problem.input.channels}; }
  [[nodiscard]] Squares weight_squares() const {
    return {gradient, {problem.time_taps, problem.side, problem.side, problem.input.channels}, problem.side, 1, 0};
  }

  // Splits the tiles among the threads. Each accumulates a whole gradient, and these are then summed.
  void share_tiles() const {
    const Span outputs{0, problem.output.channels};
    const SlotSpectra gradients = SlotSpectra::of_gradient(problem, most_tiles, outputs.size());
    const int64_t workers = workers_for(2 * tiling.count() / most_tiles);
    const Scratch input_memory(workers, inputs.floats());
    const Scratch gradient_memory(workers, gradients.floats());
    const Scratch sum_memory(workers, GradientSums::floats(outputs.size(), depths().size()));
    share_work(workers, tiling.count(), 1, [&](int64_t worker, Span own) {
      Squares of_input = Squares::of_input(problem, input);
      Squares of_output = Squares::of_output(problem, output_gradient);
      const GradientSums sums(problem, outputs, depths(), sum_memory[worker]);
      for (const Span tiles : pieces_of(own, most_tiles, 2)) {
        inputs.fill(tiling, of_input, tiles, channels(), input_memory[worker]);
        gradients.fill(tiling, of_output, tiles, outputs, gradient_memory[worker]);
        sums.add(inputs, input_memory[worker], gradients, gradient_memory[worker], tiles.size(),
                 tiles.begin > own.begin);
      }
    });
    const GradientSums total(problem, outputs, depths(), sum_memory[0]);
    share_work(workers_for(outputs.size()), outputs.size(), 1, [&](int64_t, Span rows) {
      for (int64_t other = 1; other < workers; ++other) total.absorb(sum_memory[other], rows);
      Squares weights = weight_squares();
      total.finish(rows, weights);
    });
  }

  // Splits the output channels among the threads. Each accumulates its channels' gradient over all the tiles.
  void share_outputs() const {
    const std::vector<Span> pieces = pieces_of({0, tiling.count()}, most_tiles, 2);
    const int64_t count = std::ssize(pieces);
    const Scratch input_memory(count, inputs.floats());
    share_work(workers_for(count), count, 1, [&](int64_t, Span own) {
      Squares squares = Squares::of_input(problem, input);
      for (int64_t i = own.begin; i < own.end; ++i)
        inputs.fill(tiling, squares, pieces[i], channels(), input_memory[i]);
    });
    const SlotSpectra gradients = SlotSpectra::of_gradient(problem, most_tiles, kGradientOutputs);
    const int64_t workers = workers_for(problem.output.channels / kLineFloats);
    const Scratch gradient_memory(workers * count, gradients.floats());
    const Scratch sum_memory(workers, GradientSums::floats(kGradientOutputs, kGradientDepths));
    const std::vector<Span> blocks = pieces_for(workers, {0, problem.output.channels}, kGradientOutputs, kLineFloats);
    take_work(workers, std::ssize(blocks), [&](int64_t worker, int64_t block) {
      const Span outputs = blocks[block];
      Squares of_output = Squares::of_output(problem, output_gradient);
      Squares weights = weight_squares();
      for (int64_t i = 0; i < count; ++i)
        gradients.fill(tiling, of_output, pieces[i], outputs, gradient_memory[(worker * count) + i]);
      for (const Span some : pieces_of(depths(), kGradientDepths, kChannelsAtOnce)) {
        const GradientSums sums(problem, outputs, some, sum_memory[worker]);
        for (int64_t i = 0; i < count; ++i)
          sums.add(inputs, input_memory[i], gradients, gradient_memory[(worker * count) + i], pieces[i].size(), i > 0);
        sums.finish({0, outputs.size()}, weights);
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
