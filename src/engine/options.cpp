#include "engine/options.h"

namespace candor {

const OptionTable& engine_options() {
  using enum Option::Type;
  constexpr auto kRunning = Option::Role::Running;
  constexpr auto kCommand = Option::Role::Command;
  // clang-format off
  static const OptionTable table = {.options = {
      {.name = "out", .type = File, .help = "the run folder; else runs/RECIPE-N", .role = kCommand, .is_output = true},
      {.name = "resume", .help = "go on with the run in --out, from its last checkpoint", .role = kCommand},
      {.name = "resume-previous", .help = "the same, but from the checkpoint before if the last is damaged", .role = kCommand},
      {.name = "overwrite", .help = "replace the run, the results or the export that is there", .role = kCommand},
      {.name = "config", .type = File, .help = "a TOML file of flags; those typed win", .role = kCommand},
      {.name = "json", .help = "print one JSON object on standard output", .role = kCommand},
      {.name = "weights", .type = File, .help = "eval, predict, export: a file of weights, in place of a run", .role = kCommand},
      {.name = "no-rehearsal", .help = "check: stop after the data and the shapes, with no step taken", .role = kCommand},
      {.name = "profile", .help = "time each layer's two passes, the update and the wait for data", .role = kCommand},
      {.name = "profile-steps", .type = Integer, .help = "the steps that --profile takes the mean of", .fallback = "5", .least = 1, .most = 1e6, .role = kCommand},
      {.name = "no-train", .help = "train: only score the weights that the flags name", .role = kCommand},

      {.name = "epochs", .type = Integer, .help = "passes over the data; else chosen to suit it", .least = 1},
      {.name = "max-steps", .type = Integer, .help = "stop after this many updates", .least = 1, .role = kRunning},
      {.name = "batch-size", .type = Integer, .help = "samples in a batch, over all ranks, or auto to fit the memory; else chosen to suit the data", .least = 1},
      {.name = "auto-batch-size", .help = "the same as --batch-size auto", .role = kCommand},
      {.name = "accumulate", .type = Integer, .help = "batches in an update", .fallback = "1", .least = 1},
      {.name = "optimizer", .type = Text, .help = "the update rule", .choices = {"sgd", "adam", "adamw"}},
      {.name = "lr", .type = Number, .help = "the learning rate; else chosen to suit the optimizer", .most = 1e30},
      {.name = "momentum", .type = Number, .help = "SGD's momentum, or Adam's first beta", .fallback = "0.9", .most = 0.9999},
      {.name = "dampening", .type = Number, .help = "SGD: the share of each gradient that momentum leaves out", .fallback = "0", .most = 1},
      {.name = "nesterov", .help = "SGD: Nesterov's momentum, with no dampening"},
      {.name = "weight-decay", .type = Number, .help = "on all parameters", .fallback = "0"},
      {.name = "clip", .type = Number, .help = "the largest norm of the gradients; 0 for none", .fallback = "0"},
      {.name = "clip-value", .type = Number, .help = "the largest size of a gradient's elements; 0 for none", .fallback = "0"},
      {.name = "schedule", .type = Text, .help = "how the rate falls", .fallback = "cosine", .choices = {"cosine", "step", "multistep", "plateau", "linear", "constant"}},
      {.name = "warmup", .type = Number, .help = "cosine: the share of the run in which the rate rises", .fallback = "0.05", .most = 1},
      {.name = "milestones", .type = Integers, .help = "step: the epochs after which the rate falls tenfold; else at 50% and 75%", .least = 1},
      {.name = "plateau-patience", .type = Integer, .help = "plateau: epochs with no lower loss before the rate falls tenfold", .fallback = "10"},
      {.name = "min-lr", .type = Number, .help = "linear: the rate at which it stays in the end", .fallback = "0", .most = 1e30},
      {.name = "decay-epochs", .type = Integer, .help = "linear: the epochs that it takes to fall; else all", .least = 1},
      {.name = "patience", .type = Integer, .help = "stop after this many epochs with no better score", .least = 1, .role = kRunning},
      {.name = "on-diverge", .type = Text, .help = "if the loss runs away; rollback goes on from the last good checkpoint at a tenth of the rate", .fallback = "warn", .choices = {"warn", "stop", "rollback"}, .role = kRunning},
      {.name = "val-fraction", .type = Number, .help = "the share held out when the data names no split", .fallback = "0.2", .most = 0.99},
      {.name = "no-val", .help = "do not validate"},
      {.name = "validate-on-test", .help = "validate on the test split; chosen when the data has one, and no validation split"},
      {.name = "encoding", .type = Text, .help = "of the text files that are not UTF-8, such as CP1252, CP1251, CP932 or GB18030", .role = kRunning},
      {.name = "skip-bad", .help = "leave out the samples at fault, with a warning", .role = kRunning},
      {.name = "seed", .type = Integer, .help = "of every random choice", .fallback = "1", .most = 9e18},
      {.name = "save-every", .type = Integer, .help = "steps between checkpoints, beside those of each epoch and each five minutes", .least = 1, .role = kRunning},
      {.name = "export-every", .type = Integer, .help = "epochs between kept copies of the weights, as save_EPOCH.pth", .least = 1, .role = kRunning},

      {.name = "device", .type = Text, .help = "auto, cpu, cuda or cuda:N", .fallback = "auto", .role = kRunning},
      {.name = "precision", .type = Text, .help = "auto trains in bf16 where the device has it, and scores and predicts in fp32", .fallback = "auto", .choices = {"auto", "fp32", "bf16"}, .role = kRunning},
      {.name = "tf32", .help = "on a GPU, fp32 convolutions and products may round their inputs to 10 bits, which is faster", .role = kRunning},
      {.name = "cudnn-search", .help = "cuDNN times its algorithms for each shape; a resume is then not exact", .role = kRunning},
      {.name = "cuda-graphs", .help = "video, segment: launch a step's kernels as one graph; takes more memory", .role = kCommand},
      {.name = "threads", .type = Integer, .help = "threads that compute; else one a core", .least = 1, .most = 1024, .role = kRunning},
      {.name = "workers", .type = Integer, .help = "threads that load ahead; else one a spare core. With 0 the computing threads load", .most = 1024, .role = kCommand},
      {.name = "memory-limit", .type = Size, .help = "what training may take on its device; else what is free", .role = kCommand},

      {.name = "nproc", .type = Integer, .help = "start this many ranks on this machine, one for each GPU if there are any", .least = 1, .most = 1024, .role = kCommand},
      {.name = "gpus", .type = Text, .help = "as 0,1 or all: start a rank on each of these GPUs", .role = kCommand},
      {.name = "batch-norm", .type = Text, .help = "with several ranks: statistics of the whole batch, or of each rank's part", .fallback = "sync", .choices = {"sync", "local"}, .role = kRunning},
      {.name = "rank-timeout", .type = Number, .help = "seconds to wait for a rank that makes no progress", .fallback = "600", .least = 1, .most = 1e6, .role = kCommand},
      {.name = "rendezvous", .type = Text, .help = "HOST:PORT of rank 0, if the launcher does not name it", .role = kCommand},
  }};
  // clang-format on
  return table;
}

}  // namespace candor
