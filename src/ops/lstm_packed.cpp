// Sequences are ranked by falling length, so those still running at a step are the first few. A row is one token,
// and the rows go step by step, and by rank within a step.
#include "ops/lstm_packed.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "ops/lstm_cell.h"
#include "ops/product.h"

namespace candor::ops {
namespace {

constexpr int64_t kLeastSharedCells = 2048;

struct Packing {
  explicit Packing(const Tensor& lengths) : by_rank(lengths.size(0)) {
    const auto length = [values = lengths.accessor<int64_t, 1>()](int64_t sequence) { return values[sequence]; };
    std::iota(by_rank.begin(), by_rank.end(), 0);
    std::ranges::stable_sort(by_rank, std::greater(), length);
    for (int64_t step = 0; !by_rank.empty() && step < length(by_rank.front()); ++step) {
      const auto is_running = [&](int64_t sequence) { return length(sequence) > step; };
      first_rows.push_back(first_rows.back() + std::ranges::count_if(by_rank, is_running));
    }
  }

  [[nodiscard]] int64_t steps() const { return std::ssize(first_rows) - 1; }
  [[nodiscard]] int64_t running(int64_t step) const { return first_rows[step + 1] - first_rows[step]; }
  [[nodiscard]] Tensor rows_at(int64_t step, const Tensor& all) const {
    return all.narrow(0, first_rows[step], running(step));
  }
  [[nodiscard]] Tensor ranking() const { return at::tensor(by_rank); }

  // Where each row lies in a padded batch whose first two axes are flattened.
  [[nodiscard]] Tensor places(int64_t padded_steps) const {
    Shape found;
    for (int64_t step = 0; step < steps(); ++step) {
      for (int64_t rank = 0; rank < running(step); ++rank) found.push_back((by_rank[rank] * padded_steps) + step);
    }
    return at::tensor(found);
  }

  template <class Work>
  void for_each_row(int64_t step, int64_t width, const Work& work) const {
    at::parallel_for(0, running(step), kLeastSharedCells / width, [&](int64_t begin, int64_t end) {
      for (int64_t rank = begin; rank < end; ++rank) work(rank, first_rows[step] + rank);
    });
  }

  Shape by_rank;
  Shape first_rows = {0};  // of each step, and then the number of rows
};

float* row_of(const Tensor& matrix, int64_t row) { return matrix.data_ptr<float>() + (row * matrix.size(-1)); }

// From the rows' input sums to the padded result.
struct Recurrence : torch::autograd::Function<Recurrence> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& input_sums, const Tensor& state,
                        const Tensor& weight, const Tensor& lengths, int64_t padded_steps, bool in_bf16) {
    const Packing packing(lengths);
    const int64_t width = weight.size(1);
    const PackedFactor recurrent(weight.t(), in_bf16);
    const Tensor outputs = state.select(1, 0).index_select(0, packing.ranking());
    const Tensor cells = state.select(1, 1).index_select(0, packing.ranking());
    const Tensor gates = input_sums.clone();
    const Tensor outputs_before = at::empty({gates.size(0), width}, at::kFloat);
    const Tensor cells_before = at::empty_like(outputs_before);
    const Tensor result = at::zeros({state.size(0), padded_steps + 2, width}, at::kFloat);

    for (int64_t step = 0; step < packing.steps(); ++step) {
      recurrent.multiply(outputs.narrow(0, 0, packing.running(step)), packing.rows_at(step, gates), true);
      packing.for_each_row(step, width, [&](int64_t rank, int64_t row) {
        std::copy_n(row_of(outputs, rank), width, row_of(outputs_before, row));
        std::copy_n(row_of(cells, rank), width, row_of(cells_before, row));
        advance_cell(width, row_of(gates, row), row_of(cells, rank), row_of(outputs, rank));
        std::copy_n(row_of(outputs, rank), width, row_of(result, (packing.by_rank[rank] * result.size(1)) + step));
      });
    }
    result.narrow(1, padded_steps, 2).index_copy_(0, packing.ranking(), at::stack({outputs, cells}, 1));
    context->save_for_backward({weight, lengths, gates, outputs_before, cells_before});
    context->saved_data["in_bf16"] = in_bf16;
    return result;
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const auto [weight, lengths, gates, outputs_before, cells_before] =
        std::tie(saved[0], saved[1], saved[2], saved[3], saved[4]);
    const bool in_bf16 = context->saved_data["in_bf16"].toBool();
    const Packing packing(lengths);
    const int64_t width = weight.size(1);
    const Tensor to_result = gradients[0].contiguous();
    const Tensor to_rows = to_result.flatten(0, 1).index_select(0, packing.places(to_result.size(1)));
    const Tensor to_outputs = to_result.select(1, -2).index_select(0, packing.ranking());
    const Tensor to_cells = to_result.select(1, -1).index_select(0, packing.ranking());
    const Tensor to_sums = at::empty_like(gates);
    {
      const PackedFactor recurrent(weight, in_bf16);
      for (int64_t step = packing.steps() - 1; step >= 0; --step) {
        const Tensor to_running = to_outputs.narrow(0, 0, packing.running(step)).add_(packing.rows_at(step, to_rows));
        packing.for_each_row(step, width, [&](int64_t rank, int64_t row) {
          reverse_cell(width, row_of(gates, row), row_of(cells_before, row),
                       {row_of(to_outputs, rank), row_of(to_cells, rank), row_of(to_sums, row)});
        });
        if (step > 0 || context->needs_input_grad(1))
          recurrent.multiply(packing.rows_at(step, to_sums), to_running, false);
      }
    }
    const Tensor by_rank = at::stack({to_outputs, to_cells}, 1);
    Tensors found = {to_sums,
                     context->needs_input_grad(1) ? by_rank.index_copy(0, packing.ranking(), by_rank) : Tensor(),
                     context->needs_input_grad(2) ? product(to_sums.t(), outputs_before, in_bf16) : Tensor()};
    found.resize(6);
    return found;
  }
};

}  // namespace

Tensor packed_lstm(const Tensor& input, const Tensor& lengths, const Tensor& state, const LstmParameters& parameters) {
  const bool in_bf16 = input.scalar_type() == at::kBFloat16;
  const Tensor rows = input.flatten(0, 1).index_select(0, Packing(lengths).places(input.size(1))).to(at::kFloat);
  const Tensor input_sums = affine(rows, parameters.input_weight, parameters.bias, in_bf16);
  return Recurrence::apply(input_sums, state.to(at::kFloat), parameters.recurrent_weight, lengths, input.size(1),
                           in_bf16)
      .to(input.scalar_type());
}

}  // namespace candor::ops
