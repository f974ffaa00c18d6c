#include "recipes/detect/options.h"

#include <fmt/format.h>

#include "engine/options.h"

namespace candor::detect {
namespace {

OptionTable own_options() {
  using enum Option::Type;
  constexpr auto kCommand = Option::Role::Command;
  constexpr auto kNoEffect = Option::Role::NoEffect;
  // clang-format off
  return {.options = {
      {.name = "voc", .type = File, .help = "a folder with Annotations, JPEGImages and ImageSets/Main, or a VOCdevkit"},
      {.name = "coco", .type = File, .help = "in place of --voc: a COCO JSON file, or a folder with such files"},
      {.name = "images", .type = File, .help = "the images of a COCO file; else they are looked for near it"},
      {.name = "train-set", .type = Text, .help = "a set's name, or several joined by +; else the usual one"},
      {.name = "val-set", .type = Text, .help = "the same, to validate on; else a share is held out"},
      {.name = "test-set", .type = Text, .help = "the same, to score once at the end; else 'test', if it has boxes"},
      {.name = "classes", .type = File, .help = "one name a line, without the background; else as the annotations tell"},
      {.name = "proposals", .type = File, .help = "a pickle of boxes for each image, for the head to train on"},
      {.name = "val-proposals", .type = File, .help = "the same for --val-set; else the RPN's"},

      {.name = "backbone", .type = Text, .help = "else that of the weights, or resnet18", .choices = {"resnet18", "resnet34", "resnet50", "resnet101", "resnet152"}},
      {.name = "width", .type = Integer, .help = "channels of the first stage, for a small net from scratch; else 64", .least = 1, .most = 256},
      {.name = "pretrain-path", .type = File, .help = "a ResNet or an R-FCN: a run, a .pth, .safetensors or .caffemodel file, or hf:OWNER/NAME"},
      {.name = "class-aware", .help = "a box for each class, in place of one for all"},
      {.name = "scale", .type = Integer, .help = "the short side that images are resized to; else 600", .least = 32, .most = 8192},
      {.name = "max-size", .type = Integer, .help = "the limit of the long side; else 5/3 of --scale", .least = 32, .most = 16384},
      {.name = "train-scales", .type = Integers, .help = "short sides to draw from in training", .least = 32, .most = 8192},
      {.name = "no-flip", .help = "never mirror an image"},
      {.name = "anchor-scales", .type = Text, .help = "anchors' sides in 16s of pixels, as 8,16,32; else fitted to the boxes"},
      {.name = "anchor-ratios", .type = Text, .help = "their heights over their widths, as 0.5,1,2; else fitted too"},
      {.name = "min-size", .type = Number, .help = "the least side of a proposal, in the image's own pixels; else fitted too"},

      {.name = "ohem", .help = "learn from the hardest regions, in place of a random sample"},
      {.name = "alternate", .help = "train the RPN and the head in turn, in five runs", .role = kCommand},
      {.name = "part", .type = Text, .help = "what to train; rpn also writes proposals.pkl", .fallback = "all", .choices = {"all", "rpn", "head"}},
      {.name = "measure-targets", .help = "standardise the boxes' targets by their own mean and deviation"},
      {.name = "scale-rpn-targets", .help = "divide the RPN's targets as the head's are; on with --ohem"},
      {.name = "drop-steps", .type = Integer, .help = "the rate falls tenfold every so many steps, at the nearest end of an epoch", .least = 1},
      {.name = "regions", .type = Integer, .help = "regions of an image that count in the loss; else 128", .least = 1, .most = 1e5},
      {.name = "fg-fraction", .type = Number, .help = "the most of them that are objects; else 0.25", .most = 1},
      {.name = "fg-overlap", .type = Number, .help = "the IoU from which a region is an object; else 0.5", .most = 1},
      {.name = "bg-overlap", .type = Number, .help = "the IoU below which it is background; else 0.5", .most = 1},
      {.name = "bg-least-overlap", .type = Number, .help = "the least IoU of sampled background; else 0.1, or 0 with --ohem", .most = 1},
      {.name = "rpn-anchors", .type = Integer, .help = "anchors of an image that count in the loss; else 256", .least = 1, .most = 1e5},
      {.name = "rpn-fg-fraction", .type = Number, .help = "the most of them that are objects; else 0.5", .most = 1},
      {.name = "rpn-fg-overlap", .type = Number, .help = "the IoU from which an anchor is an object; else 0.7", .most = 1},
      {.name = "rpn-bg-overlap", .type = Number, .help = "the IoU below which it is background; else 0.3", .most = 1},
      {.name = "rpn-candidates", .type = Integer, .help = "the best anchors that go into suppression; else 6000", .least = 1, .most = 1e6},
      {.name = "rpn-nms", .type = Number, .help = "the IoU above which a proposal is suppressed; else 0.7", .most = 1},
      {.name = "rpn-proposals", .type = Integer, .help = "proposals that are kept; else 300, or twice the most objects in an image", .least = 1, .most = 1e5},
      {.name = "test-rpn-candidates", .type = Integer, .help = "these four differ from the above outside training", .least = 1, .most = 1e6},
      {.name = "test-rpn-nms", .type = Number, .help = "else --rpn-nms", .most = 1},
      {.name = "test-rpn-proposals", .type = Integer, .help = "else --rpn-proposals", .least = 1, .most = 1e5},
      {.name = "test-min-size", .type = Number, .help = "else --min-size"},
      {.name = "nms", .type = Number, .help = "the IoU above which a detection is suppressed; else 0.3", .most = 1},
      {.name = "max-detections", .type = Integer, .help = "the best of an image that are kept; else 400, or twice the most objects", .least = 1},
      {.name = "threshold", .type = Number, .help = "predict: the least score that is listed and drawn", .fallback = "0.5", .most = 1, .role = kCommand},
      {.name = "no-pictures", .help = "predict: draw nothing", .role = kCommand},

      {.name = "imdb", .type = Text, .help = "py-R-FCN's: the set to train on or, in eval, to score", .role = kCommand},
      {.name = "cfg", .type = File, .help = "py-R-FCN's: a YAML file of keys", .role = kCommand},
      {.name = "set", .type = Text, .help = "py-R-FCN's: KEY VALUE..., which win over the file's", .least = 2, .role = kCommand},
      {.name = "solver", .type = File, .help = "py-R-FCN's: its rate, decay and batch are taken, and the kind of its net", .role = kCommand},
      {.name = "def", .type = File, .help = "py-R-FCN's: a test net, of which the kind is taken", .role = kCommand},
      {.name = "gpu", .type = Integer, .help = "py-R-FCN's: --device cuda:N", .most = 1023, .role = kCommand},
      {.name = "rand", .help = "py-R-FCN's: draw a seed", .role = kCommand},
      {.name = "net-name", .type = Text, .help = "py-R-FCN's: the backbone, with --alternate", .role = kCommand},
      {.name = "model", .type = Text, .help = "py-R-FCN's: the name of an alternating scheme, which may say ohem", .role = kCommand},
      {.name = "wait", .type = Text, .help = "candor does not wait for weights to appear", .role = kNoEffect},
      {.name = "comp", .help = "--out keeps the result files", .role = kNoEffect},
      {.name = "vis", .help = "`candor predict` draws the pictures", .role = kNoEffect},
    },
    .aliases = {
      {"iters", "max-steps"}, {"net", "weights"}, {"num_dets", "max-detections"}, {"rpn_file", "val-proposals"},
      {"imdb_test", "val-set"}, {"cpu", "device", "cpu"},
    }};
  // clang-format on
}

}  // namespace

const OptionTable& options() {
  static const OptionTable table = engine_options().with(own_options());
  return table;
}

void imply(Config& config, std::string_view option, std::string_view value, const Origin& source) {
  const OptionValue parsed = parse_value(*config.table().find(option), value, source);
  if (!config.typed(option)) {
    config.set(option, {parsed, source});
    return;
  }
  const Origin earlier = config.origin(option);
  const bool is_own_flag = (earlier.file.empty() && !earlier.flag.starts_with("--set ")) ||
                           (config.has("config") && earlier.file == config.text("config"));
  if (is_own_flag || config.value(option) == parsed) return;
  throw Fault({.code = Code::FlagConflict,
               .where = source,
               .message = fmt::format("{} means --{} {}, and {} means {}", source.flag, option, value, earlier.flag,
                                      value_text(config.value(option))),
               .fix = fmt::format("make them agree, or settle it with --{}", option),
               .related = {{earlier, "says otherwise"}}});
}

std::optional<int64_t> typed_depth(const Config& config) {
  if (!config.typed("backbone")) return std::nullopt;
  return std::stoll(config.text("backbone").substr(std::string_view("resnet").size()));
}

}  // namespace candor::detect
