#include "doctor/doctor.h"

#include <ATen/Version.h>
#include <fmt/format.h>
#include <torch/version.h>

#include <algorithm>
#include <map>
#include <set>

#include "device/cuda_driver.h"
#include "device/gpu.h"
#include "device/host.h"
#include "diag/phrases.h"
#include "diag/render.h"
#include "doctor/flags.h"
#include "doctor/gpus.h"
#include "doctor/kernels.h"
#include "doctor/versions.h"
#include "engine/check/side_process.h"

namespace candor::doctor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Version, library, compiled, found)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, name, capability, memory_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuSurvey, cards, kernel_module, driver_cuda, driver_error, visible, gpus)

namespace {

constexpr double kSecondsForDriver = 60;
constexpr size_t kLineColumns = 110;

std::string row(std::string_view label, std::string_view text) {
  return fmt::format("{:<14} {}\n", label, printable(text));
}

// Runs `task` in the side process. Returns null if the driver crashes or hangs.
Json ask_driver(Json (*task)(const Json&), const Json& request, Findings& findings) {
  const side_process::Outcome outcome = side_process::run(task, request, kSecondsForDriver);
  if (outcome.end == side_process::Outcome::End::Replied) return outcome.reply;
  const bool hangs = outcome.end == side_process::Outcome::End::Hung;
  findings.add_grouped("driver", {.code = Code::DeviceUnavailable,
                                  .message = hangs ? "the NVIDIA driver hangs" : "the NVIDIA driver crashes",
                                  .fix = "see that nvidia-smi works, restart the machine, or pass --device cpu"});
  return {};
}

Json describe_libtorch(const Json& /*request*/) { return at::show_config(); }

Json describe_gpus(const Json& /*request*/) { return survey_gpus(); }

Json free_gpu_memory(const Json& index) {
  try {
    return gpu::free_bytes_of(index);
  } catch (const Fault&) {
    return {};
  }
}

// A library that comes in many parts is named once, as "libabsl_*.so.2605.0.0".
std::set<std::string> short_names(std::span<const std::string> files) {
  constexpr size_t kMostParts = 5;
  std::map<std::string, std::vector<std::string>> families;
  for (const Path path : files) {
    const std::string name = path.filename().string();
    families[name.substr(0, name.find_first_of("_-.") + 1)].push_back(name);
  }
  std::set<std::string> names;
  for (const auto& [family, parts] : families) {
    for (const std::string& name : parts)
      names.insert(parts.size() > kMostParts ? family + "*" + name.substr(std::min(name.find(".so"), name.size()))
                                             : name);
  }
  return names;
}

std::string version_rows(std::span<const Version> versions, std::span<const std::string> files) {
  std::string text = row("candor", candor_version());
  for (const auto& [library, compiled, found] : versions) {
    text += row(library, fmt::format("{:<10} {}", found.empty() ? "not told" : found,
                                     compiled.empty() ? "in libtorch" : "compiled against " + compiled));
  }
  std::vector<std::string> lines = {""};
  for (const std::string& name : short_names(files)) {
    if (lines.back().size() + name.size() > kLineColumns) lines.emplace_back();
    lines.back() += name + " ";
  }
  for (const std::string& line : lines) text += row(&line == lines.data() ? "loaded" : "", line);
  return text;
}

std::string gpu_rows(const GpuSurvey& survey, const Json& described) {
  std::string text =
      row("driver", survey.driver_cuda == 0 ? "none from NVIDIA"
                                            : fmt::format("NVIDIA {}, for CUDA up to {}", survey.kernel_module,
                                                          gpu::cuda_version_text(survey.driver_cuda)));
  for (size_t index = 0; index < survey.gpus.size(); ++index) {
    const Gpu& card = survey.gpus[index];
    const Json free = described[index].value("free_bytes", Json());
    text += row(fmt::format("cuda:{}", index),
                fmt::format("{}, compute capability {}.{}, {}{}", card.name, card.capability / 10, card.capability % 10,
                            free.is_null() ? "" : bytes_text(free) + " free of ", bytes_text(card.memory_bytes)));
  }
  return text;
}

// Returns each pair of a device and a precision that the flags allow.
std::vector<Machine> machines_to_try(const Config& config, const GpuSurvey& survey, std::span<const int> usable,
                                     Findings& findings) {
  const int threads = config.has(opt::kThreads) ? static_cast<int>(config.value(opt::kThreads)) : default_threads();
  std::vector<Machine> devices = {{.has_native_bf16 = host::has_bf16(), .threads = threads}};
  for (const int index : usable) {
    devices.push_back({.device = {c10::kCUDA, static_cast<c10::DeviceIndex>(index)},
                       .has_native_bf16 = survey.gpus[index].capability / 10 >= gpu::kFirstMajorWithBf16,
                       .threads = threads});
  }
  std::vector<Machine> machines;
  const std::string wanted = config.get(opt::kDevice).value_or("");
  for (Machine machine : devices) {
    if (!wanted.empty() && wanted != machine.device.str() && (wanted != "cuda" || !machine.device.is_cuda())) continue;
    for (const c10::ScalarType precision : {c10::kFloat, c10::kBFloat16}) {
      machine.precision = precision;
      if (!config.has(opt::kPrecision) || config.value(opt::kPrecision) == machine.precision_name())
        machines.push_back(machine);
    }
  }
  if (machines.empty() && !findings.has_errors()) {
    findings.add({.code = Code::DeviceUnavailable,
                  .where = config.origin(opt::kDevice),
                  .message = fmt::format("{} names no device that this build can use", config.as_written(opt::kDevice)),
                  .fix = "leave it out, to try them all"});
  }
  return machines;
}

}  // namespace

const OptionTable& options() {
  using namespace opt;
  static const OptionTable table = {.options = {kDevice, kPrecision, kKernel, kThreads, kSeed, kJson}};
  return table;
}

void examine(const Config& config, Findings& findings, Json& result,
             const std::function<void(std::string_view)>& show) {
  const Json told = ask_driver(describe_libtorch, {}, findings);  // a CUDA build starts the driver for this
  const std::string torch_build = told.is_string() ? told.get<std::string>() : "";
  const std::vector<Version> versions = library_versions(torch_build, TORCH_VERSION);
  const std::vector<std::string> files = loaded_files();
  check_versions(versions, files, findings);
  result["version"] = candor_version();
  result["libraries"] = versions;
  result["loaded"] = files;
  result["processor"] = {{"name", host::processor_name()},
                         {"cores", host::usable_cores()},
                         {"instructions", at::get_cpu_capability()},
                         {"has_bf16", host::has_bf16()}};
  result["memory"] = {{"free_bytes", host::available_bytes()}};
  show(
      version_rows(versions, files) +
      row("processor", fmt::format("{}, {}, {}, bf16 {}", host::processor_name(), counted(host::usable_cores(), "core"),
                                   at::get_cpu_capability(), host::has_bf16() ? "native" : "emulated")) +
      row("memory", bytes_text(result["memory"]["free_bytes"]) + " free"));

  const Json surveyed = told.is_null() ? told : ask_driver(describe_gpus, {}, findings);
  const GpuSurvey survey = surveyed.is_null() ? GpuSurvey() : surveyed.get<GpuSurvey>();
  const std::vector<int> usable = check_gpus(survey, torch_build, findings);
  result["gpus"] = survey.gpus;
  for (const int index : usable) result["gpus"][index]["free_bytes"] = ask_driver(free_gpu_memory, index, findings);
  if (survey.driver_cuda != 0)
    result["driver"] = {{"version", survey.kernel_module}, {"cuda", gpu::cuda_version_text(survey.driver_cuda)}};
  show(gpu_rows(survey, result["gpus"]));

  for (const Machine& machine : machines_to_try(config, survey, usable, findings)) {
    const Json tried = try_kernels(machine, config, findings);
    int64_t shapes = 0;
    for (const Json& count : tried) shapes += count.get<int64_t>();
    result["kernels"].push_back(
        {{"device", machine.device.str()}, {"precision", machine.precision_name()}, {"shapes", tried}});
    show(row("tried", fmt::format("{} at {} on {} in {}", counted(std::ssize(tried), "kernel"),
                                  counted(shapes, "shape"), machine.device.str(), machine.precision_name())));
  }
}

}  // namespace candor::doctor
