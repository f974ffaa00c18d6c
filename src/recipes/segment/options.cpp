#include "recipes/segment/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/flags.h"
#include "engine/options.h"
#include "formats/numbers.h"
#include "formats/unicode.h"
#include "recipes/segment/samples/choose_legend.h"
#include "recipes/segment/samples/names.h"

namespace candor::segment {
namespace {

OptionTable own_options() {
  using enum Option::Type;
  constexpr auto kRunning = Option::Role::Running;
  constexpr auto kCommand = Option::Role::Command;
  // clang-format off
  return {.options = {
      {.name = "data", .type = File, .help = "a folder with X_mask.png beside each X.png (or .tif, or .jpg), or an HDF5 file"},
      {.name = "images", .type = File, .help = "in place of --data: a folder of images"},
      {.name = "masks", .type = File, .help = "the folder of their masks; else 'masks' beside it"},
      {.name = "n-classes", .type = Integer, .help = "with the background; else as the masks tell", .least = 2, .most = kMostClasses},
      {.name = "mask-values", .type = Text, .help = "each class's value, the background's first: 0,128,255 or '#000000,#ff0000'"},
      {.name = "ignore-value", .type = Text, .help = "the value of pixels that count neither in the loss nor in a score"},
      {.name = "mask-threshold", .type = Number, .help = "makes two classes of smeared masks: below it, and from it up", .least = -1e9},
      {.name = "fold", .type = Integer, .help = "validate on the patients whose number, modulo --folds, is this", .least = -1e9},
      {.name = "folds", .type = Integer, .help = "how many folds there are", .fallback = "5", .least = 2},
      {.name = "no-patients", .help = "the names do not tell of patients: split image by image"},
      {.name = "train-size", .type = Integer, .help = "train on so many of the images; -1 is all", .least = -1},
      {.name = "val-size", .type = Integer, .help = "validate on so many; -1 is all", .least = -1},

      {.name = "size", .type = Text, .help = "N or HEIGHTxWIDTH: what images are resized to; else chosen to suit them"},
      {.name = "normalize", .type = Text, .help = "scale intensities by each image's own range, or by one for all; else chosen from the data", .choices = {"per-image", "per-set"}},
      {.name = "tile", .help = "do not resize: train on windows of --size, and predict tile by tile"},
      {.name = "width", .type = Integer, .help = "channels of the U-Net's first level; else 32", .least = 1, .most = 1024},
      {.name = "pretrain-path", .type = File, .help = "weights to fine-tune: a run, a .pth, .safetensors or .t7 file, or hf:OWNER/NAME"},
      {.name = "freeze-encoder", .help = "fine-tune only the way up and the head"},

      {.name = "class-weights", .type = Text, .help = "from each class's share of the pixels; else sqrt, the root of its inverse", .choices = {"none", "sqrt", "inverse"}},
      {.name = "dice-weight", .type = Number, .help = "of the Dice loss, beside the cross-entropy; else 1", .most = 1e6},
      {.name = "no-hflip", .help = "never mirror left and right"},
      {.name = "no-vflip", .help = "never mirror top and bottom"},
      {.name = "rotation", .type = Number, .help = "the largest angle either way, in degrees; else 10", .most = 180},
      {.name = "elastic", .type = Number, .help = "the deviation of the warp's shifts, in pixels", .fallback = "1", .most = 1000},

      {.name = "val-batch-size", .type = Integer, .help = "images or tiles in a batch that is only scored; else as in training", .least = 1, .role = kRunning},
      {.name = "threshold", .type = Number, .help = "two classes: the probability above which a pixel is marked", .least = 1e-6, .most = 1 - 1e-6},
      {.name = "views", .type = Integer, .help = "eval, predict: 1; 3 adds both flips; 5 also turns by a degree either way", .least = 1, .most = 5, .role = kCommand},
      {.name = "csv", .type = File, .help = "predict: the file for the run lengths; else masks.csv in --out", .role = kCommand, .is_output = true},
      {.name = "no-overlays", .help = "predict: write the masks alone", .role = kCommand},
      {.name = "test-size", .type = Integer, .help = "predict: only the first so many images; -1 is all", .least = -1, .role = kCommand},

      {.name = "train-output", .type = File, .help = "also write the images and masks as an HDF5 file", .role = kCommand, .is_output = true},
      {.name = "test", .type = File, .help = "a folder of images with no masks, for --test-output", .role = kCommand},
      {.name = "test-output", .type = File, .help = "write those as an HDF5 file", .role = kCommand, .is_output = true},
      {.name = "model", .type = Text, .help = "the Torch7 scripts' flag: unet.lua, or weights to apply", .role = kCommand},
    },
    .aliases = {
      {"train", "images"}, {"trainOutput", "train-output"}, {"testOutput", "test-output"}, {"dataset", "data"},
      {"trainSize", "train-size"}, {"valSize", "val-size"}, {"trainBatchSize", "batch-size"},
      {"valBatchSize", "val-batch-size"}, {"savePath", "out"}, {"optimMethod", "optimizer"}, {"maxepoch", "epochs"},
      {"cvParam", "fold"}, {"testSize", "test-size"},
    }};
  // clang-format on
}

Fault misuse(const Config& config, std::string_view option, std::string_view wanted, std::string fix) {
  return Fault({.code = Code::Usage,
                .where = config.origin(option),
                .message = fmt::format("{} takes {}, not '{}'", config.origin(option).flag, wanted,
                                       value_text(config.value(option))),
                .fix = std::move(fix)});
}

void translate_model(Config& config, Findings& findings) {
  const Path model = config.text("model");
  if (folded(model.filename().string()) == "unet.lua" || folded(model.string()) == "unet") {
    findings.add(no_effect(config, "model", "the U-Net is built in, and no Lua file is read"));
  } else if (model.extension() == ".lua" || config.has("weights")) {
    throw misuse(config, "model", "unet.lua, or weights in place of --weights",
                 "leave it out: candor runs no Lua, and trains the U-Net");
  } else {
    config.set("weights", {model.string(), config.origin("model")});
  }
}

}  // namespace

const OptionTable& options() {
  static const OptionTable table = engine_options().with(own_options());
  return table;
}

void translate(Config& config, Findings& findings) {
  if (config.has("model")) translate_model(config, findings);
  if (config.has("size")) size_flag(config);
  if (config.has("views") && config.integer("views") % 2 == 0)
    throw misuse(config, "views", "1, 3 or 5", "give it an odd number, so that a vote has a winner");
}

bool is_old_command(const Config& config) {
  return std::ranges::any_of(config.entries(), [](const auto& entry) {
    const Origin& origin = entry.second.origin;
    if (!entry.second.typed || !origin.file.empty()) return false;
    const bool has_one_dash = !origin.flag.starts_with("--");
    const std::string key = origin.flag.substr(has_one_dash ? 1 : 2);
    const auto& aliases = options().aliases;
    const bool is_alias = std::ranges::find(aliases, key, &Alias::spelling) != aliases.end();
    return has_one_dash ? is_alias || key == "model" || key == "csv" || key == "test"
                        : is_alias && key != "dataset" && key != "train";
  });
}

Extent size_flag(const Config& config) {
  const std::string text = folded(config.text("size"));
  const size_t cross = text.find('x');
  const int64_t height = whole_number(text.substr(0, cross)).value_or(0);
  const int64_t width = cross == std::string::npos ? height : whole_number(text.substr(cross + 1)).value_or(0);
  if (std::min(height, width) < 1 || std::max(height, width) > kLargestSide) {
    throw misuse(config, "size", fmt::format("one or two sides of 1 to {} pixels", kLargestSide),
                 "write it as 256, or as 112x144 with the height first");
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

}  // namespace candor::segment
