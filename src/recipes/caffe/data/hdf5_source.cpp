#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <numeric>

#include "diag/phrases.h"
#include "formats/json.h"
#include "formats/unchanged.h"
#include "media/hdf5/numbers.h"
#include "recipes/caffe/data/source.h"

namespace candor::caffe {
namespace {

constexpr size_t kMostOpenFiles = 8;
constexpr int64_t kValuesReadAtOnce = 1 << 22;

Shape without_rows(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }
Shape reversed(const Shape& shape) { return {shape.rbegin(), shape.rend()}; }

struct StoredFile {
  Path path;
  std::vector<Shape> shapes;  // of each top's data set
  int64_t first_row = 0;
};

std::string shapes_text(const StoredFile& file, const std::vector<std::string>& tops) {
  std::vector<std::string> parts;
  parts.reserve(tops.size());
  for (size_t i = 0; i < tops.size(); ++i)
    parts.push_back(fmt::format("'{}' is {}", tops[i], shape_text(file.shapes[i])));
  return fmt::format("{}", fmt::join(parts, " and "));
}

Finding reversed_axes(const StoredFile& file, const std::vector<std::string>& tops) {
  return {.code = Code::AxesReversed,
          .where = {.file = file.path.string()},
          .message = fmt::format("the samples in '{}' seem to lie along the last axis: {}", file.path.string(),
                                 shapes_text(file, tops)),
          .cause = "MATLAB stores an array's axes in reverse order",
          .fix = fmt::format("write it so that '{}' reads {}; in MATLAB, put the samples' axis last", tops[0],
                             shape_text(reversed(file.shapes[0])))};
}

// Detects reversed axes, by a shape that read backwards is many square images with few channels.
bool looks_reversed(const StoredFile& file) {
  const Shape& first = file.shapes[0];
  return first.size() >= 4 && first[0] == first[1] && first[0] > 4 && first[first.size() - 2] <= 4 &&
         first.back() > 4 && std::ranges::all_of(file.shapes, [&](const Shape& shape) {
           return shape.size() > 1 && shape.back() == first.back();
         });
}

StoredFile examine(const Path& path, const std::vector<std::string>& tops) {
  const auto contents = media::open_numbers(path);
  const std::vector<std::string> names = contents->names();
  StoredFile file{path};
  const auto refuse = [&](Code code, const std::string& problem, std::string fix) {
    throw Fault({.code = code,
                 .where = {.file = path.string()},
                 .message = fmt::format("'{}' {}", path.string(), problem),
                 .fix = std::move(fix)});
  };
  for (const std::string& top : tops) {
    if (std::ranges::count(names, top.substr(top.starts_with('/') ? 1 : 0)) == 0)
      refuse(Code::BlobUnknown, fmt::format("has no data set '{}', which the layer's top names", top),
             names.empty() ? "write the file again" : advice_among(top, names));
    const Shape& shape = file.shapes.emplace_back(contents->shape(top));
    if (shape.empty() || count_of(shape) == 0)
      refuse(Code::ShapeMismatch, fmt::format("has a '{}' of {}", top, shape_text(shape)),
             "give it a row for each sample");
  }
  const Shape& first = file.shapes[0];
  if (std::ranges::all_of(file.shapes, [&](const Shape& shape) { return shape[0] == first[0]; })) return file;
  if (std::ranges::all_of(file.shapes, [&](const Shape& shape) { return shape.back() == first.back(); }))
    throw Fault(reversed_axes(file, tops));
  refuse(Code::ShapeMismatch, "has data sets with different numbers of rows: " + shapes_text(file, tops),
         "give each one row for each sample");
  return file;
}

void require_like(const StoredFile& file, const StoredFile& first, const std::vector<std::string>& tops) {
  for (size_t i = 0; i < tops.size(); ++i) {
    if (without_rows(file.shapes[i]) == without_rows(first.shapes[i])) continue;
    if (without_rows(reversed(file.shapes[i])) == without_rows(first.shapes[i])) throw Fault(reversed_axes(file, tops));
    throw Fault({.code = Code::ShapeMismatch,
                 .where = {.file = file.path.string()},
                 .message = fmt::format("'{}' is {} in '{}', unlike in the files before it", tops[i],
                                        shape_text(file.shapes[i]), file.path.string()),
                 .fix = "give the samples of all the files one shape",
                 .related = {{{.file = first.path.string()}, "has " + shape_text(first.shapes[i])}}});
  }
}

class Hdf5Source final : public Source {
 public:
  Hdf5Source(std::vector<StoredFile> files, std::vector<std::string> tops)
      : files_(std::move(files)), tops_(std::move(tops)) {}

  [[nodiscard]] int64_t size() const override {
    return files_.empty() ? 0 : files_.back().first_row + files_.back().shapes[0][0];
  }

  [[nodiscard]] Origin origin(int64_t row) const override {
    const StoredFile& file = file_of(row);
    return {.file = file.path.string(),
            .sample = fmt::format("{}[{}]", file.path.filename().string(), row - file.first_row)};
  }

  [[nodiscard]] std::vector<Array> load(int64_t row, Rng /*rng*/) const override {
    const StoredFile& file = file_of(row);
    require_unchanged(file.path);
    std::vector<Array> arrays = read(*opened(file.path), row - file.first_row, 1);
    for (Array& array : arrays) array.shape = without_rows(array.shape);
    return arrays;
  }

  [[nodiscard]] std::vector<Shape> raw_shapes(int64_t row) const override {
    std::vector<Shape> shapes;
    std::ranges::transform(file_of(row).shapes, std::back_inserter(shapes), without_rows);
    return shapes;
  }

  [[nodiscard]] std::vector<Part> parts() const override {
    std::vector<Part> all;
    for (const StoredFile& file : files_) {
      Part& part = all.emplace_back(file.path, std::vector<int64_t>(file.shapes[0][0]),
                                    fmt::format("{}", fmt::join(tops_, "\n")));
      std::iota(part.rows.begin(), part.rows.end(), file.first_row);
    }
    return all;
  }

  Json inspect(const Part& part, RowSink& sink) const override {
    const auto contents = media::open_numbers(part.file);
    const Shape shape = raw_shapes(part.rows[0])[0];
    const int64_t block = 1 + (kValuesReadAtOnce / count_of(shape));
    for (int64_t first = 0; first < std::ssize(part.rows); first += block) {
      const int64_t count = std::min(block, std::ssize(part.rows) - first);
      const std::vector<Array> arrays = read(*contents, first, count);
      for (int64_t i = 0; i < count; ++i) {
        std::vector<std::span<const float>> rows;
        rows.reserve(arrays.size());
        for (const Array& array : arrays)
          rows.push_back(
              std::span(array.values).subspan(i * (array.values.size() / count), array.values.size() / count));
        // Blank patches and short vectors are alike by chance.
        const auto& largest = *std::ranges::max_element(rows, {}, &std::span<const float>::size);
        const bool is_distinctive =
            largest.size() >= 16 && std::ranges::adjacent_find(largest, std::not_equal_to()) != largest.end();
        sink.add(first + i, rows, shape,
                 {reinterpret_cast<const char*>(largest.data()), is_distinctive ? largest.size_bytes() : 0});
      }
    }
    return {};
  }

  [[nodiscard]] bool prefers_whole_parts() const override { return true; }

 private:
  [[nodiscard]] const StoredFile& file_of(int64_t row) const {
    return *std::prev(std::ranges::upper_bound(files_, row, {}, &StoredFile::first_row));
  }

  [[nodiscard]] std::vector<Array> read(const media::NumberFile& contents, int64_t first, int64_t count) const {
    std::vector<Array> arrays;
    arrays.reserve(tops_.size());
    for (const std::string& top : tops_) arrays.push_back(contents.read_rows(top, first, count));
    return arrays;
  }

  [[nodiscard]] std::shared_ptr<const media::NumberFile> opened(const Path& path) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& [known, contents] : open_) {
      if (known == path) return contents;
    }
    if (open_.size() == kMostOpenFiles) open_.pop_front();
    return open_.emplace_back(path, media::open_numbers(path)).second;
  }

  std::vector<StoredFile> files_;
  std::vector<std::string> tops_;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<Path, std::shared_ptr<const media::NumberFile>>> open_;
};

}  // namespace

std::shared_ptr<Source> hdf5_source(const std::vector<Sourced<Path>>& files, const std::vector<std::string>& tops,
                                    bool skip_bad, Findings& findings) {
  std::vector<StoredFile> usable;
  int64_t rows = 0;
  for (const auto& [path, origin] : files) {
    try {
      StoredFile file = examine(path, tops);
      if (!usable.empty()) require_like(file, usable.front(), tops);
      if (usable.empty() && looks_reversed(file)) {
        Finding doubt = reversed_axes(file, tops);
        doubt.severity = Severity::Warning;
        findings.add(doubt);
      }
      file.first_row = std::exchange(rows, rows + file.shapes[0][0]);
      usable.push_back(std::move(file));
    } catch (const Fault& fault) {
      Finding finding = fault.finding();
      if (origin.line > 0) finding.related.push_back({origin, "lists it"});
      findings.add_grouped(is_about_one_file(finding) ? path.string() : origin.file,
                           files.size() > 1 ? skippable(finding, skip_bad) : finding);
    }
  }
  return std::make_shared<Hdf5Source>(std::move(usable), tops);
}

}  // namespace candor::caffe
