// The source of the ImageData and VideoData layers.
#include <fmt/format.h>

#include <array>
#include <map>
#include <numeric>

#include "diag/phrases.h"
#include "formats/digest.h"
#include "formats/json.h"
#include "formats/unchanged.h"
#include "media/facts_json.h"
#include "media/frame_files.h"
#include "media/opencv.h"
#include "recipes/caffe/data/source.h"

namespace candor::caffe {
namespace {

struct Footage {
  media::ClipFile file;
  media::ClipFacts facts;
  int64_t first_number = 1;  // a folder's frames may be numbered from 0
};

int64_t first_number_in(const media::ClipFile& file) {
  if (file.storage != media::Storage::Images) return 1;
  const std::string name = media::frame_names(file.path).front();
  const std::string stem = name.substr(0, name.find_last_of("0123456789") + 1);
  return stem.ends_with('0') ? 0 : 1;
}

class ListedSource final : public Source {
 public:
  ListedSource(std::vector<ListedSample> samples, const Framing& framing, Transform transform)
      : samples_(std::move(samples)), framing_(framing), transform_(std::move(transform)) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(samples_); }
  [[nodiscard]] Origin origin(int64_t row) const override { return samples_[row].origin; }

  [[nodiscard]] std::vector<Array> load(int64_t row, Rng rng) const override {
    const ListedSample& sample = samples_[row];
    Array raw;
    if (framing_.length) {
      const Footage& footage = footage_.at(sample.path);
      raw.shape = shape_for(footage.facts.height, footage.facts.width);
      std::vector<int64_t> frames(*framing_.length);
      std::iota(frames.begin(), frames.end(), sample.first_frame - footage.first_number);
      media::read_frames(footage.file, footage.facts, frames, [&](int64_t frame, const media::ImageView& picture) {
        put_frame(picture, frame - frames[0], raw);
      });
    } else {
      require_unchanged(sample.path);
      const media::Image image = media::opencv_read(sample.path, static_cast<int>(framing_.channels));
      raw.shape = shape_for(image.view().height, image.view().width);
      put_frame(image.view(), 0, raw);
    }
    return {transform_.apply(raw, rng), Array{{}, {sample.label}}};
  }

  [[nodiscard]] std::vector<Shape> raw_shapes(int64_t row) const override {
    if (framing_.height > 0) return {shape_for(0, 0), {}};
    const media::ClipFacts facts = footage_of(samples_[row].path).facts;
    return {shape_for(facts.height, facts.width), {}};
  }

  [[nodiscard]] std::vector<Part> parts() const override {
    std::vector<Part> all;
    std::map<Path, size_t> by_file;
    for (int64_t row = 0; row < size(); ++row) {
      const ListedSample& sample = samples_[row];
      const auto [place, is_new] = by_file.try_emplace(sample.path, all.size());
      if (is_new)
        all.push_back({sample.path, {}, fmt::format("{} {}", shape_text(shape_for(0, 0)), transform_.description())});
      all[place->second].rows.push_back(row);
      all[place->second].description += fmt::format(" {}:{}", sample.first_frame, sample.label);
    }
    return all;
  }

  Json inspect(const Part& part, RowSink& sink) const override {
    const Footage footage = footage_of(part.file);
    const Shape shape = transform_.shape_after(shape_for(footage.facts.height, footage.facts.width));
    for (int64_t index = 0; index < std::ssize(part.rows); ++index) {
      const ListedSample& sample = samples_[part.rows[index]];
      const int64_t last = sample.first_frame + framing_.length.value_or(1) - 1;
      const int64_t last_there = footage.first_number + footage.facts.frames - 1;
      if (sample.first_frame >= footage.first_number && last <= last_there) {
        sink.add(index, std::array<std::span<const float>, 2>{{{}, {&sample.label, 1}}}, shape, footage.facts.digest);
        continue;
      }
      sink.fail(index,
                {.code = Code::SegmentOutOfRange,
                 .message = fmt::format("the line asks for frames {} to {} of '{}', which has {} to {}",
                                        sample.first_frame, last, part.file.string(), footage.first_number, last_there),
                 .fix = last > last_there ? "start earlier, or remove the line" : "count frames from 1"});
    }
    return {{"clip", footage.facts}, {"first", footage.first_number}};
  }

  void learn(const Part& part, const Json& facts) override {
    if (framing_.length)
      footage_[part.file] = {media::video_or_frames(part.file), facts.at("clip").get<media::ClipFacts>(),
                             facts.at("first")};
  }

 private:
  [[nodiscard]] Shape shape_for(int64_t height, int64_t width) const {
    Shape shape = framing_.height > 0 ? Shape{framing_.channels, framing_.height, framing_.width}
                                      : Shape{framing_.channels, height, width};
    if (framing_.length) shape.insert(shape.begin() + 1, *framing_.length);
    return shape;
  }

  [[nodiscard]] Footage footage_of(const Path& path) const {
    if (framing_.length) {
      const media::ClipFile file = media::video_or_frames(path);
      return {file, media::inspect(file), first_number_in(file)};
    }
    const media::Image image = media::opencv_read(path, static_cast<int>(framing_.channels));
    const media::ImageView picture = image.view();
    return {.facts = {.frames = 1,
                      .width = picture.width,
                      .height = picture.height,
                      .digest = Digest().add(read_file(path)).hex()}};
  }

  std::vector<ListedSample> samples_;
  Framing framing_;
  Transform transform_;
  std::map<Path, Footage> footage_;
};

}  // namespace

std::shared_ptr<Source> listed_source(std::vector<ListedSample> samples, const Framing& framing,
                                      const Transform& transform) {
  return std::make_shared<ListedSource>(std::move(samples), framing, transform);
}

}  // namespace candor::caffe
