#include "recipes/video/prepare.h"

#include "engine/carry_on.h"
#include "recipes/video/choose_spec.h"
#include "recipes/video/data.h"
#include "recipes/video/fine_tuning.h"
#include "recipes/video/illustrator.h"
#include "recipes/video/scoring_set.h"
#include "recipes/video/training_set.h"

namespace candor::video {
namespace {

enum class Start : std::uint8_t { Scratch, Pretrained, OldCheckpoint, Resumed };

Start start_of(const Config& config, bool is_resumed) {
  if (is_resumed) return Start::Resumed;
  if (config.has("resume-path")) return Start::OldCheckpoint;
  return config.has("pretrain-path") ? Start::Pretrained : Start::Scratch;
}

// Nothing from scratch, or if the file is at fault: the data is checked all the same.
std::optional<Pretrained> starting_weights(Start start, const Request& request, const Json* resumed_spec) {
  if (start == Start::Scratch) return std::nullopt;
  if (start == Start::Resumed) {
    return Pretrained{
        .origin = {.file = request.config.text("out")}, .spec = Spec::from_json(*resumed_spec), .is_described = true};
  }
  return carry_on(request.findings, [&] {
    return read_pretrained(request.config, start == Start::Pretrained ? "pretrain-path" : "resume-path",
                           request.findings);
  });
}

void add_data(const Data& data, const Spec& spec, const Config& config, Generation generation, Job& job) {
  Clips training = data.subset(Subset::Training);
  job.data_digest = digest_of(data);
  for (const Clip& clip : training) job.training_contents.push_back(clip.content());
  const Clips validation = data.subset(Subset::Validation);
  job.baseline = baseline_of(validation.empty() ? training : validation);
  job.exhibits = balance_of(training, validation, spec);
  job.training = training_set(std::move(training), spec, config, generation);
  if (!validation.empty()) {
    if (!config.is_on("no-val")) job.validation = spread_windows(validation, spec, config, generation);
    job.final_validation = sliding_windows(validation, spec, config, "val.json");
  }
  if (!data.test.empty()) job.test = sliding_windows(data.test, spec, config, "");
  job.has_corrected_samples = std::ranges::any_of(data.clips, &Clip::is_corrected);
  if (const std::string name = config.text("inference-subset"); config.is_on("inference") && name != "val") {
    job.inference = sliding_windows(data.subset(subset_of_flag(name)), spec, config, name + ".json");
  }
}

}  // namespace

std::optional<Job> prepare(const Request& request, const Json* resumed_spec) {
  Config& config = request.config;
  Findings& findings = request.findings;
  const Start start = start_of(config, resumed_spec != nullptr);
  const std::optional<Pretrained> read = starting_weights(start, request, resumed_spec);
  const Pretrained* weights = read ? &*read : nullptr;
  const Generation generation = choose_generation(config, read ? read->generation : Generation::None, findings);
  std::optional<Spec> spec = choose_spec(config, generation, weights, findings);
  if (!spec) return std::nullopt;

  auto outputs = typed_outputs(config, generation, start == Start::Pretrained ? weights : nullptr, findings);
  if (start == Start::OldCheckpoint && read) outputs = {read->spec.architecture.outputs, read->origin};
  const std::optional<Data> data =
      gather_training_data(request, spec->architecture.channels == 2, start != Start::Resumed);
  if (!data) return std::nullopt;
  check_labels(*data, outputs, request);
  spec->classes.clear();
  for (const Sourced<std::string>& name : data->classes) spec->classes.push_back(name.value);
  // Too few outputs are an error by now. The rehearsal goes on with enough, to find what else is wrong.
  spec->architecture.outputs = std::max(outputs ? outputs->value : 0, std::ssize(spec->classes));

  const Workload workload{.clips = request.result.at("data").at("train"),
                          .fine_tuning = config.has("pretrain-path"),
                          .is_inflated = read && read->is_2d,
                          .on_gpu = request.machine.device.is_cuda()};
  choose_training_defaults(config, generation, workload, findings);
  choose_scoring_defaults(config, generation);
  if (start != Start::Scratch && !read) return std::nullopt;

  Job job;
  job.is_replayable = true;
  job.start.spec = spec->to_json();
  job.size_flags = {{"sample-size", spec->clip.size}, {"sample-duration", spec->clip.frames}};
  freeze_early_layers(*spec, request, job);
  if (start == Start::Pretrained) start_from_pretrained(*read, *spec, job, findings);
  if (start == Start::OldCheckpoint && !findings.has(Code::LabelOutOfRange))
    start_from_old_checkpoint(*read, *spec, request, job);
  if (config.has("begin-epoch")) job.start.epochs = config.integer("begin-epoch") - 1;
  add_data(*data, *spec, config, generation, job);
  request.result["model"] = model_name(spec->architecture);
  return job;
}

}  // namespace candor::video
