#include "ops/fast/direct.h"

#include "ops/fast/row_loops.h"
#include "ops/fast/sweep.h"
#include "ops/product_tile.h"

namespace candor::ops::fast {
namespace {

constexpr int64_t kRowsOfPiece = 16 * kPanelRows;
// Packed weights up to this size stay in the L2 cache while the rows pass by.
constexpr int64_t kMostCachedWords = 80'000;

// A view of the weights as one matrix for each group and tap.
struct Matrices {
  const float* first = nullptr;
  int64_t groups = 1;
  int64_t depth = 0;  // of one tap
  int64_t columns = 0;
  int64_t tap_stride = 0;
  int64_t depth_stride = 0;
  int64_t column_stride = 0;
  int64_t group_stride = 0;
};

class SweepProduct {
 public:
  SweepProduct(const Sweep& sweep, const Source& source, const Matrices& weights, const float* bias,
               const Tensor& target)
      : source_(source),
        weights_(weights),
        bias_(bias),
        target_(static_cast<std::byte*>(target.data_ptr())),
        value_bytes_(source.padded.element_size()),
        target_bytes_(target.element_size()),
        rows_(sweep, source, target),
        runs_(rows_.runs(weights.groups == 1 && weights.depth_stride == 1 && weights.tap_stride == weights.depth)),
        depth_(runs_.empty() ? 0 : runs_.front().taps * weights.depth),
        steps_(parts_in(depth_ * value_bytes_, kWordBytes)) {
    for (const Run& run : runs_) run_offsets_.push_back(run.offset);
    const Processor simd = processor();
    for (int64_t group = 0; group < weights.groups; ++group) {
      for (const Span columns : pieces_of({0, weights.columns}, simd.panel_width, simd.lanes))
        panels_.push_back({group, columns, rounded_up(columns.size(), simd.lanes)});
    }
    int64_t width = 0;
    for (const Panel& panel : panels_) width = std::max(width, panel.width);
    panel_words_ = ((std::ssize(runs_) * steps_) + packed_words(1, false)) * width;
  }

  void run() const {
    const int64_t panels = std::ssize(panels_);
    const int64_t workers = workers_for(rows_.count() * panels * panel_words_ / kLeastSharedProducts);
    // With few rows, each panel is used as it is packed, and never leaves the cache.
    const bool shares_panels =
        rows_.count() * (source_.channels + weights_.columns) * value_bytes_ < 2 * panels * panel_words_ * kWordBytes &&
        (panels % workers == 0 || panels >= 4 * workers);
    shares_panels ? share_panels(workers) : share_rows(workers);
  }

 private:
  struct Panel {
    int64_t group = 0;
    Span columns;
    int64_t width = 0;
  };

  void pack(const Panel& panel, float* words) const {
    for (const Run& run : runs_) {
      const float* const first = weights_.first + (panel.group * weights_.group_stride) +
                                 (run.tap * weights_.tap_stride) + (panel.columns.begin * weights_.column_stride);
      pack_panels({first, panel.columns.size(), depth_, weights_.column_stride, weights_.depth_stride}, panel.width,
                  value_bytes_ < kWordBytes, reinterpret_cast<uint32_t*>(words));
      words += steps_ * panel.width;
    }
  }

  [[nodiscard]] PanelProduct product(const Panel& panel, const float* words, int64_t rows, const int64_t* in_source,
                                     const int64_t* in_target) const {
    const int64_t column = (panel.group * weights_.columns) + panel.columns.begin;
    return {.word = value_bytes_ < kWordBytes ? Word::Bf16Pair : Word::Float,
            .rows = rows,
            .columns = panel.columns.size(),
            .runs = std::ssize(runs_),
            .steps = steps_,
            .left = source_bytes() + (panel.group * weights_.depth * value_bytes_),
            .row_offsets = in_source,
            .run_offsets = run_offsets_.data(),
            .right = words,
            .right_run = steps_ * panel.width * kWordBytes,
            .right_step = panel.width * kWordBytes,
            .sums = target_ + (column * target_bytes_),
            .sums_offsets = in_target,
            .stores_bf16 = target_bytes_ < kWordBytes,
            .bias = bias_ != nullptr ? bias_ + column : nullptr};
  }

  [[nodiscard]] const std::byte* source_bytes() const {
    return static_cast<const std::byte*>(source_.padded.const_data_ptr());
  }

  void share_panels(int64_t workers) const {
    std::vector<int64_t> in_source(rows_.count());
    std::vector<int64_t> in_target(rows_.count());
    rows_.locate({0, rows_.count()}, in_source.data(), in_target.data());
    const Scratch words(workers, panel_words_);
    take_work(workers, std::ssize(panels_), [&](int64_t worker, int64_t i) {
      pack(panels_[i], words[worker]);
      multiply_panel(product(panels_[i], words[worker], rows_.count(), in_source.data(), in_target.data()));
    });
  }

  void share_rows(int64_t workers) const {
    const int64_t panels = std::ssize(panels_);
    const Scratch words(panels, panel_words_);
    share_work(workers_for(panels * panel_words_ / kLeastSharedValues), panels, 1, [&](int64_t, Span own) {
      for (int64_t i = own.begin; i < own.end; ++i) pack(panels_[i], words[i]);
    });
    const bool is_cached = panels * panel_words_ <= kMostCachedWords;
    const std::vector<Span> pieces =
        pieces_for(workers, {0, rows_.count()}, is_cached ? kRowsOfPiece : 2 * kRowsOfPiece, kPanelRows);
    take_work(workers, std::ssize(pieces), [&](int64_t, int64_t piece) {
      std::array<int64_t, 2 * kRowsOfPiece> in_source;
      std::array<int64_t, 2 * kRowsOfPiece> in_target;
      const Span rows = pieces[piece];
      rows_.locate(rows, in_source.data(), in_target.data());
      const int64_t last = in_source[rows.size() - 1] + source_.strides.back();
      for (int64_t i = 0; i < panels; ++i) {
        PanelProduct one = product(panels_[i], words[i], rows.size(), in_source.data(), in_target.data());
        // Whichever comes from further away is prefetched: the next rows of the source, or the next panel.
        one.ahead.bytes = is_cached ? (last - in_source[0]) / panels : panel_words_ * kWordBytes;
        one.ahead.first = words[(i + 1) % panels];
        if (is_cached && !runs_.empty())
          one.ahead.first = source_bytes() + last + runs_.back().offset + (i * one.ahead.bytes);
        multiply_panel(one);
      }
    });
  }

  const Source& source_;
  const Matrices& weights_;
  const float* bias_;
  std::byte* target_;
  int64_t value_bytes_;
  int64_t target_bytes_;
  Rows rows_;
  std::vector<Run> runs_;
  int64_t depth_;  // of a run
  int64_t steps_;
  std::vector<int64_t> run_offsets_;
  std::vector<Panel> panels_;
  int64_t panel_words_ = 0;
};

// A depthwise convolution has no sum over channels, so it is no matrix product.
void sweep_channels(const Sweep& sweep, const Source& source, const Tensor& by_tap, const Tensor& target) {
  const Rows rows(sweep, source, target);
  const std::vector<Run> runs = rows.runs(false);
  share_work(workers_for(target.numel() / kLeastSharedValues), rows.count(), kDepthwiseRows, [&](int64_t, Span own) {
    std::array<int64_t, kRowsOfPiece> in_source{};
    std::array<int64_t, kRowsOfPiece> in_target{};
    for (const Span some : pieces_of(own, kRowsOfPiece, kDepthwiseRows)) {
      rows.locate(some, in_source.data(), in_target.data());
      depthwise_rows(MapRows::of(source.padded, in_source.data(), some.size()), runs, source.channels,
                     by_tap.const_data_ptr<float>(), MapRows::of(target, in_target.data(), some.size()));
    }
  });
}

void convolve_sweeps(std::span<const Sweep> sweeps, const Tensor& map, const Tensor& weight, const Matrices& matrices,
                     const Tensor& bias, const Tensor& target) {
  if (matrices.groups > 1 && matrices.depth == 1 && matrices.columns == 1 && !bias.defined()) {
    const Source source(map, sweeps, 0);
    const Tensor by_tap = weight.flatten(1).t().contiguous();
    for (const Sweep& sweep : sweeps) sweep_channels(sweep, source, by_tap, target);
    return;
  }
  // A run with an odd number of bf16 values reads one more, whose weight is zero.
  const Source source(map, sweeps, map.element_size() < kWordBytes && matrices.depth % 2 != 0 ? 1 : 0);
  for (const Sweep& sweep : sweeps)
    SweepProduct(sweep, source, matrices, bias.defined() ? bias.const_data_ptr<float>() : nullptr, target).run();
}

Matrices matrices_of(const Tensor& weight, int64_t inputs) {
  const int64_t groups = inputs / weight.size(1);
  return {.first = weight.const_data_ptr<float>(),
          .groups = groups,
          .depth = weight.size(1),
          .columns = weight.size(0) / groups,
          .tap_stride = weight.size(1),
          .depth_stride = 1,
          .column_stride = weight.numel() / weight.size(0),
          .group_stride = weight.numel() / groups};
}

}  // namespace

void direct_convolve(const Window& window, const Tensor& input, const Tensor& weight, const Tensor& bias,
                     const Tensor& output) {
  const Sweep sweep = forward_sweep(window, input.sizes());
  convolve_sweeps({&sweep, 1}, input, weight, matrices_of(weight, input.size(1)), bias, output);
}

void direct_input_gradient(const Window& window, const Tensor& output_gradient, const Tensor& weight,
                           const Tensor& gradient) {
  Matrices transposed = matrices_of(weight, gradient.size(1));
  std::swap(transposed.depth, transposed.columns);
  std::swap(transposed.depth_stride, transposed.column_stride);
  convolve_sweeps(backward_sweeps(window, gradient.sizes()), output_gradient, weight, transposed, {}, gradient);
}

}  // namespace candor::ops::fast
