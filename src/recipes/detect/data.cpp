#include "recipes/detect/data.h"

#include <fmt/format.h>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/carry_on.h"
#include "engine/holdout.h"
#include "recipes/detect/old_tool.h"
#include "recipes/detect/options.h"
#include "recipes/detect/samples/inspect.h"
#include "recipes/detect/samples/proposal_file.h"
#include "recipes/detect/samples/sets.h"

namespace candor::detect {
namespace {

Faults faults_of(const Request& request) { return {request.findings, request.config.is_on("skip-bad")}; }

// --imdb names the set of the script that it was given to. The old scripts keep all data under "data".
void take_old_set(Config& config, const char* option, const char* usual) {
  if (config.has("imdb")) imply(config, option, config.text("imdb"), config.origin("imdb"));
  if (!is_old_command(config) || config.has("voc") || config.has("coco")) return;
  config.choose(option, std::string(usual));
  const bool is_coco = config.text(option).starts_with("coco_");
  config.choose(is_coco ? "coco" : "voc", std::string(is_coco ? "data/coco" : "data"));
}

Listing inspected_sets(const Request& request, std::string_view option) {
  const Origin data = data_origin(request.config);
  Listing listing = list_sets(request.config, option, faults_of(request));
  inspect(listing.samples, data.file, request.machine.threads, faults_of(request));
  return listing;
}

void hold_some_out(Data& data, const Request& request) {
  std::vector<HoldoutSample> candidates;
  for (const Sample& sample : data.training.samples)
    candidates.push_back({sample.name, sample.digest, sample.objects.empty() ? 0 : 1});
  const std::vector<bool> is_held = hold_out(candidates, request.config.number("val-fraction"),
                                             Rng(request.config.integer("seed")).fork("split"), request.findings);
  Samples all = std::exchange(data.training.samples, {});
  for (size_t i = 0; i < all.size(); ++i)
    (is_held[i] ? data.validation : data.training).samples.push_back(std::move(all[i]));
  data.validation.origin = data.training.origin;
}

// Both sides, with their proposals.
Data inspected_sides(const Request& request) {
  const Config& config = request.config;
  const bool has_own_set = config.has("val-set") && !config.is_on("no-val");
  Data data{.training = inspected_sets(request, "train-set")};
  if (has_own_set) data.validation = inspected_sets(request, "val-set");
  const std::array sides = {&data.training, &data.validation};
  const auto attach = [&](const char* option, std::span<Listing* const> listings) {
    if (!config.has(option)) return false;
    // A file that is at fault is one finding, so it counts as covering them all.
    const auto covered = carry_on(request.findings,
                                  [&] { return attach_proposals(*config.path(option), listings, faults_of(request)); });
    return covered.value_or(listings.size()) == listings.size();
  };
  data.validation_has_proposals = attach("proposals", sides);
  if (has_own_set && config.has("val-proposals")) {
    for (Sample& sample : data.validation.samples) sample.proposals.clear();
    data.validation_has_proposals = attach("val-proposals", std::span(sides).last(1));
  } else if (config.typed("val-proposals")) {
    request.findings.add(no_effect(config, "val-proposals", "there is no --val-set to validate on"));
  }
  for (Sample& sample : data.validation.samples) sample.position += data.training.listed;
  if (!has_own_set && !config.is_on("no-val")) hold_some_out(data, request);
  return data;
}

// Training does not need it, so what is at fault there is left out with a warning.
void add_test_set(Data& data, const Request& request) {
  Findings of_test;
  const Faults faults{of_test, true};
  data.test = list_sets(request.config, "test-set", faults);
  inspect(data.test.samples, data.test.origin.file, request.machine.threads, faults);
  assign_labels(data.test.samples, data.classes, faults);
  check_copies(data.training.samples, data.test.samples, of_test);
  if (!require_objects(data.test, "test on", of_test)) data.test.samples.clear();
  add_test_findings(of_test, request.findings);
}

// What the run stored about its own data does not go for data that is typed.
void forget_stored_data(Config& config) {
  if (config.typed("voc") || config.typed("coco"))
    config.forget({"voc", "coco", "images", "train-set", "val-set", "test-set", "validate-on-test"});
  if (config.typed("voc") || config.typed("coco") || config.typed("val-set"))
    config.forget({"proposals", "val-proposals", "no-val"});
}

}  // namespace

Data gather_for_training(const Request& request, const Spec* resumed) {
  Config& config = request.config;
  take_old_set(config, "train-set", "voc_2007_trainval");
  if (resumed == nullptr) choose_sets(config, request.findings);
  if (config.has("val-set") && config.typed("val-fraction"))
    request.findings.add(no_effect(config, "val-fraction", "--val-set names the validation data"));
  Data data = inspected_sides(request);
  const std::array<const Listing*, 2> sides = {&data.training, &data.validation};
  data.classes =
      config.has("classes") ? read_classes(*config.path("classes")) : gather_classes(sides, request.findings);
  if (Findings repeated; resumed != nullptr && !config.has("classes")) {
    // A run that began with a root category among its classes keeps it.
    if (Classes all = gather_classes(sides, repeated, true); all.plain_names() == resumed->classes)
      data.classes = std::move(all);
  }
  for (Listing* side : {&data.training, &data.validation})
    assign_labels(side->samples, data.classes, faults_of(request));
  check_copies(data.training.samples, data.validation.samples, request.findings);
  if (config.has("test-set") && !request.findings.has_errors()) add_test_set(data, request);
  return data;
}

Data gather_for_scoring(const Request& request, const Spec& spec) {
  Config& config = request.config;
  take_old_set(config, "val-set", "voc_2007_test");
  const bool names_new_data = config.typed("voc") || config.typed("coco");
  forget_stored_data(config);
  if (names_new_data && !config.has("val-set")) choose_sets(config, request.findings);
  if (config.typed("proposals") && !config.has("val-proposals") && !config.typed("train-set")) {
    config.set("val-proposals", config.entries().at("proposals"));
    config.erase("proposals");
  }
  const bool is_held_out =
      !config.has("val-set") && (!names_new_data || config.typed("train-set") || config.typed("val-fraction"));
  Data data;
  if (is_held_out || (config.has("proposals") && !config.has("val-proposals"))) {
    data = inspected_sides(request);
    data.validation.categories.insert(data.validation.categories.end(), data.training.categories.begin(),
                                      data.training.categories.end());
  } else {
    data.validation = inspected_sets(request, config.has("val-set") ? "val-set" : "train-set");
    data.validation_has_proposals = config.has("val-proposals");
    const std::array sides = {&data.validation};
    if (data.validation_has_proposals) attach_proposals(*config.path("val-proposals"), sides, faults_of(request));
  }

  const Origin weights{.file = config.text("weights")};
  data.classes.source = weights;
  for (const std::string& name : spec.classes) data.classes.names.push_back({name, weights});
  if (!spec.knows_names) {
    const std::array<const Listing*, 1> sides = {&data.validation};
    data.classes = gather_classes(sides, request.findings);
    if (std::ssize(data.classes.names) != spec.class_count()) {
      throw Fault({.code = Code::WeightsMismatch,
                   .where = weights,
                   .message = fmt::format("the weights are for {}, and the data has {}",
                                          counted(spec.class_count(), "class"), data.classes.names.size()),
                   .fix = "list the model's classes, in its order, with --classes"});
    }
  }
  assign_labels(data.validation.samples, data.classes, faults_of(request));
  return data;
}

bool require_objects(const Listing& set, std::string_view purpose, Findings& findings) {
  int64_t others = 0;
  for (const Sample& sample : set.samples) {
    if (std::ranges::any_of(sample.objects, &Object::is_plain)) return true;
    others += std::ssize(sample.objects);
  }
  if (findings.has_errors()) return false;  // those say where they went
  if (set.samples.empty()) {
    findings.add({.code = Code::NoSamples,
                  .where = set.origin,
                  .message = fmt::format("there is no image to {}", purpose),
                  .fix = "name a set that lists some, or mend those that were left out"});
    return false;
  }
  findings.add({.code = Code::NoObjects,
                .where = set.origin.with_sample(set.samples.front().name),
                .message = fmt::format("there is no object to {} in the {} of '{}'", purpose,
                                       counted(std::ssize(set.samples), "image"), set.origin.file),
                .cause = others > 0 ? "all of its boxes are marked as difficult, or as crowds" : "",
                .fix = "name a set that has labelled boxes"});
  return false;
}

Finding no_source_of_proposals(Origin where, std::string_view set, std::string fix) {
  return {.code = Code::NoProposals,
          .where = std::move(where),
          .message = fmt::format("nothing proposes regions in the images {}", set),
          .cause = "the model has no RPN, and no file has proposals for them",
          .fix = std::move(fix)};
}

}  // namespace candor::detect
