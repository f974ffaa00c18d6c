#include "doctor/gpus.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "device/cuda_driver.h"
#include "doctor/versions.h"
#include "formats/files.h"

namespace candor::doctor {
namespace {

constexpr int kNoDevice = 100;        // CUDA_ERROR_NO_DEVICE
constexpr int kModuleMismatch = 803;  // CUDA_ERROR_SYSTEM_DRIVER_MISMATCH

std::string first_line_of(const Path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

int count_cards() {
  int cards = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/bus/pci/devices", ignored)) {
    const bool is_display = first_line_of(entry.path() / "class").starts_with("0x03");
    if (is_display && first_line_of(entry.path() / "vendor") == "0x10de") ++cards;
  }
  return cards;
}

// What follows each "code=" among nvcc's flags: "sm_86", "sm_90a", "compute_120".
std::vector<std::string> targets_in(std::string_view torch_build) {
  constexpr std::string_view kLead = ",code=";
  std::vector<std::string> targets;
  for (size_t at = torch_build.find(kLead); at != std::string_view::npos; at = torch_build.find(kLead, at + 1)) {
    const std::string_view rest = torch_build.substr(at + kLead.size());
    const std::string target(rest.substr(0, rest.find_first_of(";, \n")));
    if (std::ranges::find(targets, target) == targets.end()) targets.push_back(target);
  }
  return targets;
}

// Machine code runs on later GPUs of its major version, unless it ends in "a". PTX is compiled for any later one.
bool runs_on(const std::string& target, int capability) {
  const std::vector<int> number = version_parts(version_after("_", target));
  if (number.empty()) return true;
  if (target.ends_with('a')) return number[0] == capability;
  return number[0] <= capability && (target.starts_with("compute") || number[0] / 10 == capability / 10);
}

Finding unused(const GpuSurvey& survey, std::string cause, std::string fix) {
  return {.code = Code::GpuUnused,
          .message = fmt::format("this machine has {}, but training would run on the CPU",
                                 survey.gpus.empty() ? "an NVIDIA GPU" : "a GPU (" + survey.gpus.front().name + ")"),
          .cause = std::move(cause),
          .fix = std::move(fix)};
}

Finding driver_sees_none(const GpuSurvey& survey) {
  if (survey.driver_cuda == 0) {
    return unused(survey, "no NVIDIA driver was found (libcuda.so.1)",
                  "install it; in a container, start that with --gpus all");
  }
  if (survey.driver_error == kModuleMismatch) {
    return {
        .code = Code::VersionSkew,
        .message = fmt::format("the NVIDIA driver's library does not match its kernel module {}", survey.kernel_module),
        .fix = "restart the machine, if the driver was updated; else install it again"};
  }
  if (survey.driver_error == kNoDevice && !survey.visible.empty())
    return unused(survey, survey.visible + " hides it", "unset that");
  return unused(survey, fmt::format("the driver does not start: cuInit gave error {}", survey.driver_error),
                "see that nvidia-smi works");
}

}  // namespace

GpuSurvey survey_gpus() {
  GpuSurvey survey{.cards = count_cards(), .kernel_module = first_line_of("/sys/module/nvidia/version")};
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"))
    survey.visible = fmt::format("CUDA_VISIBLE_DEVICES='{}'", visible);
  if (gpu::try_driver("cuDriverGetVersion", &survey.driver_cuda) != 0) return survey;
  survey.driver_error = gpu::try_driver("cuInit", 0U);
  int count = 0;
  if (survey.driver_error != 0 || gpu::try_driver("cuDeviceGetCount", &count) != 0) return survey;
  for (int index = 0; index < count; ++index) {
    int device = 0;
    int major = 0;
    int minor = 0;
    size_t bytes = 0;
    std::array<char, 256> name{};
    gpu::try_driver("cuDeviceGet", &device, index);
    gpu::try_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
    gpu::try_driver("cuDeviceGetAttribute", &major, gpu::kComputeCapabilityMajor, device);
    gpu::try_driver("cuDeviceGetAttribute", &minor, gpu::kComputeCapabilityMinor, device);
    gpu::try_driver("cuDeviceTotalMem_v2", &bytes, device);
    survey.gpus.push_back({name.data(), (10 * major) + minor, static_cast<int64_t>(bytes)});
  }
  return survey;
}

std::vector<int> check_gpus(const GpuSurvey& survey, const std::string& torch_build, Findings& findings) {
  if (survey.cards == 0 && survey.gpus.empty()) return {};
  const std::string built = version_after("CUDA_VERSION=", torch_build);
  if (built.empty()) {
    findings.add(unused(survey, "this candor was built on a libtorch without CUDA",
                        "build it again once nvidia-smi works, or with CANDOR_TORCH=cuda"));
    return {};
  }
  if (survey.gpus.empty()) {
    findings.add(driver_sees_none(survey));
    return {};
  }
  // Within a major version, an older driver runs a newer CUDA's machine code.
  if (const int needed = version_parts(built).front(); survey.driver_cuda / 1000 < needed) {
    findings.add({.code = Code::DriverTooOld,
                  .message = fmt::format("the NVIDIA driver runs CUDA up to {}, and libtorch was built for {}",
                                         gpu::cuda_version_text(survey.driver_cuda), built),
                  .fix = fmt::format("install a driver for CUDA {}, or build candor on an older libtorch", needed)});
    return {};
  }
  const std::vector<std::string> targets = targets_in(torch_build);
  std::vector<int> usable;
  for (int index = 0; index < std::ssize(survey.gpus); ++index) {
    const Gpu& card = survey.gpus[index];
    if (targets.empty() ||
        std::ranges::any_of(targets, [&](const auto& target) { return runs_on(target, card.capability); })) {
      usable.push_back(index);
      continue;
    }
    findings.add({.code = Code::GpuUnsupported,
                  .message = fmt::format("libtorch has no code for cuda:{} ({}), whose compute capability is {}.{}",
                                         index, card.name, card.capability / 10, card.capability % 10),
                  .cause = fmt::format("it was built for {}", fmt::join(targets, ", ")),
                  .fix = "build candor on a libtorch that covers it, or pass another --device"});
  }
  return usable;
}

}  // namespace candor::doctor
