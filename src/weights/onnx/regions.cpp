#include "weights/onnx/regions.h"

#include "weights/onnx/operators.h"

namespace candor::onnx {
namespace {

// The half-open range of feature map cells in each bin, along one axis. Both are [R, bins].
struct BinEdges {
  Value begin;
  Value end;
};

// Rounds halves away from zero. ONNX's Round takes them to the even number.
Value round_half_away(const Value& x) {
  const Value exact = cast(x, Element::Float64);
  return op("Sign", {exact}) * op("Floor", {op("Abs", {exact}) + 0.5});
}

// This uses doubles and divides last, so that an edge exactly on a cell's border is not rounded across it.
BinEdges edges_of(const Value& start, const Value& extent, int64_t bins) {
  const auto count = static_cast<double>(bins);
  const Value edges = start + (range(start.graph->scalar(Element::Float64, count + 1)) * extent / count);
  return {op("Floor", {slice(edges, 1, 0, bins)}), op("Ceil", {slice(edges, 1, 1)})};
}

Value column_of(const Value& regions, int64_t index) { return slice(regions, 1, index, index + 1); }

}  // namespace

// Each bin's sum comes from the four corners of a summed-area table, which is in doubles to limit cancellation.
Value position_sensitive_means(const Value& maps, const Value& regions, int64_t depth, int64_t bins, double scale) {
  Graph& graph = *maps.graph;
  const Value planes = reshape(maps, Values{graph.integers({0, depth, bins * bins}), shape_of(maps, 2)});
  Value sums = cast(transpose(planes, {0, 2, 3, 4, 1}), Element::Float64);
  for (const double axis : {2, 3}) sums = op("CumSum", {sums, graph.scalar(Element::Int64, axis)});
  const Value table = reshape(pad(sums, 2, {1, 1}, {0, 0}), Integers{-1, depth});

  const auto cells_along = [&](int64_t low, const Value& length, int64_t other_axis) {
    const Value start = round_half_away(column_of(regions, low)) * scale;
    const Value stop = (round_half_away(column_of(regions, low + 2)) + 1) * scale;
    const auto [begin, end] = edges_of(start, maximum(stop - start, 0.1), bins);
    const auto inside = [&](const Value& edge) {
      return unsqueeze(cast(clamp(edge, 0, cast(length, Element::Float64)), Element::Int64), {other_axis});
    };
    return BinEdges{inside(begin), inside(end)};
  };
  const Value height = length_of(maps, 2);
  const Value width = length_of(maps, 3);
  const BinEdges rows = cells_along(2, height, 2);
  const BinEdges columns = cells_along(1, width, 1);
  const Value image = unsqueeze(cast(column_of(regions, 0), Element::Int64), {2});
  const Value plane =
      (image * (bins * bins)) + reshape(graph.integers(axes_from(0, bins * bins)), Integers{bins, bins});
  const auto sum_before = [&](const Value& row, const Value& column) {
    return gather(table, 0, (((plane * (height + 1)) + row) * (width + 1)) + column);
  };
  const auto band_before = [&](const Value& column) {
    const Value whole = sum_before(rows.end, column);
    return whole - sum_before(rows.begin, column);
  };
  const Value whole = band_before(columns.end);
  const Value sum = whole - band_before(columns.begin);
  const Value cells = maximum((rows.end - rows.begin) * (columns.end - columns.begin), 1);
  return transpose(cast(sum / unsqueeze(cast(cells, Element::Float64), {3}), Element::Float32), {0, 3, 1, 2});
}

// MaxRoiPool computes its bins in float32, which moves some edges by a cell. So each bin is passed as its own RoI.
Value largest_in_bins(const Value& maps, const Value& regions, int64_t rows, int64_t columns, double scale) {
  Graph& graph = *maps.graph;
  const Value places = round_half_away(regions * scale);
  const auto cells_along = [&](int64_t low, int64_t bins) {
    const Value start = column_of(places, low);
    return edges_of(start, maximum(column_of(places, low + 2) - start + 1, 1), bins);
  };
  const BinEdges down = cells_along(2, rows);
  const BinEdges across = cells_along(1, columns);
  const auto for_each_bin = [&](const Value& x, int64_t other_axis) {
    return op("Expand", {unsqueeze(cast(x, Element::Float32), {other_axis, 3}), graph.integers({rows, columns, 1})});
  };
  const Value bins =
      concat({for_each_bin(column_of(regions, 0), 1), for_each_bin(across.begin, 1), for_each_bin(down.begin, 2),
              for_each_bin(across.end - 1, 1), for_each_bin(down.end - 1, 2)},
             3);
  const Value pooled = op("MaxRoiPool", {maps, reshape(bins, Integers{-1, 5})}, {{"pooled_shape", Integers{1, 1}}});
  return transpose(reshape(pooled, Values{graph.integers({-1, rows, columns}), shape_of(maps, 1, 2)}), {0, 3, 1, 2});
}

}  // namespace candor::onnx
