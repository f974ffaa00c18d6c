#include "recipes/segment/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "diag/phrases.h"
#include "engine/carry_on.h"
#include "engine/holdout.h"
#include "formats/unicode.h"
#include "recipes/segment/options.h"
#include "recipes/segment/samples/choose_legend.h"
#include "recipes/segment/samples/listing.h"
#include "recipes/segment/samples/mask_values.h"
#include "recipes/segment/samples/split.h"

namespace candor::segment {
namespace {

// Fills in the samples of `data`. `known` is the legend of a trained model, or null.
void audit_pairs(Data& data, const Legend* known, bool is_new_run, const DataRequest& request) {
  Config& config = request.config;
  if (!names_data(config) && is_old_command(config)) config.choose("data", "data/train.h5");
  if (!names_data(config) || (config.has("data") && config.has("images"))) {
    throw Fault({.code = Code::Usage,
                 .message = names_data(config) ? "--data and --images both name the images" : "no data is named",
                 .fix = "pass --data DIR, --data FILE.h5, or --images DIR --masks DIR"});
  }
  const Path folder = data_origin(config).file;
  const auto masks = config.has("masks") ? std::optional(Path(config.text("masks"))) : std::nullopt;
  Pairs pairs = list_pairs(folder, masks, config.is_on("skip-bad"), request.findings);
  if (!pairs.test.empty() && !names_a_split(pairs.samples) && !config.has("fold") &&
      validates_on_test(config, is_new_run, pairs.test.front().image_origin(), request.findings)) {
    for (Sample& sample : std::exchange(pairs.test, {}))
      pairs.samples.emplace_back(std::move(sample)).side = Side::Validation;
  }
  InspectionSettings settings = request.settings(folder, data.legend.threshold);
  data.samples = inspect(std::move(pairs.samples), settings, request.findings);
  Findings of_test;
  settings.skip_bad = true;
  settings.scope += " test";
  if (!pairs.test.empty())
    std::ranges::move(inspect(std::move(pairs.test), settings, of_test), std::back_inserter(data.samples));
  add_test_findings(of_test, request.findings);

  reconcile_values(data.samples, known, request.findings);
  data.test = on_side(data.samples, Side::Test);
  std::erase_if(data.samples, [](const Sample& sample) { return sample.side == Side::Test; });
}

// Gives the legend a value for each of `classes`, and leaves out the masks that hold others.
void settle_values(Data& data, const std::optional<Sourced<int64_t>>& classes, const DataRequest& request) {
  const Config& config = request.config;
  std::vector<int32_t>& values = data.legend.values;
  if (classes && !values.empty() && std::ssize(values) != classes->value) {
    throw Fault({.code = Code::FlagConflict,
                 .where = config.origin("mask-values"),
                 .message = fmt::format("--mask-values lists {}, and the model has {}",
                                        counted(std::ssize(values), "value"), counted(classes->value, "class")),
                 .fix = "list one value for each class, the background's first",
                 .related = {{classes->origin, "sets the classes"}}});
  }
  choose_values(data.legend, data.samples, classes, request.findings);
  const Origin source = config.has("mask-values") ? config.origin("mask-values") : classes ? classes->origin : Origin();
  drop_unknown_values(data.samples, data.legend, source, config.is_on("skip-bad"), request.findings);
  for (int32_t spare = 0; classes && std::ssize(values) < classes->value; ++spare) {
    if (!data.legend.class_of(spare)) values.push_back(spare);
  }
}

void limit_to_test_size(Samples& samples, const DataRequest& request) {
  const Config& config = request.config;
  if (!config.has("test-size") || config.integer("test-size") < 0 || config.integer("test-size") >= std::ssize(samples))
    return;
  request.findings.add(
      {.code = Code::SamplesLeftOut,
       .where = config.origin("test-size"),
       .message = fmt::format("{} leaves out the last {} of the {}", config.as_typed("test-size"),
                              std::ssize(samples) - config.integer("test-size"), counted(std::ssize(samples), "image")),
       .fix = "leave the flag out to predict them all"});
  samples.resize(config.integer("test-size"));
}

// Results are filed under their sample's name.
void drop_repeated_names(Samples& samples, const DataRequest& request) {
  std::map<std::string, std::string> places;
  std::erase_if(samples, [&](const Sample& sample) {
    const std::string place = sample.image_source.place().text();
    const auto [first, is_new] = places.try_emplace(folded(sample.name), place);
    if (is_new) return false;
    request.findings.add_grouped(
        "name", skippable({.code = Code::SampleAmbiguous,
                           .where = sample.image_origin(),
                           .message = fmt::format("the results of {} and of {} would both be named '{}'", first->second,
                                                  place, sample.name),
                           .fix = "predict them in separate commands"},
                          request.config.is_on("skip-bad")));
    return true;
  });
}

}  // namespace

InspectionSettings DataRequest::settings(const Path& scope, std::optional<double> mask_threshold) const {
  std::error_code ignored;
  return {"segment " + std::filesystem::absolute(scope, ignored).string(), mask_threshold, threads,
          config.is_on("skip-bad")};
}

bool names_data(const Config& config) { return config.has("data") || config.has("images"); }

Origin data_origin(const Config& config) {
  const char* name = config.has("data") ? "data" : "images";
  return {.file = config.text(name), .flag = config.origin(name).flag};
}

Data gather_for_training(const DataRequest& request, const Spec* resumed) {
  const Config& config = request.config;
  Data data{.legend = legend_of_flags(config)};
  audit_pairs(data, resumed != nullptr ? &resumed->legend : nullptr, resumed == nullptr, request);
  if (!data.legend.ignored && data.legend.values.empty() && (resumed == nullptr || resumed->legend.ignored))
    data.legend.ignored = declared_ignored_value(data.samples, request.findings);
  std::optional<Sourced<int64_t>> classes;
  if (config.has("n-classes")) classes = {config.integer("n-classes"), config.origin("n-classes")};
  settle_values(data, classes, request);
  Findings of_test;
  drop_unknown_values(data.test, data.legend, {}, true, of_test);
  add_test_findings(of_test, request.findings);
  return data;
}

Data gather_for_scoring(const DataRequest& request, const Spec& spec, const Origin& weights) {
  Config& config = request.config;
  const bool is_new_data = config.typed("data") || config.typed("images");
  if (is_new_data)
    config.forget({"data", "images", "masks", "fold", "no-val", "train-size", "val-size", "validate-on-test"});
  Data data{.legend = legend_of_flags(config)};
  if (!data.legend.ignored) data.legend.ignored = spec.legend.ignored;
  audit_pairs(data, &spec.legend, is_new_data, request);
  // Two classes are the same two, whether the masks say 1 or 255. More are known only by their values.
  Legend stored = spec.legend;
  stored.ignored = data.legend.ignored;
  stored.threshold = data.legend.threshold;
  if (data.legend.values.empty() && (spec.classes > 2 || covers(stored, data.samples))) data.legend = stored;
  settle_values(data, Sourced<int64_t>{spec.classes, weights}, request);
  require_channels(data.samples, spec.channels, request);

  if (is_new_data && !names_a_split(data.samples) && !config.has("fold") && !config.typed("val-fraction")) return data;
  config.erase("train-size");
  split(data.samples, config, request.findings);
  data.samples = on_side(data.samples, Side::Validation);
  return data;
}

Samples gather_for_prediction(const DataRequest& request, std::span<const std::string> inputs) {
  Samples listed;
  for (const std::string& input : inputs) {
    if (auto images = carry_on(request.findings, [&] { return list_images(input, request.findings); }))
      std::ranges::move(*images, std::back_inserter(listed));
  }
  limit_to_test_size(listed, request);
  drop_repeated_names(listed, request);
  return inspect(std::move(listed), request.settings("."), request.findings);
}

int channels_of(const Samples& samples) {
  std::map<int, int64_t> counts = {{1, 0}};
  for (const Sample& sample : samples) counts[sample.image.channels] += sample.image.channels > 1 ? 1 : 0;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

void require_channels(Samples& samples, int channels, const DataRequest& request) {
  std::erase_if(samples, [&](const Sample& sample) {
    const int own = sample.image.channels;
    if (own == channels || own == 1 || sample.image.channels_with_alpha == channels) return false;
    Finding finding{.code = Code::ChannelMismatch,
                    .where = sample.image_origin(),
                    .message = fmt::format("{} has {}, and the model takes {}", sample.image_source.place().text(),
                                           counted(own, "channel"), channels),
                    .fix = "store it as the other images are"};
    const bool loses_alpha =
        own == sample.image.channels_with_alpha && (own == channels + 1 || channels == 1 || own == 2);
    const bool is_mixed_down = loses_alpha || (own == 3 && channels == 1);
    if (is_mixed_down) {
      finding.message += loses_alpha ? ", so its last band is not used" : ", so it is read as grey";
      finding.fix =
          loses_alpha ? "none needed, if that band means nothing" : "none needed, if its colours mean nothing";
      finding.severity = Severity::Warning;
    }
    request.findings.add_grouped(std::to_string(own),
                                 is_mixed_down ? finding : skippable(finding, request.config.is_on("skip-bad")));
    return !is_mixed_down;
  });
}

}  // namespace candor::segment
