#include <fmt/format.h>

#include <array>
#include <numeric>

#include "formats/json.h"
#include "formats/unchanged.h"
#include "media/lmdb/records.h"
#include "media/opencv.h"
#include "recipes/caffe/data/source.h"
#include "weights/caffe_files.h"
#include "weights/malformed.h"

namespace candor::caffe {
namespace {

constexpr int64_t kRecordsInAPart = 4096;

class LmdbSource final : public Source {
 public:
  LmdbSource(const Path& path, int channels, Transform transform)
      : path_(path),
        file_(std::filesystem::is_directory(path) ? path / "data.mdb" : path),
        records_(media::read_lmdb(path)),
        channels_(channels),
        transform_(std::move(transform)) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(records_.all); }
  [[nodiscard]] Origin origin(int64_t row) const override {
    return {.file = path_.string(), .sample = std::string(records_.all[row].key)};
  }

  [[nodiscard]] std::vector<Array> load(int64_t row, Rng rng) const override {
    require_unchanged(file_);
    const weights::Datum datum = datum_at(row);
    return {transform_.apply(pixels_of(datum, row), rng), Array{{}, {static_cast<float>(datum.label)}}};
  }

  [[nodiscard]] std::vector<Shape> raw_shapes(int64_t row) const override {
    return {pixels_of(datum_at(row), row).shape, {}};
  }

  [[nodiscard]] std::vector<Part> parts() const override {
    std::vector<Part> all;
    for (int64_t first = 0; first < size(); first += kRecordsInAPart) {
      Part& part = all.emplace_back(file_, std::vector<int64_t>(std::min(kRecordsInAPart, size() - first)),
                                    fmt::format("{} {} opencv {}", first, channels_, transform_.description()));
      std::iota(part.rows.begin(), part.rows.end(), first);
    }
    return all;
  }

  Json inspect(const Part& part, RowSink& sink) const override {
    for (int64_t index = 0; index < std::ssize(part.rows); ++index) {
      try {
        const weights::Datum datum = datum_at(part.rows[index]);
        const auto label = static_cast<float>(datum.label);
        const Shape shape =
            transform_.shape_after(datum.is_encoded ? pixels_of(datum, part.rows[index]).shape : datum.shape);
        const std::string_view floats(reinterpret_cast<const char*>(datum.floats.data()),
                                      datum.floats.size() * sizeof(float));
        const std::array<std::span<const float>, 2> stored = {datum.floats, {&label, 1}};
        sink.add(index, stored, shape, datum.bytes.empty() ? floats : datum.bytes);
      } catch (const Fault& fault) {
        sink.fail(index, fault.finding());
      }
    }
    return {};
  }

 private:
  [[nodiscard]] media::Place place_of(int64_t row) const {
    return {path_, fmt::format("record '{}'", records_.all[row].key)};
  }

  [[nodiscard]] weights::Datum datum_at(int64_t row) const {
    try {
      return weights::parse_datum(records_.all[row].value);
    } catch (const weights::Malformed& malformed) {
      throw media::fault_at(Code::SampleUnreadable, place_of(row), "is not a Datum", malformed.cause,
                            "write the LMDB again");
    }
  }

  [[nodiscard]] Array pixels_of(const weights::Datum& datum, int64_t row) const {
    if (!datum.is_encoded && datum.bytes.empty()) return {datum.shape, datum.floats};
    const auto* bytes = reinterpret_cast<const uint8_t*>(datum.bytes.data());
    if (!datum.is_encoded) return {datum.shape, {bytes, bytes + datum.bytes.size()}};
    const media::Image image = channels_ > 0 ? media::opencv_decode(datum.bytes, place_of(row), channels_)
                                             : media::opencv_decode_unchanged(datum.bytes, place_of(row));
    const media::ImageView picture = image.view();
    Array pixels{{picture.channels, picture.height, picture.width}};
    put_frame(picture, 0, pixels);
    return pixels;
  }

  Path path_;
  Path file_;
  media::Records records_;
  int channels_;
  Transform transform_;
};

}  // namespace

std::shared_ptr<Source> lmdb_source(const Path& path, int channels, const Transform& transform) {
  return std::make_shared<LmdbSource>(path, channels, transform);
}

}  // namespace candor::caffe
