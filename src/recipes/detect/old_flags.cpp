#include <fmt/format.h>

#include <random>

#include "formats/unicode.h"
#include "recipes/detect/old_tool.h"
#include "recipes/detect/options.h"
#include "recipes/detect/spec.h"

namespace candor::detect {
namespace {

void refuse_together(const Config& config, std::string_view first, std::string_view second, const char* reason) {
  if (!config.typed(first) || !config.typed(second)) return;
  throw Fault({.code = Code::Usage,
               .where = config.origin(second),
               .message = fmt::format("{} does not go with {}", config.origin(second).flag, config.origin(first).flag),
               .cause = reason,
               .fix = "leave one out"});
}

std::string backbone_named(std::string name) {
  std::erase(name, '-');
  return folded(name);
}

}  // namespace

bool is_old_command(const Config& config) {
  return std::ranges::any_of(std::array{"imdb", "cfg", "set", "solver", "def", "net-name"},
                             [&](const char* name) { return config.has(name); });
}

void translate(Config& config, Findings& findings) {
  refuse_together(config, "voc", "coco", "both name the data");
  if (config.is_on("alternate")) {
    refuse_together(config, "alternate", "proposals", "its runs make their own proposals");
    refuse_together(config, "alternate", "part", "its runs train each part in turn");
  }
  if (config.has("gpu")) imply(config, "device", fmt::format("cuda:{}", config.integer("gpu")), config.origin("gpu"));
  if (config.is_on("rand") && !config.is_on("resume"))
    imply(config, "seed", std::to_string(std::random_device()()), config.origin("rand"));
  if (config.has("net-name")) {
    imply(config, "backbone", backbone_named(config.text("net-name")), config.origin("net-name"));
    imply(config, "alternate", "true", config.origin("net-name"));
  }
  if (config.has("model") && folded(config.text("model")).find("ohem") != std::string::npos)
    imply(config, "ohem", "true", config.origin("model"));
  if (config.has("weights") && config.origin("weights").flag == "--net" &&
      config.text("weights").starts_with("ResNet-") &&
      config.text("weights").find('.') == std::string::npos) {  // the old demo's way to name the published files
    config.set("weights",
               {fmt::format("data/rfcn_models/{}_rfcn_final.caffemodel", backbone_named(config.text("weights"))),
                config.origin("weights")});
  }
  take_old_keys(config, findings);
  take_old_prototxts(config, findings);
  for (const char* name : {"anchor-scales", "anchor-ratios"}) {
    if (config.has(name)) numbers_of(config, name);
  }
}

}  // namespace candor::detect
