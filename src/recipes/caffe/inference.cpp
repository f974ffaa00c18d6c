#include "recipes/caffe/inference.h"

#include "engine/pretrained/tensor_file.h"
#include "formats/paths.h"
#include "media/image_files.h"
#include "recipes/caffe/flags.h"
#include "recipes/caffe/options.h"
#include "recipes/caffe/snapshots.h"

namespace candor::caffe {
namespace {

std::vector<Feed> test_feeds(const Config& config, const Request& request) {
  Findings about_net;
  std::optional<Project> project = read_project(config, Purpose::Applying, {}, about_net, request.findings);
  if (!project) throw Fault(about_net.all().back());
  std::vector<Feed>& feeds = project->setups[project->applied].feeds;
  if (request.findings.has_errors() ||
      std::ranges::all_of(feeds, [](const Feed& feed) { return feed.source != nullptr; }))
    return std::move(feeds);
  throw Fault({.code = Code::Usage,
               .message = "the net has no data of its own to predict on",
               .fix = "name pictures, videos or HDF5 files"});
}

Config naming(Config config, const std::string& prototxt) {
  const ProtoField root = parse_prototxt(TextFile::read(prototxt));
  const bool is_net = Fields(root).has("layer") || Fields(root).has("layers");
  config.erase(is_net ? opt::kSolver : opt::kModel);
  config.set(is_net ? opt::kModel : opt::kSolver, {prototxt});
  return config;
}

void add_images(const std::string& input, std::vector<ListedSample>& samples, Findings& findings) {
  const auto add = [&](const std::string& file) {
    samples.push_back({.path = file, .origin = {.file = file, .sample = file}});
  };
  if (!is_folder(input)) {
    add(input);
    return;
  }
  for (const Path& image : media::require_images(input, findings)) add(input / image);
}

void add_clips(const std::string& input, const Framing& framing, std::vector<ListedSample>& samples) {
  const int64_t frames = media::inspect(media::video_or_frames(input)).frames;
  for (int64_t first = 1; first == 1 || first + *framing.length - 1 <= frames; first += *framing.length)
    samples.push_back(
        {.path = input, .first_frame = first, .origin = {.file = input, .sample = fmt::format("{}:{}", input, first)}});
}

Feed media_feed(std::span<const std::string> inputs, const std::vector<std::string>& tops, const Blueprint& blueprint,
                const Model& model, const Request& request) {
  const Config& config = request.config;
  const Net& net = blueprint.nets[blueprint.applied];
  const Value& value = *std::ranges::find(net.values, tops.at(0), &Value::name);
  const Shape& input = *value.shape;
  if (tops.size() > 1 || input.size() < 4 || input.size() > 5 || (input[1] != 1 && input[1] != 3)) {
    throw Fault({.code = Code::Usage,
                 .where = {.file = inputs.front()},
                 .message = fmt::format("the net takes {}, the first of {}, and so no single picture or clip",
                                        quoted_list(tops), shape_text(input)),
                 .fix = "put its inputs into an HDF5 file, under those names"});
  }
  Feed feed{.tops = tops,
            .batch_size = input[0],
            .transform = transform_for(net.nodes[value.writer], input, blueprint, model.parameters.values(), config),
            .has_pictures = true};
  const Shape& size = feed.transform.mean                                         ? feed.transform.mean->shape
                      : blueprint.raw_shape.size() > 2 && feed.transform.crop > 0 ? blueprint.raw_shape
                                                                                  : input;
  Framing framing{input[1], input.size() == 5 ? std::optional(input[2]) : std::nullopt, size[size.size() - 2],
                  size.back()};
  if (config.is_on(opt::kKeepSize)) {
    framing.height = framing.width = feed.transform.crop = 0;
    feed.batch_size = 1;
  }
  std::vector<ListedSample> samples;
  for (const std::string& name : inputs)
    framing.length ? add_clips(name, framing, samples) : add_images(name, samples, request.findings);
  feed.source = listed_source(std::move(samples), framing, feed.transform);
  return feed;
}

Feed hdf5_feed(const Path& file, const std::vector<std::string>& tops, const Net& net, Findings& findings) {
  return {.tops = tops,
          .batch_size = std::ranges::find(net.values, tops[0], &Value::name)->shape->front(),
          .source = hdf5_source({{file}}, tops, false, findings)};
}

}  // namespace

const Node* hdf5_output_of(const Net& net) {
  const auto found = std::ranges::find(net.nodes, "HDF5Output", &Node::type_name);
  return found == net.nodes.end() ? nullptr : &*found;
}

std::vector<size_t> wanted_values(const Net& net, const Config& config) {
  std::vector<size_t> wanted;
  for (const std::string& name : listed_in(config, opt::kBlobs)) {
    if (!net.find(name))
      throw Fault({.code = Code::BlobUnknown,
                   .where = config.origin(opt::kBlobs),
                   .message = fmt::format("the net has no blob '{}'", name),
                   .fix = advice_among(name, net.blob_names())});
    wanted.push_back(*net.find(name));
  }
  if (!wanted.empty()) return wanted;
  if (const Node* writer = hdf5_output_of(net)) return writer->bottoms;
  for (size_t value = 0; value < net.values.size(); ++value) {
    const Node& writer = net.nodes[net.values[value].writer];
    if (!net.values[value].readers.empty() || writer.is_data()) continue;
    const bool compares = writer.type->role == LayerType::Role::Loss || writer.type_name == "Accuracy";
    const size_t shown = compares ? writer.bottoms[0] : value;
    if (std::ranges::count(wanted, shown) == 0) wanted.push_back(shown);
  }
  return wanted;
}

std::vector<std::string> needed_tops(const Net& net, const std::vector<size_t>& wanted) {
  const std::vector<bool> is_needed = needed_nodes(net, wanted);
  std::vector<std::string> tops;
  for (size_t index = 0; index < net.values.size(); ++index) {
    const Value& value = net.values[index];
    const bool is_read = std::ranges::any_of(value.readers, [&](size_t reader) { return is_needed[reader]; });
    if (net.nodes[value.writer].is_data() && (is_read || std::ranges::count(wanted, index) > 0))
      tops.push_back(value.name);
  }
  return tops;
}

Transform transform_for(const Node& layer, const Shape& input, const Blueprint& blueprint,
                        const nn::NamedTensors& weights, const Config& config) {
  Transform transform = transform_from(layer.fields().message("transform_param"), false);
  transform.mirrors = false;
  if (!blueprint.mean_shape.empty())
    transform.mean = array_from(nn::find_tensor(weights, kMeanName).view(blueprint.mean_shape));
  if (config.has(opt::kMeanFile) || config.has(opt::kMeanValue))
    transform = {.scale = transform.scale, .crop = transform.crop};
  if (config.has(opt::kMeanFile)) transform.mean = read_mean(config.value(opt::kMeanFile));
  for (const std::string& word : listed_in(config, opt::kMeanValue)) {
    if (!proto_number(word))
      throw Fault({.code = Code::Usage,
                   .where = config.origin(opt::kMeanValue),
                   .message = fmt::format("'{}' is no number", word),
                   .fix = "write it as 104,117,123"});
    transform.mean_values.push_back(*proto_number(word));
  }
  if (config.has(opt::kPixelScale)) transform.scale = config.value(opt::kPixelScale);
  if (transform.mean && transform.mean->shape.back() != input.back()) transform.crop = input.back();
  return transform;
}

std::vector<Setup> setups_for(std::span<const std::string> inputs, const std::vector<std::string>& tops,
                              const Blueprint& blueprint, const Model& model, const Request& request) {
  const Config& config = request.config;
  const std::shared_ptr<const Net> net(std::shared_ptr<void>(), &blueprint.nets[blueprint.applied]);
  if (inputs.empty()) return {{net, test_feeds(config, request)}};
  if (tops.empty())
    throw Fault({.code = Code::Usage, .message = "those blobs depend on no input", .fix = "name no inputs"});
  const auto is_prototxt = [](const std::string& input) { return folded_extension(input) == ".prototxt"; };
  std::vector<Setup> setups;
  while (!inputs.empty()) {
    const size_t media =
        std::ranges::find_if(inputs, [&](const std::string& input) { return is_prototxt(input) || is_hdf5(input); }) -
        inputs.begin();
    if (media == 0 && is_prototxt(inputs.front())) {
      setups.push_back({net, test_feeds(naming(config, inputs.front()), request)});
    } else {
      Feed feed = media > 0 ? media_feed(inputs.first(media), tops, blueprint, model, request)
                            : hdf5_feed(inputs.front(), tops, *net, request.findings);
      if (config.is_explicit(opt::kBatchSize) && !config.is_on(opt::kKeepSize))
        feed.batch_size = config.value(opt::kBatchSize);
      feed.layer = inputs.front();
      find_shapes(feed);
      setups.push_back({net, {std::move(feed)}});
    }
    inputs = inputs.subspan(std::max<size_t>(media, 1));
  }
  return setups;
}

}  // namespace candor::caffe
