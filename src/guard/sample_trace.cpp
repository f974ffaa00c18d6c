#include "guard/sample_trace.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "guard/state.h"

namespace candor::guard {
namespace {

constexpr size_t kMaxRecordsFollowed = 2000;

Region whole(const Operand& operand) {
  Region region{c10::DimVector(operand.rank(), 0), operand.sizes};
  for (int64_t& last : region.last) last = std::max<int64_t>(last - 1, 0);
  return region;
}

int64_t offset_of(const Operand& operand, const c10::DimVector& place) {
  return std::inner_product(place.begin(), place.end(), operand.strides.begin(), operand.offset);
}

// Returns the region of `operand` between two storage offsets, if both are elements of it.
std::optional<Region> region_between(const Operand& operand, int64_t from, int64_t to) {
  c10::DimVector axes(operand.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, std::greater(), [&](int64_t axis) { return operand.strides[axis]; });
  Region region = whole(operand);
  from -= operand.offset;
  to -= operand.offset;
  bool is_narrow = true;
  for (const int64_t axis : axes) {
    const int64_t stride = operand.strides[axis];
    if (operand.sizes[axis] == 1 || stride == 0) continue;
    if (from < 0 || to < 0 || std::max(from, to) / stride >= operand.sizes[axis]) return std::nullopt;
    if (is_narrow) std::tie(region.first[axis], region.last[axis]) = std::pair(from / stride, to / stride);
    is_narrow = is_narrow && from / stride == to / stride;
    from %= stride;
    to %= stride;
  }
  return from == 0 && to == 0 ? std::optional(region) : std::nullopt;
}

void copy_axis(Region& target, int64_t target_axis, const Region& source, int64_t source_axis) {
  target.first[target_axis] = source.first[source_axis];
  target.last[target_axis] = source.last[source_axis];
}

// Returns the region of an input from which a region of the output was computed.
Region region_in_input(const Record& record, const Operand& input, const Operand& output, const Region& region) {
  Region source = whole(input);
  if (record.operation->reorders) return source;
  if (record.operation->is_pointwise) {
    const int64_t shift = output.rank() - input.rank();
    for (int64_t axis = 0; shift >= 0 && axis < input.rank(); ++axis) {
      if (input.sizes[axis] == output.sizes[axis + shift]) copy_axis(source, axis, region, axis + shift);
    }
    return source;
  }
  // Other operators keep their leading dimensions, up to their `dim` argument.
  int64_t kept = record.dim.value_or(std::max<int64_t>(output.rank() - 1, 1));
  if (kept < 0) kept += record.inputs[0].rank();
  kept = std::min({kept, input.rank(), output.rank()});
  for (int64_t axis = 0; axis < kept && input.sizes[axis] == output.sizes[axis]; ++axis) {
    copy_axis(source, axis, region, axis);
  }
  return source;
}

// Returns the region of the first input that `index` or `index_select` copied to `region`.
std::optional<Region> selected_region(const Record& record, const Region& region) {
  if (record.inputs.size() != 2 || !record.dim) return std::nullopt;
  const Operand& input = record.inputs[0];
  const int64_t axis = *record.dim + (*record.dim < 0 ? input.rank() : 0);
  at::Tensor selector = record.inputs[1].live_tensor();
  if (!selector.defined() || selector.dim() == 0 || input.rank() == 0) return std::nullopt;
  const bool is_mask = selector.scalar_type() == at::kBool || selector.scalar_type() == at::kByte;
  const int64_t used_axes = is_mask ? 1 : selector.dim();
  selector = is_mask ? selector.nonzero() : selector.unsqueeze(-1);
  for (int64_t i = axis; i < axis + used_axes; ++i) {
    if (region.first[i] != region.last[i] || region.first[i] >= selector.size(0)) return std::nullopt;
    selector = selector[region.first[i]];
  }
  Region source = whole(input);
  for (int64_t i = 0; i < axis; ++i) copy_axis(source, i, region, i);
  for (int64_t i = 0; i < selector.size(0); ++i) {
    const auto index = selector[i].item<int64_t>();
    source.first[axis + i] = source.last[axis + i] = index + (index < 0 ? input.sizes[axis + i] : 0);
  }
  for (int64_t i = axis + selector.size(0); i < input.rank(); ++i) {
    copy_axis(source, i, region, i - selector.size(0) + used_axes);
  }
  return source;
}

class SampleTracer {
 public:
  std::vector<Trace> traces;

  // `row` is the earliest row of a larger tensor found so far. It is the result if no DataLoader is reached.
  void follow(const Operand& operand, const Region& region, std::optional<Trace> row) {
    const int64_t from = offset_of(operand, region.first);
    const int64_t to = offset_of(operand, region.last);
    if (operand.base_stride > 0 && from / operand.base_stride == to / operand.base_stride) {
      row = Trace{.leaf = from / operand.base_stride, .rows = operand.base_rows};
    }
    const size_t known = traces.size();
    for (const Record* writer = tape().find(operand.writer); writer != nullptr;) {
      const auto output = std::ranges::find(writer->outputs, operand.key(), &Operand::key);
      if (output == writer->outputs.end() || output->dtype != operand.dtype) break;
      const auto written = operand.numel() == 0 ? whole(*output) : region_between(*output, from, to);
      if (written) {
        enter(*writer, *output, *written, row);
        break;
      }
      const bool overlaps = from < to && output->offset <= to && offset_of(*output, whole(*output).last) >= from;
      if (overlaps) enter(*writer, *output, whole(*output), row);
      writer = tape().find(output->writer);  // This writer wrote another part of the storage.
    }
    if (row && traces.size() == known) traces.push_back(*row);
  }

 private:
  void enter(const Record& record, const Operand& output, const Region& region, const std::optional<Trace>& row) {
    if (record.batch != 0) {
      traces.push_back({.batch = record.batch, .leaf = record.leaf, .region = region});
      return;
    }
    if (record.operation->is_view && record.last_batch != 0 && output.rank() > 0) {
      traces.push_back(
          {.batch = record.last_batch, .leaf = Trace::kRebuilt, .rows = output.sizes[0], .region = region});
    }
    if (entered_.size() >= kMaxRecordsFollowed || !entered_.insert(record.id).second) return;
    if (output.numel() > 0 && record.is({"cat", "stack"})) return enter_joined(record, output, region, row);
    if (output.rank() == 1 && record.is({"sort"}) && region.first == region.last) {
      return enter_sorted(record, region, row);
    }
    if (output.numel() > 0 && record.is({"index", "index_select"})) {
      if (const auto source = selected_region(record, region)) {
        const Operand& input = record.inputs[0];
        const bool picks_row = record.dim == 0 && !input.requires_grad && tape().last_batch() == 0;
        return follow(input, *source, picks_row ? Trace{.leaf = source->first[0], .rows = input.sizes[0]} : row);
      }
    }
    if (!at::isFloatingType(output.dtype) && enter_moved(record, output, region, row)) return;
    for (const Operand& input : std::span(record.inputs).subspan(record.operation->overwrites ? 1 : 0)) {
      follow(input, region_in_input(record, input, output, region), row);
    }
  }

  // A label that is only moved belongs to its own sample, whatever computed the indices. Returns false if the values
  // lead to no sample.
  bool enter_moved(const Record& record, const Operand& output, const Region& region, const std::optional<Trace>& row) {
    const bool keeps_places = record.is({"index_put", "index_put_impl", "masked_fill"});
    if (!keeps_places && !record.is({"index", "index_select", "gather"})) return false;
    const size_t known = traces.size();
    const Operand& input = record.inputs.at(0);
    follow(input, keeps_places && input.sizes == output.sizes ? region : region_in_input(record, input, output, region),
           row);
    if (record.operation->mentions("put")) follow(record.inputs.back(), whole(record.inputs.back()), row);
    return traces.size() > known;
  }

  void enter_sorted(const Record& record, const Region& region, const std::optional<Trace>& row) {
    const at::Tensor order = record.outputs.at(1).live_tensor();
    if (!order.defined()) return;
    const auto place = order[region.first[0]].item<int64_t>();
    follow(record.inputs[0], {{place}, {place}}, row);
  }

  void enter_joined(const Record& record, const Operand& output, const Region& region,
                    const std::optional<Trace>& row) {
    const int64_t axis = *record.dim + (*record.dim < 0 ? output.rank() : 0);
    const bool is_stack = record.is({"stack"});
    int64_t start = 0;
    for (const Operand& input : record.inputs) {
      if (input.numel() == 0) continue;
      const int64_t length = is_stack ? 1 : input.sizes[axis];
      Region part = region;
      part.first[axis] = std::max<int64_t>(region.first[axis] - start, 0);
      part.last[axis] = std::min(region.last[axis] - start, length - 1);
      start += length;
      if (part.first[axis] > part.last[axis]) continue;
      if (is_stack) {
        part.first.erase(part.first.begin() + axis);
        part.last.erase(part.last.begin() + axis);
      }
      follow(input, part, row);
    }
  }

  std::unordered_set<RecordId> entered_;
};

std::vector<Trace> traces_of(const Operand& operand, const Region& region) {
  SampleTracer tracer;
  tracer.follow(operand, region, std::nullopt);
  return std::move(tracer.traces);
}

}  // namespace

SampleTraces trace_samples(const Operand& operand, std::span<const int64_t> elements) {
  if (elements.empty()) return {traces_of(operand, whole(operand))};
  SampleTraces found;
  for (const int64_t element : elements) {
    const c10::DimVector place = coordinates(operand.sizes, element);
    found.push_back(traces_of(operand, {place, place}));
  }
  return found;
}

Operand result_of(const Record& record, size_t output) {
  Operand result = record.outputs.at(output);
  result.writer = record.id;
  return result;
}

c10::DimVector coordinates(c10::IntArrayRef sizes, int64_t element) {
  c10::DimVector place(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0; element /= sizes[axis]) place[axis] = element % sizes[axis];
  return place;
}

}  // namespace candor::guard
