#pragma once

#include "config/option.h"
#include "data/options.h"

namespace candor {
namespace opt {

// clang-format off
inline constexpr FileOption kOut{{.name = "out", .help = "the run folder; else runs/RECIPE-N", .role = OptionRole::Command, .is_output = true}};
inline constexpr Option<bool> kResume{{.name = "resume", .help = "go on with the run in --out, from its last checkpoint", .role = OptionRole::Command}};
inline constexpr Option<bool> kResumePrevious{{.name = "resume-previous", .help = "the same, but from the checkpoint before if the last is damaged", .role = OptionRole::Command}};
inline constexpr Option<bool> kOverwrite{{.name = "overwrite", .help = "replace the run, the results or the export that is there", .role = OptionRole::Command}};
inline constexpr FileOption kConfig{{.name = "config", .help = "a TOML file of flags; those typed win", .role = OptionRole::Command}};
inline constexpr Option<bool> kJson{{.name = "json", .help = "print one JSON object on standard output", .role = OptionRole::Command}};
inline constexpr FileOption kWeights{{.name = "weights", .help = "eval, predict, export: a file of weights, in place of a run", .role = OptionRole::Command}};
inline constexpr Option<bool> kServe{{.name = "serve", .help = "predict: stay loaded, and answer each JSON list of inputs on standard input with a line of JSON", .role = OptionRole::Command, .is_for_predict = true}};
inline constexpr Option<bool> kNoRehearsal{{.name = "no-rehearsal", .help = "check: stop after the data and the shapes, with no step taken", .role = OptionRole::Command}};
inline constexpr Option<bool> kProfile{{.name = "profile", .help = "time each layer's two passes, the update and the wait for data", .role = OptionRole::Command}};
inline constexpr Option<int64_t> kProfileSteps{{.name = "profile-steps", .help = "the steps that --profile takes the mean of", .fallback = "5", .least = 1, .most = 1e6, .role = OptionRole::Command}};
inline constexpr Option<bool> kNoTrain{{.name = "no-train", .help = "train: only score the weights that the flags name", .role = OptionRole::Command}};
inline constexpr Option<int64_t> kEpochs{{.name = "epochs", .help = "passes over the data; else chosen to suit it", .least = 1}};
inline constexpr Option<int64_t> kMaxSteps{{.name = "max-steps", .help = "stop after this many updates", .least = 1, .role = OptionRole::Running}};
inline constexpr TextOption kTimeLimit{{.name = "time-limit", .help = "as 90s, 10m or 2h: the whole command ends in this time, and the run is planned to fit", .role = OptionRole::Running}};
inline constexpr Option<int64_t> kValidateEvery{{.name = "validate-every", .help = "epochs between validations and their checkpoints; else 1, or chosen to fit --time-limit", .least = 1, .role = OptionRole::Running}};
inline constexpr Option<bool> kFromScratch{{.name = "from-scratch", .help = "start from random weights: the same as --pretrain-path none", .role = OptionRole::Running}};
inline constexpr Option<int64_t> kBatchSize{{.name = "batch-size", .help = "samples in a batch, over all ranks, or auto to fit the memory; else chosen to suit the data", .least = 1}};
inline constexpr Option<bool> kAutoBatchSize{{.name = "auto-batch-size", .help = "the same as --batch-size auto", .role = OptionRole::Command}};
inline constexpr Option<int64_t> kAccumulate{{.name = "accumulate", .help = "batches in an update", .fallback = "1", .least = 1}};
inline constexpr TextOption kOptimizer{{.name = "optimizer", .help = "the update rule", .choices = "sgd|adam|adamw"}};
inline constexpr Option<double> kLr{{.name = "lr", .help = "the learning rate; else chosen to suit the optimizer", .most = 1e30}};
inline constexpr Option<double> kMomentum{{.name = "momentum", .help = "SGD's momentum, or Adam's first beta", .fallback = "0.9", .most = 0.9999}};
inline constexpr Option<double> kDampening{{.name = "dampening", .help = "SGD: the share of each gradient that momentum leaves out", .fallback = "0", .most = 1}};
inline constexpr Option<bool> kNesterov{{.name = "nesterov", .help = "SGD: Nesterov's momentum, with no dampening"}};
inline constexpr Option<double> kWeightDecay{{.name = "weight-decay", .help = "on all parameters", .fallback = "0"}};
inline constexpr Option<double> kAverageWeights{{.name = "average-weights", .help = "the last share of the steps so far, over which the weights are averaged; 0 for none", .fallback = "0", .most = 1}};
inline constexpr Option<double> kClip{{.name = "clip", .help = "the largest norm of the gradients; 0 for none", .fallback = "0"}};
inline constexpr Option<double> kClipValue{{.name = "clip-value", .help = "the largest size of a gradient's elements; 0 for none", .fallback = "0"}};
inline constexpr TextOption kSchedule{{.name = "schedule", .help = "how the rate falls", .fallback = "cosine", .choices = "cosine|step|multistep|plateau|linear|constant"}};
inline constexpr Option<double> kWarmup{{.name = "warmup", .help = "cosine: the share of the run in which the rate rises", .fallback = "0.05", .most = 1}};
inline constexpr Option<std::vector<int64_t>> kMilestones{{.name = "milestones", .help = "step: the epochs after which the rate falls tenfold; else at 50% and 75%", .least = 1}};
inline constexpr Option<int64_t> kPlateauPatience{{.name = "plateau-patience", .help = "plateau: epochs with no lower loss before the rate falls tenfold", .fallback = "10"}};
inline constexpr Option<double> kMinLr{{.name = "min-lr", .help = "linear: the rate at which it stays in the end", .fallback = "0", .most = 1e30}};
inline constexpr Option<int64_t> kDecayEpochs{{.name = "decay-epochs", .help = "linear: the epochs that it takes to fall; else all", .least = 1}};
inline constexpr Option<int64_t> kPatience{{.name = "patience", .help = "stop after this many epochs with no better score", .least = 1, .role = OptionRole::Running}};
inline constexpr TextOption kOnDiverge{{.name = "on-diverge", .help = "if the loss runs away; rollback goes on from the last good checkpoint at a tenth of the rate", .fallback = "warn", .choices = "warn|stop|rollback", .role = OptionRole::Running}};
inline constexpr Option<int64_t> kSaveEvery{{.name = "save-every", .help = "steps between checkpoints, beside those of each epoch and each five minutes", .least = 1, .role = OptionRole::Running}};
inline constexpr Option<int64_t> kExportEvery{{.name = "export-every", .help = "epochs between kept copies of the weights, as save_EPOCH.pth", .least = 1, .role = OptionRole::Running}};
inline constexpr TextOption kDevice{{.name = "device", .help = "auto, cpu, cuda or cuda:N", .fallback = "auto", .role = OptionRole::Running}};
inline constexpr TextOption kPrecision{{.name = "precision", .help = "auto trains in bf16 where the device has it, and scores and predicts in fp32", .fallback = "auto", .choices = "auto|fp32|bf16", .role = OptionRole::Running}};
inline constexpr TextOption kLibtorchLayers{{.name = "libtorch-layers", .help = "layers that train on libtorch's CPU kernels, with commas between them, or none; else chosen by timing", .role = OptionRole::Running}};
inline constexpr Option<bool> kTf32{{.name = "tf32", .help = "on a GPU, fp32 convolutions and products may round their inputs to 10 bits, which is faster", .role = OptionRole::Running}};
inline constexpr Option<bool> kCudnnSearch{{.name = "cudnn-search", .help = "cuDNN times its algorithms for each shape; a resume is then not exact", .role = OptionRole::Running}};
inline constexpr Option<bool> kCudaGraphs{{.name = "cuda-graphs", .help = "classify, video, segment: launch a step's kernels as one graph; takes more memory", .role = OptionRole::Command}};
inline constexpr Option<int64_t> kThreads{{.name = "threads", .help = "threads that compute; else one a core", .least = 1, .most = 1024, .role = OptionRole::Running}};
inline constexpr Option<int64_t> kWorkers{{.name = "workers", .help = "threads that load ahead; else one a spare core. With 0 the computing threads load", .most = 1024, .role = OptionRole::Command}};
inline constexpr Option<int64_t> kMemoryLimit{{.name = "memory-limit", .type = OptionType::Size, .help = "what training may take on its device; else what is free", .role = OptionRole::Command}};
inline constexpr Option<int64_t> kNproc{{.name = "nproc", .help = "start this many ranks on this machine, one for each GPU if there are any", .least = 1, .most = 1024, .role = OptionRole::Command}};
inline constexpr TextOption kGpus{{.name = "gpus", .help = "as 0,1 or all: start a rank on each of these GPUs", .role = OptionRole::Command}};
inline constexpr TextOption kBatchNorm{{.name = "batch-norm", .help = "with several ranks: statistics of the whole batch, or of each rank's part", .fallback = "sync", .choices = "sync|local", .role = OptionRole::Running}};
inline constexpr Option<double> kRankTimeout{{.name = "rank-timeout", .help = "seconds to wait for a rank that makes no progress", .fallback = "600", .least = 1, .most = 1e6, .role = OptionRole::Command}};
inline constexpr TextOption kRendezvous{{.name = "rendezvous", .help = "HOST:PORT of rank 0, if the launcher does not name it", .role = OptionRole::Command}};
// clang-format on

// Each recipe that can fine-tune lists this option with its own help.
inline constexpr FileOption kPretrainPath{{.name = "pretrain-path"}};

}  // namespace opt

// The options of every recipe.
const OptionTable& engine_options();

}  // namespace candor
