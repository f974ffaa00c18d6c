#include "engine/check/route_choice.h"

#include <c10/util/accumulate.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "engine/check/side_process.h"
#include "engine/options.h"
#include "ops/convolution_passes.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

// The races take about as long as ten steps.
constexpr int64_t kLeastStepsForRaces = 1000;
// A smaller layer takes too little time to measure.
constexpr int64_t kLeastRacedProducts = 20'000'000;

bool is_left_to_candor(const Request& request) {
  return request.config.value(opt::kPrecision) == "auto" && request.machine.device.is_cpu();
}

}  // namespace

bool convolves_in_int16(const Request& request) {
  return is_left_to_candor(request) && !request.machine.has_native_bf16 && ops::gains_by_int16_convolution();
}

void apply_routes(const Config& config, VerifiedKernels& kernels) {
  const std::string listed = config.get(opt::kLibtorchLayers).value_or("");
  std::set<std::string> layers;
  for (const auto name : std::views::split(listed, ',')) layers.emplace(name.begin(), name.end());
  layers.erase("none");
  kernels.kernels().use_library_for(std::move(layers));
}

void choose_routes(const Request& request, int64_t steps, VerifiedKernels& kernels) {
  Config& config = request.config;
  for (const std::string& layer : kernels.kernels().unused_library_layers()) {
    if (layer == "all") continue;
    request.findings.add({.code = Code::Usage,
                          .where = config.origin(opt::kLibtorchLayers),
                          .message = fmt::format("'{}' is no convolution or linear layer of this model", layer),
                          .fix = "name layers as `candor check` lists them"});
  }
  // Ranks share the cores, so their timings would disturb each other.
  if (!is_left_to_candor(request) || config.has(opt::kLibtorchLayers) || steps < kLeastStepsForRaces ||
      ranks::count() > 1)
    return;
  std::vector<std::string> layers;
  for (const auto& [layer, call] : kernels.kernels().raced_calls()) {
    const Shape& input = call.operands[0].shape;
    const int64_t products = c10::multiply_integers(input) / input[1] * c10::multiply_integers(call.operands[1].shape);
    if (products >= kLeastRacedProducts && kernels.is_faster_in_libtorch(call)) layers.push_back(layer);
  }
  side_process::discard();  // libtorch's kernels ran there unverified
  if (layers.empty()) return;
  config.choose(opt::kLibtorchLayers, fmt::format("{}", fmt::join(layers, ",")));
  request.findings.add({.code = Code::DefaultsChosen,
                        .message = "chosen by timing both kernels: " + config.as_written(opt::kLibtorchLayers)});
  apply_routes(config, kernels);
}

}  // namespace candor
