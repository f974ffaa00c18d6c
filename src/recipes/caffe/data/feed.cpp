#include "recipes/caffe/data/feed.h"

#include <fmt/format.h>

#include "diag/phrases.h"
#include "media/image.h"

namespace candor::caffe {
namespace {

constexpr int64_t kMostSamplesTried = 200;

const std::map<std::string, std::string_view> kParamOfDataLayer = {{"Data", "data_param"},
                                                                   {"HDF5Data", "hdf5_data_param"},
                                                                   {"ImageData", "image_data_param"},
                                                                   {"Input", "input_param"},
                                                                   {"VideoData", "video_data_param"}};

Framing framing_from(const Fields& param, bool is_video) {
  Framing framing{.channels = param.is_on("is_color", true) ? 3 : 1,
                  .height = param.integer("new_height", 0),
                  .width = param.integer("new_width", 0)};
  if (is_video) framing.length = param.positive("new_length", 1);
  if ((framing.height == 0) != (framing.width == 0))
    param.refuse(framing.height == 0 ? "new_width" : "new_height", "only one of new_height and new_width is given",
                 "give both, or neither");
  if (!has_at_most(Shape{framing.height, framing.width, framing.length.value_or(1)}, 8 * media::kMostPixels))
    param.refuse("new_height", "a sample would have more than 500 million pixels", "make it smaller");
  return framing;
}

void require_lmdb(const Path& path, const Fields& param) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) throw_unreadable(path, ENOENT);
  if (!std::filesystem::exists(path / "CURRENT", ignored)) return;
  throw Fault({.code = Code::FileMalformed,
               .where = param.origin("source"),
               .message = fmt::format("'{}' is a LevelDB", path.string()),
               .cause = "a LevelDB can't be opened without writing to it, so candor reads only LMDBs",
               .fix = "make it again with convert_imageset --backend lmdb"});
}

class FeedOpener {
 public:
  FeedOpener(const NetDefinition& net, const FeedOptions& options, Findings& data_findings)
      : net_(net), options_(options), data_findings_(data_findings) {}

  void add(const Fields& layer) {
    Feed feed{.layer = layer.text("name"), .origin = layer.origin("name")};
    for (const auto& top : layer.texts("top")) feed.tops.push_back(top.value);
    if (feed.tops.empty()) return;
    const std::string type = layer.text("type");
    if (type != "Input" && type != "HDF5Data" && feed.tops.size() > 2) return;  // the net reports it
    const Fields param = layer.message(kParamOfDataLayer.at(type));
    if (type == "Input") {
      add_inputs(feed, param);
      return;
    }
    const Sourced<std::string> source = param.required_text("source");
    feed.origin = source.origin;
    feed.batch_size = param.positive(
        "batch_size", type == "ImageData" || type == "VideoData" ? std::optional<int64_t>(1) : std::nullopt);
    feed.shuffles = type != "Data" && param.is_on("shuffle");
    const Path path = net_.places.find(source.value);
    if (type == "HDF5Data") {
      if (layer.has("transform_param"))
        layer.refuse("transform_param", "HDF5Data does not transform its data",
                     "remove transform_param, and add a Power or Scale layer");
      open(feed, {}, [&] {
        return hdf5_source(read_file_list(path, net_.places), feed.tops, options_.skip_bad, data_findings_);
      });
      return;
    }
    feed.has_pictures = true;
    feed.most_skipped = param.integer("rand_skip", 0);
    const Fields transform = layer.message("transform_param");
    read_transform(feed, transform);
    if (type == "Data") {
      const bool in_colour = param.is_on("force_encoded_color");
      const int channels = transform.is_on("force_gray") ? 1 : transform.is_on("force_color") || in_colour ? 3 : 0;
      std::ignore = param.text("backend");  // the folder's contents decide
      const int64_t means = std::ssize(feed.transform.mean_values);
      const int64_t told_channels = channels == 1 ? 1 : means > 1 ? means : 3;
      open(feed, told_shape(feed, {.channels = told_channels}), [&] {
        require_lmdb(path, param);
        return lmdb_source(path, channels, feed.transform);
      });
      return;
    }
    const Framing framing = framing_from(param, type == "VideoData");
    const std::string root = param.text("root_folder");
    open(feed, told_shape(feed, framing), [&] {
      return listed_source(
          read_sample_list(path, root, type == "VideoData", net_.places, options_.skip_bad, data_findings_), framing,
          feed.transform);
    });
  }

  std::vector<Feed> feeds;

 private:
  void add_inputs(const Feed& all, const Fields& param) {
    const std::vector<Fields> shapes = param.messages("shape");
    for (size_t i = 0; i < all.tops.size(); ++i) {
      const auto given = options_.given_shapes.find(all.tops[i]);
      Shape shape = shapes.size() == 1 || shapes.size() == all.tops.size()
                        ? shapes[std::min(i, shapes.size() - 1)].integers("dim")
                        : Shape();
      if (given != options_.given_shapes.end()) shape = given->second;
      if (shape.empty() || !has_at_most(shape, INT32_MAX) || count_of(shape) == 0)
        param.refuse("shape", fmt::format("the input '{}' has no usable shape", all.tops[i]),
                     "give each input one shape of positive lengths, with fewer than 2^31 values");
      const Shape sample(shape.begin() + 1, shape.end());
      feeds.push_back({.layer = all.layer,
                       .origin = all.origin,
                       .tops = {all.tops[i]},
                       .batch_size = shape[0],
                       .shapes = {sample},
                       .raw_shape = sample,
                       .is_input = true});
    }
  }

  void read_transform(Feed& feed, const Fields& fields) {
    feed.transform = transform_from(fields, net_.is_training);
    if (!fields.has("mean_file")) return;
    const Sourced<std::string> file = fields.required_text("mean_file");
    if (options_.given_shapes.contains(feed.tops[0])) return;
    try {
      feed.transform.mean = read_mean(net_.places.find(file.value));
    } catch (const Fault& fault) {
      Finding finding = fault.finding();
      finding.where = in_layer(file.origin, feed.layer);
      data_findings_.add_grouped(file.value, finding);
    }
  }

  // A sample's shape before the transform, as far as the layer's own fields tell.
  static Shape told_shape(const Feed& feed, const Framing& framing) {
    const Transform& transform = feed.transform;
    Shape shape = {framing.channels, framing.height, framing.width};
    if (framing.height == 0) shape = {framing.channels, transform.crop, transform.crop};
    if (framing.height == 0 && transform.mean && transform.mean->shape.size() == 3) shape = transform.mean->shape;
    if (framing.length) shape.insert(shape.begin() + 1, *framing.length);
    return shape.back() == 0 ? Shape() : shape;
  }

  bool take_given_shapes(Feed& feed) const {
    if (!options_.given_shapes.contains(feed.tops[0])) return false;
    feed.batch_size = options_.given_shapes.at(feed.tops[0])[0];
    for (const std::string& top : feed.tops) {
      const auto given = options_.given_shapes.find(top);
      feed.shapes.push_back(
          given == options_.given_shapes.end() ? Shape() : Shape(given->second.begin() + 1, given->second.end()));
    }
    feed.raw_shape = feed.shapes[0];
    return true;
  }

  void open(Feed& feed, const Shape& told, const std::function<std::shared_ptr<Source>()>& open_source) {
    std::optional<Finding> fault;
    if (!take_given_shapes(feed)) {
      const size_t earlier = data_findings_.all().size();
      try {
        feed.source = open_source();
        find_shapes(feed);
        if (feed.source->size() == 0 && data_findings_.all().size() == earlier && !data_findings_.has_errors())
          fault = {.code = Code::NoSamples,
                   .where = feed.origin,
                   .message = "the source has no samples",
                   .fix = "name one that has"};
      } catch (const Fault& error) {
        fault = error.finding();
        if (fault->code == Code::FileMissing) fault->where = feed.origin;
      }
    }
    if (feed.shapes.empty() && !told.empty() && feed.transform.crop <= std::min(told.back(), told[told.size() - 2])) {
      feed.raw_shape = told;
      feed.shapes = {Transform{.crop = feed.transform.crop}.shape_after(told), {}};
      feed.shapes.resize(feed.tops.size());
    }
    if (fault) {
      fault->where.layer = feed.layer;
      fault->related.push_back(
          {.note = feed.shapes.empty()
                       ? fmt::format("its samples' shapes are unknown, and so are those that follow; --input-shape "
                                     "{}=NxCxHxW gives them",
                                     feed.tops[0])
                       : fmt::format("the net is checked on generated samples of {}", shape_text(feed.shapes[0]))});
      data_findings_.add_grouped(fault->message, *fault);
    }
    feeds.push_back(std::move(feed));
  }

  const NetDefinition& net_;
  const FeedOptions& options_;
  Findings& data_findings_;
};

}  // namespace

void find_shapes(Feed& feed) {
  for (int64_t row = 0; row < std::min(feed.source->size(), kMostSamplesTried); ++row) {
    try {
      std::vector<Shape> shapes = feed.source->raw_shapes(row);
      feed.raw_shape = shapes[0];
      if (shapes[0].size() >= 3) shapes[0] = feed.transform.shape_after(shapes[0]);
      shapes.resize(feed.tops.size());
      feed.shapes = std::move(shapes);
      return;
    } catch (const Fault& fault) {
      if (fault.finding().code == Code::FeatureMissing) return;
    }
  }
}

std::vector<Feed> open_feeds(const NetDefinition& net, const FeedOptions& options, Findings& findings,
                             Findings& data_findings) {
  FeedOpener opener(net, options, data_findings);
  for (const LayerText& text : net.layers) {
    const Fields layer(*text);
    if (is_flawed(*text) || !kParamOfDataLayer.contains(layer.text("type"))) continue;
    try {
      opener.add(layer);
    } catch (const Fault& fault) {
      Finding finding = fault.finding();
      finding.where.layer = layer.text("name");
      findings.add(finding);
      text->fields.emplace_back();  // marks it as flawed, so that it is not reported again
    }
  }
  if (options.batch_size && !opener.feeds.empty()) {
    const int64_t old = opener.feeds.front().batch_size;
    for (Feed& feed : opener.feeds) feed.batch_size = feed.batch_size == old ? *options.batch_size : feed.batch_size;
  }
  return std::move(opener.feeds);
}

}  // namespace candor::caffe
