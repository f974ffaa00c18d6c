// The weight gradient of a direct convolution is a matrix product: the output gradient, as [output channel][position],
// times the input, as [position][tap and channel]. Both are gathered for a few positions at a time.
#include <ATen/ops/zeros.h>

#include "ops/fast/direct.h"
#include "ops/fast/row_loops.h"
#include "ops/fast/sweep.h"

namespace candor::ops::fast {
namespace {

constexpr int64_t kPositionWords = 96;
constexpr int64_t kBlockRows = 264;
constexpr int64_t kBlockColumns = 512;
// Up to this size, each thread sums a whole gradient over its share of the positions.
constexpr int64_t kMostCopiedWeights = 150'000;

// Adjacent columns of the gradient, and where their values lie in the input.
struct Columns {
  Span span;
  std::vector<Stretch> stretches;
};

std::vector<Columns> column_blocks(const std::vector<Run>& runs, int64_t channels, int64_t value_bytes) {
  int64_t total = 0;
  for (const Run& run : runs) total += run.taps * channels;
  if (total == 0) return {};
  const int64_t most = rounded_up(parts_in(total, parts_in(total, kBlockColumns)), processor().panel_width);
  std::vector<Columns> blocks;
  for (const Run& run : runs) {
    for (int64_t done = 0; done < run.taps * channels;) {
      const int64_t column = (run.tap * channels) + done;
      if (blocks.empty() || blocks.back().span.end != column || blocks.back().span.size() == most)
        blocks.push_back({{column, column}});
      Columns& block = blocks.back();
      const int64_t count = std::min((run.taps * channels) - done, most - block.span.size());
      block.stretches.push_back({run.offset + (done * value_bytes), count});
      block.span.end += count;
      done += count;
    }
  }
  return blocks;
}

class DirectGradient {
 public:
  DirectGradient(const Window& window, const Tensor& input, const Tensor& output_gradient, const Tensor& gradient)
      : sweep_(forward_sweep(window, input.sizes())),
        source_(input, {&sweep_, 1}, 0),
        rows_(sweep_, source_, output_gradient),
        output_gradient_(output_gradient),
        gradient_(gradient),
        groups_(input.size(1) / gradient.size(1)),
        runs_(rows_.runs(groups_ == 1)),
        value_bytes_(input.element_size()),
        most_positions_(kPositionWords * kWordBytes / value_bytes_) {
    if (std::ranges::any_of(sweep_, [](const SweepAxis& axis) { return axis.taps < axis.size; })) gradient.zero_();
  }

  void run() const {
    if (groups_ > 1 && groups_ == gradient_.size(0) && gradient_.size(1) == 1) return sum_channels();
    const int64_t workers = workers_for(rows_.count() * gradient_.numel() / kLeastSharedProducts);
    const bool shares_positions = gradient_.numel() <= kMostCopiedWeights && rows_.count() >= workers * most_positions_;
    const std::vector<Columns> columns = column_blocks(runs_, gradient_.size(1), value_bytes_);
    const int64_t outputs = gradient_.size(0) / groups_;
    int64_t pieces = parts_in(outputs, kBlockRows);
    while (!shares_positions && groups_ * pieces * std::ssize(columns) % workers != 0) ++pieces;
    std::vector<Block> blocks;
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t piece = 0; piece < pieces; ++piece) {
        const Span some{(group * outputs) + (outputs * piece / pieces),
                        (group * outputs) + (outputs * (piece + 1) / pieces)};
        for (const Columns& block : columns) blocks.push_back({group, some, &block});
      }
    }
    shares_positions ? share_positions(workers, blocks) : share_blocks(workers, blocks);
  }

 private:
  struct Block {
    int64_t group = 0;
    Span outputs;
    const Columns* columns = nullptr;
  };

  static constexpr int64_t kGatheredFloats =
      kPositionWords * (odd_lines(kBlockRows + (2 * kLineFloats)) + odd_lines(kBlockColumns + (2 * kLineFloats)));

  void add(const Block& block, Span positions, bool adds, float* gathered, float* gradient) const {
    std::array<int64_t, 2 * kPositionWords> in_source;
    std::array<int64_t, 2 * kPositionWords> in_target;
    rows_.locate(positions, in_source.data(), in_target.data());
    const auto& [span, stretches] = *block.columns;
    const int64_t left_pitch = odd_lines(block.outputs.size() + (2 * kLineFloats));
    const int64_t right_pitch = odd_lines(span.size() + (2 * kLineFloats));
    float* const right = gathered + (kPositionWords * left_pitch);
    gather_words(MapRows::of(output_gradient_, in_target.data(), positions.size()),
                 std::array{Stretch{block.outputs.begin * value_bytes_, block.outputs.size()}}, gathered, left_pitch);
    MapRows input = MapRows::of(source_.padded, in_source.data(), positions.size());
    input.first += block.group * gradient_.size(1) * value_bytes_;
    gather_words(input, stretches, right, right_pitch);
    const int64_t row_floats = gradient_.numel() / gradient_.size(0);
    const Processor simd = processor();
    const std::vector<Span> panels = pieces_of({0, span.size()}, simd.panel_width, simd.lanes);
    // Each product prefetches a part of both maps for the next positions, unless the block reads too little of them.
    const auto ahead = [&](const Tensor& map, const int64_t* offsets, int64_t used, int64_t part) -> Ahead {
      if (2 * used < map.size(1)) return {};
      const int64_t end = offsets[positions.size() - 1] + (map.size(1) * value_bytes_);
      const int64_t bytes = (end - offsets[0]) / std::ssize(panels);
      return {static_cast<const std::byte*>(map.const_data_ptr()) + end + (part * bytes), bytes};
    };
    for (int64_t i = 0; i < std::ssize(panels); ++i) {
      const Span panel = panels[i];
      PanelProduct product({.word = input.is_bf16 ? Word::Bf16Pair : Word::Float,
                            .rows = block.outputs.size(),
                            .columns = panel.size(),
                            .steps = parts_in(positions.size() * value_bytes_, kWordBytes),
                            .left = gathered,
                            .left_row = kWordBytes,
                            .left_step = left_pitch * kWordBytes,
                            .right = right + panel.begin,
                            .right_step = right_pitch * kWordBytes,
                            .sums = gradient + (block.outputs.begin * row_floats) + span.begin + panel.begin,
                            .sums_row = row_floats * kWordBytes,
                            .adds = adds});
      const int64_t half = std::min(rounded_up(product.rows / 2, kPanelRows), product.rows);
      product.rows = half;
      product.ahead = ahead(source_.padded, in_source.data(), span.size(), i);
      multiply_panel(product);
      product.rows = block.outputs.size() - half;
      product.left = gathered + half;
      product.sums = static_cast<float*>(product.sums) + (half * row_floats);
      product.ahead = ahead(output_gradient_, in_target.data(), block.outputs.size(), i);
      multiply_panel(product);
    }
  }

  void share_blocks(int64_t workers, const std::vector<Block>& blocks) const {
    const Scratch gathered(workers, kGatheredFloats);
    take_work(workers, std::ssize(blocks), [&](int64_t worker, int64_t i) {
      for (const Span positions : pieces_of({0, rows_.count()}, most_positions_, 2))
        add(blocks[i], positions, positions.begin > 0, gathered[worker], gradient_.data_ptr<float>());
    });
  }

  void share_positions(int64_t workers, const std::vector<Block>& blocks) const {
    const Scratch gathered(workers, kGatheredFloats);
    const Scratch copies(workers - 1, gradient_.numel());
    float* const total = gradient_.data_ptr<float>();
    const int64_t size = gradient_.numel();
    share_work(workers, rows_.count(), 2, [&](int64_t worker, Span own) {
      float* const sums = worker == 0 ? total : copies[worker - 1];
      std::fill_n(sums, size, 0.0F);
      for (const Span positions : pieces_of(own, most_positions_, 2)) {
        for (const Block& block : blocks) add(block, positions, true, gathered[worker], sums);
      }
    });
    for (int64_t worker = 1; worker < workers; ++worker) {
      const float* const other = copies[worker - 1];
#pragma omp simd
      for (int64_t i = 0; i < size; ++i) total[i] += other[i];
    }
  }

  void sum_channels() const {
    const int64_t workers = workers_for(output_gradient_.numel() / kLeastSharedValues);
    const Tensor sums = at::zeros({workers, gradient_.numel() / groups_, groups_}, at::kFloat);
    share_work(workers, rows_.count(), 1, [&](int64_t worker, Span own) {
      constexpr int64_t kPositions = 32;
      std::array<int64_t, kPositions> in_source{};
      std::array<int64_t, kPositions> in_target{};
      for (const Span positions : pieces_of(own, kPositions, 1)) {
        rows_.locate(positions, in_source.data(), in_target.data());
        depthwise_sums(MapRows::of(source_.padded, in_source.data(), positions.size()), runs_, groups_,
                       MapRows::of(output_gradient_, in_target.data(), positions.size()),
                       sums.data_ptr<float>() + (worker * gradient_.numel()));
      }
    });
    gradient_.copy_(sums.sum(0).t().reshape(gradient_.sizes()));
  }

  Sweep sweep_;
  Source source_;
  Rows rows_;
  const Tensor& output_gradient_;
  const Tensor& gradient_;
  int64_t groups_;
  std::vector<Run> runs_;
  int64_t value_bytes_;
  int64_t most_positions_;
};

}  // namespace

void direct_weight_gradient(const Window& window, const Tensor& input, const Tensor& output_gradient,
                            const Tensor& gradient) {
  DirectGradient(window, input, output_gradient, gradient).run();
}

}  // namespace candor::ops::fast
