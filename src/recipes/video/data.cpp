#include "recipes/video/data.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/flags.h"
#include "engine/classes.h"
#include "engine/holdout.h"
#include "formats/digest.h"
#include "recipes/video/overlaps.h"

namespace candor::video {
namespace {

template <class T>
std::optional<Sourced<T>> sourced(const Config& config, std::string_view name) {
  if (!config.has(name)) return std::nullopt;
  return Sourced<T>{std::get<T>(config.value(name)), config.origin(name)};
}

Origin data_origin(const Config& config) {
  const char* name = config.has("annotation-path") ? "annotation-path" : "video-path";
  return {.file = config.text(name), .flag = config.origin(name).flag};
}

Data audited(Listing listing, const Request& request) {
  const Path scope = request.config.text(request.config.has("video-path") ? "video-path" : "annotation-path");
  return {std::move(listing.classes), std::move(listing.listed_per_class),
          audit_clips(std::move(listing.clips), scope, request.machine, request.config.is_on("skip-bad"),
                      request.findings)};
}

bool names_a_split(const Listing& listing) {
  return listing.listed_validation > 0 ||
         std::ranges::find(listing.clips, Subset::Validation, &ListedClip::subset) != listing.clips.end();
}

// Gives each clip that has no side one.
void assign_sides(Clips& clips, double fraction, const Request& request) {
  std::vector<Clip*> open;
  std::vector<HoldoutSample> samples;
  for (Clip& clip : clips) {
    if (clip.subset != Subset::Unassigned && clip.subset != Subset::Training) continue;
    open.push_back(&clip);
    samples.push_back({clip.name, clip.source.empty() ? clip.facts.digest : clip.source, clip.label});
  }
  const std::vector<bool> held =
      hold_out(samples, fraction, Rng(request.config.integer("seed")).fork("holdout"), request.findings);
  for (size_t i = 0; i < open.size(); ++i) open[i]->subset = held[i] ? Subset::Validation : Subset::Training;
}

// The test clips that have labels. Training does not need them, so one at fault is left out with a warning.
Clips labelled_test_clips(const Request& request, bool flow) {
  Config lenient = request.config;
  lenient.set("skip-bad", {true});
  Findings found;
  Listing listing = list_named_clips(lenient, flow, true, found);
  std::erase_if(listing.clips,
                [](const ListedClip& clip) { return clip.subset != Subset::Testing || clip.label == kNoLabel; });
  Clips clips = audited(std::move(listing), {lenient, request.machine, found, request.result}).clips;
  add_test_findings(found, request.findings);
  return clips;
}

// With no validation split, the test split may stand for one.
Listing list_sides(const Request& request, bool flow, bool with_testing, bool is_new_run) {
  Findings found = request.findings;
  Listing listing = list_named_clips(request.config, flow, with_testing, found);
  if (with_testing || names_a_split(listing) || !listing.has_labelled_tests ||
      !validates_on_test(request.config, is_new_run, data_origin(request.config), request.findings)) {
    request.findings = std::move(found);
    return listing;
  }
  listing = list_named_clips(request.config, flow, true, request.findings);
  std::erase_if(listing.clips, [](const ListedClip& clip) { return clip.label == kNoLabel; });
  for (ListedClip& clip : listing.clips) {
    if (clip.subset != Subset::Testing) continue;
    clip.subset = Subset::Validation;
    ++listing.listed_validation;
  }
  listing.has_labelled_tests = false;
  return listing;
}

int64_t count_of(const Clips& clips, Subset subset) { return std::ranges::count(clips, subset, &Clip::subset); }

void report_no_clips(std::string_view purpose, std::string fix, const Request& request) {
  if (request.findings.has_errors()) return;  // those say where the clips went
  request.findings.add({.code = Code::NoSamples,
                        .where = data_origin(request.config),
                        .message = fmt::format("there is no clip to {}", purpose),
                        .fix = std::move(fix)});
}

}  // namespace

Clips Data::subset(Subset wanted) const {
  Clips part;
  part.reserve(count_of(clips, wanted));
  std::ranges::copy_if(clips, std::back_inserter(part), [&](const Clip& clip) { return clip.subset == wanted; });
  return part;
}

Subset subset_of_flag(const std::string& name) {
  if (name == "val") return Subset::Validation;
  return name == "test" ? Subset::Testing : Subset::Training;
}

Listing list_named_clips(const Config& config, bool flow, bool with_testing, Findings& findings) {
  if (!config.has("video-path") && !config.has("annotation-path")) {
    throw Fault({.code = Code::Usage,
                 .message = "no data is named",
                 .fix = "pass --video-path DIR, where DIR has a folder of clips for each class"});
  }
  return list_clips({.video_path = config.path("video-path"),
                     .annotation_path = config.path("annotation-path"),
                     .split = sourced<int64_t>(config, "split"),
                     .file_type = sourced<std::string>(config, "file-type"),
                     .flow = flow,
                     .with_testing = with_testing,
                     .skip_bad = config.is_on("skip-bad")},
                    findings);
}

std::optional<Data> gather_training_data(const Request& request, bool flow, bool is_new_run) {
  const Config& config = request.config;
  const std::optional<Subset> inferred =
      config.is_on("inference") ? std::optional(subset_of_flag(config.text("inference-subset"))) : std::nullopt;
  const bool validates = !config.is_on("no-val") || inferred == Subset::Validation;
  Listing listing = list_sides(request, flow, inferred == Subset::Testing, is_new_run);
  const bool has_tests = listing.has_labelled_tests;
  const bool has_split = names_a_split(listing);
  request.result["listed"] = {
      {"train", listing.listed_training}, {"val", listing.listed_validation}, {"classes", listing.classes.size()}};
  if (!config.has("annotation-path")) request.result.erase("listed");
  if (!validates)
    std::erase_if(listing.clips, [](const ListedClip& clip) { return clip.subset == Subset::Validation; });

  Data data = audited(std::move(listing), request);
  assign_sides(data.clips, validates && !has_split ? config.number("val-fraction") : 0, request);
  check_overlaps(data.clips, data.classes, request.findings);
  if (has_tests && validates && !request.findings.has_errors()) data.test = labelled_test_clips(request, flow);
  request.result["data"] = {{"train", count_of(data.clips, Subset::Training)},
                            {"val", count_of(data.clips, Subset::Validation)},
                            {"classes", data.classes.size()}};
  if (!data.test.empty()) request.result["data"]["test"] = data.test.size();
  if (count_of(data.clips, Subset::Training) == 0) {
    report_no_clips("train on", "list some clips for training, and mend those that were left out", request);
    return std::nullopt;
  }
  if (has_split && config.typed("val-fraction")) {
    request.findings.add(no_effect(config, "val-fraction", "the data names its own split"));
  }
  const bool wants_validation = validates && (has_split || config.number("val-fraction") > 0);
  if (wants_validation && count_of(data.clips, Subset::Validation) == 0 && !request.findings.has_errors()) {
    request.findings.add(no_validation(data_origin(config), "clip",
                                       has_split ? "" : "each class needs two clips to spare one",
                                       "add clips, or pass --no-val"));
  }
  if (inferred == Subset::Testing && count_of(data.clips, Subset::Testing) == 0) {
    report_no_clips("test on", "list some clips for testing, or pass --inference-subset val", request);
  }
  return data;
}

std::optional<Data> gather_scoring_data(const Request& request, bool flow) {
  Config& config = request.config;
  // Clips that are typed stand alone: the run's own lists and hold-out are about other clips.
  const bool is_new_data = config.typed("video-path");
  if (is_new_data) config.forget({"annotation-path", "split", "file-type", "validate-on-test"});
  const Subset wanted = subset_of_flag(config.text("inference-subset"));
  Listing listing = list_sides(request, flow, wanted == Subset::Testing, is_new_data && wanted == Subset::Validation);
  const bool is_unsplit = !names_a_split(listing) && wanted != Subset::Testing;
  const bool holds_out = is_unsplit && (!is_new_data || config.typed("val-fraction"));
  for (ListedClip& clip : listing.clips) {
    if (clip.subset == Subset::Unassigned && !holds_out) clip.subset = is_unsplit ? wanted : Subset::Training;
  }
  const auto is_unwanted = [&](const ListedClip& clip) { return clip.subset != wanted; };
  if (!holds_out) std::erase_if(listing.clips, is_unwanted);

  Data data = audited(std::move(listing), request);
  if (holds_out) assign_sides(data.clips, config.is_on("no-val") ? 0 : config.number("val-fraction"), request);
  std::erase_if(data.clips, is_unwanted);
  request.result["data"] = {{config.text("inference-subset"), data.clips.size()}, {"classes", data.classes.size()}};
  if (!data.clips.empty()) return data;
  report_no_clips(fmt::format("score in the subset '{}'", config.text("inference-subset")),
                  "name other clips with --video-path, or another subset with --inference-subset", request);
  return std::nullopt;
}

void check_labels(const Data& data, const std::optional<Sourced<int64_t>>& outputs, const Request& request) {
  std::vector<ClassUse> uses;
  uses.reserve(data.classes.size());
  for (size_t i = 0; i < data.classes.size(); ++i)
    uses.push_back({.name = data.classes[i], .listed = data.listed_per_class[i]});
  std::vector<int64_t> usable(uses.size());
  for (const Clip& clip : data.clips) {
    if (clip.label == kNoLabel) continue;
    ClassUse& use = uses[clip.label];
    ++usable[clip.label];
    use.training += clip.subset == Subset::Training ? 1 : 0;
    if (use.a_sample.empty()) use.a_sample = clip.name;
  }
  // A class that is empty only because its clips are at fault is not a second fault.
  for (size_t i = 0; i < uses.size() && request.findings.has_errors(); ++i)
    uses[i].training += uses[i].listed - usable[i];
  check_classes(uses, outputs, request.findings);
}

Json baseline_of(const Clips& clips) {
  std::map<int64_t, double> counts;
  double labelled = 0;
  double most = 0;
  for (const Clip& clip : clips) {
    if (clip.label == kNoLabel) continue;
    most = std::max(most, ++counts[clip.label]);
    ++labelled;
  }
  return labelled > 0 ? Json{{"accuracy", most / labelled}} : Json::object();
}

std::string digest_of(const Data& data) {
  Digest digest;
  for (const Clip& clip : data.clips) {
    if (clip.subset == Subset::Testing) continue;
    digest.add(fmt::format("{} {} {};", clip.content(), clip.label, static_cast<int>(clip.subset)));
  }
  return digest.hex();
}

}  // namespace candor::video
