#include "engine/machine.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <malloc.h>
#include <torch/version.h>

#include <algorithm>
#include <charconv>

#include "diag/phrases.h"
#include "engine/gpu.h"
#include "engine/host.h"
#include "ops/tensor_heap.h"

namespace candor {
namespace {

constexpr int kMostWorkers = 32;

Finding no_such_gpu(const Config& config, int gpus) {
  Finding finding{.code = Code::DeviceUnavailable,
                  .where = config.origin("device"),
                  .message = fmt::format("{} asks for a GPU that is not there", config.as_typed("device")),
                  .cause = fmt::format("CUDA sees {}, numbered from 0", counted(gpus, "GPU")),
                  .fix = "pass --device auto"};
  if (gpus == 0)
    finding.cause = gpu::is_built_in() ? "CUDA sees no GPU" : "this candor was built on a libtorch without CUDA";
  return finding;
}

c10::Device choose_device(const Config& config, Findings& findings) {
  const std::string name = config.text("device");
  if (name == "cpu") return c10::kCPU;
  const int gpus = gpu::count();
  if (name == "auto") return gpus > 0 ? c10::Device(c10::kCUDA, 0) : c10::Device(c10::kCPU);
  int index = 0;
  const char* end = name.data() + name.size();
  const auto is_number = [&](const char* digits) {
    return digits != end && std::from_chars(digits, end, index).ptr == end;
  };
  if (name != "cuda" && (!name.starts_with("cuda:") || !is_number(name.data() + 5) || index < 0)) {
    throw Fault({.code = Code::Usage,
                 .where = config.origin("device"),
                 .message = fmt::format("--device takes auto, cpu, cuda or cuda:N, not '{}'", name),
                 .fix = "pass --device auto"});
  }
  if (index < gpus) return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
  findings.add(no_such_gpu(config, gpus));
  return c10::kCPU;
}

}  // namespace

void set_up_libtorch(const Machine& machine) {
  at::set_num_threads(machine.threads);
  ops::use_tensor_heap();
  ops::limit_tensor_heap(ops::tensor_heap_bytes() + host::available_bytes());
  // The loader's tensors come from malloc, which should keep what is freed too.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
  if (!machine.device.is_cuda()) return;
  at::accelerator::setDeviceIndex(machine.device.index());
  // An exact resume needs the same algorithms each time, and fp32 is to mean fp32.
  at::globalContext().setBenchmarkCuDNN(false);
  at::globalContext().setDeterministicCuDNN(true);
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setAllowTF32CuBLAS(false);
}

int default_threads() { return std::min(at::get_num_threads(), host::usable_cores()); }

Machine set_up_machine(const Config& config, Findings& findings) {
  Machine machine{.device = choose_device(config, findings)};
  if (machine.device.is_cuda()) {
    const gpu::Description description = gpu::describe(machine.device.index());
    machine.hardware = description.name;
    machine.has_native_bf16 = description.has_bf16;
  } else {
    machine.hardware = host::processor_name();
    machine.has_native_bf16 = host::has_bf16();
  }

  const std::string precision = config.text("precision");
  if (precision == "bf16" || (precision == "auto" && machine.has_native_bf16)) machine.precision = c10::kBFloat16;
  if (precision == "bf16" && !machine.has_native_bf16) {
    findings.add({.code = Code::PrecisionEmulated,
                  .where = config.origin("precision"),
                  .message = "bf16 is emulated: values are rounded to it, but multiplied in fp32",
                  .cause = "this device has no bf16 instructions",
                  .fix = "--precision fp32 is faster here"});
  }

  const int cores = host::usable_cores();
  machine.threads = config.has("threads") ? static_cast<int>(config.integer("threads")) : default_threads();
  // A loader thread that takes a core from one computing thread stalls all the others at their next barrier.
  const int spare = machine.device.is_cuda() ? std::max(cores - 1, 1) : cores - machine.threads;
  machine.workers =
      config.has("workers") ? static_cast<int>(config.integer("workers")) : std::clamp(spare, 0, kMostWorkers);
  set_up_libtorch(machine);
  return machine;
}

std::string candor_version() { return CANDOR_VERSION; }

std::string build_name() { return fmt::format("candor {}, libtorch {}", CANDOR_VERSION, TORCH_VERSION); }

}  // namespace candor
