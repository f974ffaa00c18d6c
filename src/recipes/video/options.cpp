#include "recipes/video/options.h"

#include <fmt/format.h>

#include "engine/options.h"
#include "engine/run_folder.h"

namespace candor::video {
namespace {

OptionTable own_options() {
  using enum Option::Type;
  constexpr auto kRunning = Option::Role::Running;
  constexpr auto kCommand = Option::Role::Command;
  constexpr auto kNoEffect = Option::Role::NoEffect;
  constexpr std::string_view kByLauncher = "the ranks are those that mpirun, torchrun, srun or --nproc starts";
  // clang-format off
  return {.options = {
      {.name = "video-path", .type = File, .help = "the clips: CLASS/clip.mp4, CLASS/clip/image_00001.jpg or CLASS/clip.hdf5"},
      {.name = "annotation-path", .type = File, .help = "annotation JSON, CSV, or a folder of lists; else the folders are the labels"},
      {.name = "split", .type = Integer, .help = "which split of HMDB51's or UCF101's lists", .least = 1},
      {.name = "file-type", .type = Text, .help = "which form to read, if a clip is there in several", .choices = {"video", "jpg", "hdf5"}},
      {.name = "input-type", .type = Text, .help = "flow reads video_u and video_v from HDF5", .choices = {"rgb", "flow"}},
      {.name = "root-path", .type = File, .help = "is joined before the other paths", .role = kCommand},
      {.name = "generation", .type = Text, .help = "whose defaults to use; else told from the flags' spelling", .choices = {"none", "2018", "2020"}},

      {.name = "model", .type = Text, .help = "the family; else resnet", .choices = {"resnet", "preresnet", "wideresnet", "resnext", "resnet2p1d", "densenet"}},
      {.name = "model-depth", .type = Integer, .help = "else 18, or the family's least", .least = 1},
      {.name = "resnet-shortcut", .type = Text, .help = "A pads with zeros, B projects; else B", .choices = {"A", "B"}},
      {.name = "resnet-widen-factor", .type = Number, .help = "scales the widths of resnet, preresnet and resnet2p1d; else 1", .least = 0.0625, .most = 16},
      {.name = "wide-resnet-k", .type = Integer, .help = "scales the widths of wideresnet; else 2", .least = 1, .most = 16},
      {.name = "resnext-cardinality", .type = Integer, .help = "the groups of resnext; else 32", .least = 2, .most = 1024},
      {.name = "conv1-t-size", .type = Integer, .help = "frames under the first convolution; else 7", .least = 1, .most = 99},
      {.name = "conv1-t-stride", .type = Integer, .help = "its stride in time; else 1", .least = 1, .most = 99},
      {.name = "no-max-pool", .help = "leave out the pooling after it"},
      {.name = "n-classes", .type = Integer, .help = "the model's outputs; else the data's classes", .least = 1, .most = 1e7},
      {.name = "sample-size", .type = Integer, .help = "the side of a clip, in pixels; else 112", .least = 1, .most = 4096},
      {.name = "sample-duration", .type = Integer, .help = "frames in a clip; else 16", .least = 1, .most = 4096},
      {.name = "sample-t-stride", .type = Integer, .help = "take every Nth frame; else 1", .least = 1, .most = 4096},

      {.name = "pretrain-path", .type = File, .help = "weights to fine-tune: a file, a run, or hf:OWNER/NAME; 2-D ones are inflated"},
      {.name = "n-finetune-classes", .type = Integer, .help = "the new outputs; --n-classes then counts the weights' own", .least = 1, .most = 1e7},
      {.name = "n-pretrain-classes", .type = Integer, .help = "the outputs that the weights should have"},
      {.name = "ft-begin-index", .type = Integer, .help = "freeze all before this stage; 0 nothing, 5 all but the head", .most = 5},
      {.name = "ft-begin-module", .type = Text, .help = "freeze all before this module, such as layer4 or fc"},
      {.name = "resume-path", .type = File, .help = "go on from the old tool's save_EPOCH.pth, in a new run"},
      {.name = "begin-epoch", .type = Integer, .help = "the number of the first epoch", .least = 1},

      {.name = "mean-dataset", .type = Text, .help = "whose statistics normalise the pixels", .choices = {"kinetics", "activitynet", "imagenet", "0.5"}},
      {.name = "no-mean-norm", .help = "do not subtract the mean"},
      {.name = "no-std-norm", .help = "2020's pixels, not divided by their deviation"},
      {.name = "value-scale", .type = Number, .help = "2020's pixels, from 0 to this", .least = 1e-3},
      {.name = "std-norm", .help = "2018's pixels, divided by their deviation"},
      {.name = "norm-value", .type = Number, .help = "2018's pixels, divided by this", .least = 1e-3},

      {.name = "train-crop", .type = Text, .help = "where a training clip is cut", .choices = {"random", "corner", "center"}},
      {.name = "train-crop-min-scale", .type = Number, .help = "random: the least share of the area", .least = 0.01, .most = 1},
      {.name = "train-crop-min-ratio", .type = Number, .help = "random: the least aspect ratio", .fallback = "0.75", .least = 0.01, .most = 1},
      {.name = "initial-scale", .type = Number, .help = "corner: the largest square, as a share of the short side", .fallback = "1", .least = 0.01, .most = 1},
      {.name = "n-scales", .type = Integer, .help = "corner: how many sizes of square", .fallback = "5", .least = 1, .most = 100},
      {.name = "scale-step", .type = Number, .help = "corner: the ratio from one to the next", .fallback = "0.84089641525", .least = 0.01, .most = 1},
      {.name = "train-t-crop", .type = Text, .help = "when a training clip starts", .fallback = "random", .choices = {"random", "center"}},
      {.name = "no-hflip", .help = "never mirror; for classes such as 'turn left'"},
      {.name = "colorjitter", .help = "vary brightness, contrast and saturation by up to 40%"},

      {.name = "n-val-samples", .type = Integer, .help = "clips of each video in the validation after an epoch", .fallback = "3", .least = 1},
      {.name = "inference", .help = "train: also score --inference-subset at the end", .role = kRunning},
      {.name = "inference-subset", .type = Text, .help = "the part of the data to score", .fallback = "val", .choices = {"train", "val", "test"}, .role = kRunning},
      {.name = "inference-stride", .type = Integer, .help = "frames between a video's windows; else a window's length", .least = 1, .role = kRunning},
      {.name = "inference-crop", .type = Text, .help = "nocrop scores whole frames", .fallback = "center", .choices = {"center", "nocrop"}, .role = kRunning},
      {.name = "crop-position-in-test", .type = Text, .help = "the centre or a corner", .fallback = "c", .choices = {"c", "tl", "tr", "bl", "br"}, .role = kRunning},
      {.name = "scale-in-test", .type = Number, .help = "the square, as a share of the short side", .fallback = "1", .least = 0.01, .most = 1, .role = kRunning},
      {.name = "no-softmax-in-test", .help = "average the raw outputs", .role = kRunning},
      {.name = "inference-no-average", .help = "give results for each window", .role = kRunning},
      {.name = "inference-batch-size", .type = Integer, .help = "windows in a batch; 0 is as in training", .fallback = "0", .role = kRunning},
      {.name = "output-topk", .type = Integer, .help = "classes to list for each video; else 5", .least = 1, .role = kRunning},
      {.name = "features", .help = "predict: give the features before the head too", .role = kCommand},
      {.name = "classes", .type = File, .help = "predict: class names, one a line, for weights that have none", .role = kCommand},

      {.name = "dataset", .type = Text, .help = "the layout of the annotations is recognised", .role = kNoEffect},
      {.name = "overwrite-milestones", .help = "the milestones always come from the flags", .role = kNoEffect},
      {.name = "accimage", .help = "frames are always decoded natively", .role = kNoEffect},
      {.name = "tensorboard", .help = "the event file is always written", .role = kNoEffect},
      {.name = "distributed", .help = kByLauncher, .role = kNoEffect},
      {.name = "world-size", .type = Text, .help = kByLauncher, .role = kNoEffect},
    },
    .aliases = {
      {"result_path", "out"}, {"n_epochs", "epochs"}, {"learning_rate", "lr"}, {"manual_seed", "seed"},
      {"no_cuda", "device", "cpu"}, {"n_threads", "workers"}, {"checkpoint", "export-every"},
      {"lr_scheduler", "schedule"}, {"multistep_milestones", "milestones"}, {"lr_patience", "plateau-patience"},
      {"batchnorm_sync", "batch-norm", "sync"}, {"dist_url", "rendezvous"},
      {"test", "inference"}, {"test_subset", "inference-subset"}, {"top-k", "output-topk"}, {"topk", "output-topk"},
    }};
  // clang-format on
}

void apply_root_path(Config& config) {
  if (!config.has("root-path")) return;
  for (const char* name : {"video-path", "annotation-path", "out", "resume-path", "pretrain-path"}) {
    if (!config.has(name) || is_hub_name(config.text(name))) continue;
    config.set(name, {(Path(config.text("root-path")) / config.text(name)).string(), config.origin(name)});
  }
}

// The old tool resumes into the folder that holds its checkpoint.
void resume_in_place(Config& config, Findings& findings) {
  if (!config.has("resume-path") || !config.has("out") || config.is_on("no-train") || config.is_on("overwrite")) return;
  const RunPaths run{config.text("out")};
  const Path folder = std::filesystem::absolute(config.text("resume-path")).parent_path();
  std::error_code ignored;
  if (!std::filesystem::equivalent(folder, run.folder, ignored)) return;
  if (!std::filesystem::exists(run.last(), ignored)) {
    config.set("out", {(run.folder / "resumed").string(), config.origin("out")});
    config.set("resume", {true, config.origin("resume-path")});  // so that the same command can be run again
    findings.add({.code = Code::DefaultsChosen,
                  .where = config.origin("out"),
                  .message = fmt::format("the run goes on in '{}', which leaves the old tool's files as they are",
                                         config.text("out"))});
    return;
  }
  findings.add({.code = Code::DefaultsChosen,
                .where = config.origin("resume-path"),
                .message = "the run goes on from its last checkpoint, which holds more than that file does",
                .fix = "to go back to that epoch, pass another --out"});
  config.set("resume", {true, config.origin("resume-path")});
  config.erase("resume-path");
}

}  // namespace

const OptionTable& options() {
  static const OptionTable table = engine_options().with(own_options());
  return table;
}

void translate(Config& config, Findings& findings) {
  apply_root_path(config);
  resume_in_place(config, findings);
  for (const char* name : {"resume-path", "pretrain-path"}) {
    if (config.is_on("no-train") && config.has(name) && !config.has("weights")) {
      config.set("weights", {config.value(name), config.origin(name)});
    }
  }
}

}  // namespace candor::video
