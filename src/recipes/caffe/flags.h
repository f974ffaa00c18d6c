#pragma once

#include "engine/options.h"

namespace candor::caffe::opt {

using namespace candor::opt;

// clang-format off
inline constexpr FileOption kSolver{{.name = "solver", .help = "the solver's prototxt; the flags that are typed overrule it"}};
inline constexpr FileOption kModel{{.name = "model", .help = "a net's prototxt, to check or apply"}};
inline constexpr FileOption kWeights{{.name = "weights", .help = "a .caffemodel or a run, or several with commas, to start from or to apply", .role = OptionRole::Command}};
inline constexpr FileOption kPretrainPath{{.name = "pretrain-path", .help = "train: the same as --weights"}};
inline constexpr FileOption kSnapshot{{.name = "snapshot", .help = "a .solverstate to go on from"}};
inline constexpr FileOption kWorkingFolder{{.name = "working-folder", .help = "where the paths in a prototxt start from; else the current folder"}};
inline constexpr TextOption kPhase{{.name = "phase", .help = "of --model; else TRAIN to check it and TEST to apply it", .choices = "TRAIN|TEST", .role = OptionRole::Command}};
inline constexpr Option<int64_t> kLevel{{.name = "level", .help = "of --model, or of the solver's training net", .least = -1e9}};
inline constexpr TextOption kStage{{.name = "stage", .help = "its stages, with commas"}};
inline constexpr TextOption kInputShape{{.name = "input-shape", .help = "as data=64x1x28x28,label=64: generates those tops, or resizes an Input"}};
inline constexpr Option<int64_t> kIterations{{.name = "iterations", .help = "eval, predict: batches to take, else every sample once; time: steps", .least = 1, .role = OptionRole::Command}};
inline constexpr Option<int64_t> kBatchSize{{.name = "batch-size", .help = "replaces that of the training net, or of --model; over all ranks", .least = 1}};
inline constexpr TextOption kOptimizer{{.name = "optimizer", .help = "replaces the solver's type", .choices = "sgd|nesterov|adagrad|rmsprop|adadelta|adam|adamw"}};
inline constexpr TextOption kSchedule{{.name = "schedule", .help = "how the rate falls", .fallback = "solver", .choices = "solver|cosine|step|multistep|plateau|linear|constant"}};
inline constexpr TextOption kSigintEffect{{.name = "sigint-effect", .help = "what Ctrl-C does", .fallback = "stop", .choices = "stop|snapshot|none", .role = OptionRole::Running}};
inline constexpr TextOption kSighupEffect{{.name = "sighup-effect", .help = "what SIGHUP does", .fallback = "snapshot", .choices = "stop|snapshot|none", .role = OptionRole::Running}};
inline constexpr Option<double> kValFraction{{.name = "val-fraction", .help = "the solver's test nets name the validation data", .most = 0.99, .role = OptionRole::NoEffect}};
inline constexpr TextOption kBlobs{{.name = "blobs", .help = "predict, ONNX: the blobs to give, with commas; else the outputs", .role = OptionRole::Command}};
inline constexpr FileOption kPrefixList{{.name = "prefix-list", .help = "predict: a prefix for each sample, to write PREFIX.BLOB as video-caffe does", .role = OptionRole::Command, .is_for_predict = true}};
inline constexpr TextOption kMeanValue{{.name = "mean-value", .help = "predict, ONNX: what to take from the pixels, in BGR order, with commas", .role = OptionRole::Command}};
inline constexpr FileOption kMeanFile{{.name = "mean-file", .help = "predict, ONNX: the same from a .binaryproto", .role = OptionRole::Command}};
inline constexpr Option<double> kPixelScale{{.name = "pixel-scale", .help = "predict, ONNX: what to multiply them by then", .role = OptionRole::Command}};
inline constexpr Option<bool> kKeepSize{{.name = "keep-size", .help = "predict: do not resize pictures to the net's input", .role = OptionRole::Command, .is_for_predict = true}};
// clang-format on

}  // namespace candor::caffe::opt
