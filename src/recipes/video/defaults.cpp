#include "recipes/video/defaults.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "engine/open_choices.h"
#include "recipes/video/flags.h"

namespace candor::video {
namespace {

// From this many clips up, the published recipe for Kinetics applies.
constexpr int64_t kManyClips = 20'000;

const std::set<std::string_view> kOnlyIn2018 = {"--n_finetune_classes",
                                                "--ft_begin_index",
                                                "--lr_patience",
                                                "--initial_scale",
                                                "--n_scales",
                                                "--scale_step",
                                                "--std_norm",
                                                "--norm_value",
                                                "--begin_epoch",
                                                "--test",
                                                "--test_subset",
                                                "--scale_in_test",
                                                "--crop_position_in_test",
                                                "--no_softmax_in_test"};
const std::set<std::string_view> kOnlyIn2020 = {
    "--n_pretrain_classes",   "--ft_begin_module",      "--lr_scheduler",    "--multistep_milestones",
    "--overwrite_milestones", "--plateau_patience",     "--sample_t_stride", "--train_t_crop",
    "--train_crop_min_scale", "--train_crop_min_ratio", "--colorjitter",     "--no_std_norm",
    "--value_scale",          "--conv1_t_size",         "--conv1_t_stride",  "--no_max_pool",
    "--resnet_widen_factor",  "--input_type",           "--file_type",       "--inference",
    "--inference_subset",     "--inference_stride",     "--inference_crop",  "--inference_no_average",
    "--inference_batch_size", "--output_topk",          "--tensorboard",     "--accimage",
    "--batchnorm_sync",       "--distributed",          "--dist_url",        "--world_size"};

// The first flag on the command line that `matches`, or "".
template <class Predicate>
std::string first_flag(const Config& config, const Predicate& matches) {
  for (const auto& [name, entry] : config.entries()) {
    if (entry.is_explicit && entry.origin.file.empty() && matches(entry.origin.flag)) return entry.origin.flag;
  }
  return "";
}

void tell_generation(Config& config, Generation of_weights, Findings& findings) {
  const std::string old =
      first_flag(config, [](const std::string& flag) { return flag.find('_') != std::string::npos; });
  if (old.empty()) {
    config.choose(opt::kGeneration, "none");
    return;
  }
  const std::string of_2018 = first_flag(config, [](const std::string& flag) { return kOnlyIn2018.contains(flag); });
  const std::string of_2020 = first_flag(config, [](const std::string& flag) { return kOnlyIn2020.contains(flag); });
  std::string year = of_weights == Generation::Of2018 ? "2018" : "2020";
  std::string cause = fmt::format("{} is spelt as in that tool, and no flag tells which version", old);
  if (of_2018.empty() != of_2020.empty()) {
    year = of_2018.empty() ? "2020" : "2018";
    cause = fmt::format("only that version has {}{}", of_2018, of_2020);
  } else if (!of_2018.empty()) {
    cause = fmt::format("{} is of 2018 and {} of 2020, so the flags do not tell which version", of_2018, of_2020);
  }
  config.choose(opt::kGeneration, year);
  findings.add({.code = Code::DefaultsChosen,
                .message = fmt::format("flags that are not given take the defaults of 3D-ResNets-PyTorch of {}", year),
                .cause = cause,
                .fix = "--generation 2018, 2020 or none chooses otherwise"});
}

void choose_old_defaults(Config& config, Generation generation) {
  config.choose(opt::kOptimizer, "sgd");
  config.choose(opt::kLr, config.value(opt::kOptimizer) == "sgd" ? 0.1 : 1e-3);  // the old tool had only SGD
  config.choose(opt::kWeightDecay, 1e-3);
  config.choose(opt::kBatchSize, 128);
  config.choose(opt::kEpochs, 200);
  config.choose(opt::kExportEvery, 10);
  config.choose(opt::kTrainCropMinScale, 0.25);
  if (generation == Generation::Of2018) {
    config.choose(opt::kDampening, 0.9);
    config.choose(opt::kSchedule, "plateau");
    config.choose(opt::kTrainCrop, "corner");
  } else {
    config.choose(opt::kSchedule, "multistep");
    config.choose(opt::kMilestones, std::vector<int64_t>{50, 100, 150});
    config.choose(opt::kTrainCrop, "random");
  }
}

double two_digits(double value) { return std::stod(fmt::format("{:.2g}", value)); }

void choose_suited_defaults(Config& config, const Workload& workload) {
  const bool is_large = workload.clips >= kManyClips;
  const auto sixteenth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(workload.clips / 16)));
  config.choose(opt::kBatchSize, std::clamp<int64_t>(sixteenth, 4, workload.on_gpu ? 64 : 16));
  config.choose(opt::kOptimizer, is_large || config.is_explicit(opt::kNesterov) || config.is_explicit(opt::kDampening)
                                     ? "sgd"
                                     : "adamw");
  const auto per_update = static_cast<double>(config.value(opt::kBatchSize) * config.value(opt::kAccumulate));
  if (config.value(opt::kOptimizer) == "sgd") {
    config.choose(opt::kLr, two_digits((workload.fine_tuning ? 0.03 : 0.1) * per_update / 128));
    config.choose(opt::kWeightDecay, 1e-3);
  } else {
    const double tuning_rate = workload.is_inflated ? 1e-3 : 3e-4;
    config.choose(opt::kLr, two_digits((workload.fine_tuning ? tuning_rate : 5e-4) * std::sqrt(per_update / 16)));
    config.choose(opt::kWeightDecay, config.value(opt::kOptimizer) == "adamw" ? 0.05 : 1e-4);
  }
  const int64_t epochs = is_large ? 200 : 60;
  config.choose(opt::kEpochs, workload.fine_tuning ? epochs / 4 : epochs);
  config.choose(opt::kTrainCrop, "random");
  config.choose(opt::kTrainCropMinScale, is_large ? 0.25 : 0.5);
}

}  // namespace

Generation choose_generation(Config& config, Generation of_weights, Findings& findings) {
  if (!config.has(opt::kGeneration)) tell_generation(config, of_weights, findings);
  if (config.value(opt::kGeneration) == "none") return Generation::None;
  return config.value(opt::kGeneration) == "2018" ? Generation::Of2018 : Generation::Of2020;
}

void choose_training_defaults(Config& config, Generation generation, const Workload& workload, Findings& findings) {
  const OpenChoices open(config);
  if (generation == Generation::None) {
    choose_suited_defaults(config, workload);
    open.report(training_reason(workload.fine_tuning, workload.clips, "clip"), findings);
  } else {
    choose_old_defaults(config, generation);
    open.report("as in the old tool", findings);
  }
}

void choose_scoring_defaults(Config& config, Generation generation) {
  config.choose(opt::kBatchSize, 8);
  config.choose(opt::kOutputTopk, generation == Generation::Of2018 ? 10 : 5);
  if (generation == Generation::Of2020) config.choose(opt::kInferenceStride, 16);
}

}  // namespace candor::video
