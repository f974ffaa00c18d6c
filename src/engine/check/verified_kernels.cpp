#include "engine/check/verified_kernels.h"

#include <c10/util/accumulate.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <set>

#include "device/host.h"
#include "engine/check/side_process.h"
#include "formats/json.h"
#include "ops/tensor_heap.h"

namespace candor {
namespace {

constexpr double kIdleSeconds = 10;
constexpr double kSecondsToStartGpu = 120;
constexpr int64_t kFreeBytesPerKeptByte = 16;
constexpr double kMostWinningTime = 0.85;  // as a share of the loser's

// Idle OpenMP threads spin for up to 200 ms, on the cores that the other process is about to need.
void rest_computing_threads() {
  constexpr int kSoftPause = 1;
  static const auto pause = reinterpret_cast<int (*)(int)>(::dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  if (pause != nullptr) pause(kSoftPause);
}

// The CPU time limit of a trial. It is at least ten times what a slow core would need to multiply every input element
// by every row of the largest matrix among the operands.
double processor_seconds_for(const ops::Call& call, ops::Route route, int threads) {
  double elements = 0;
  double fan_out = 0;
  for (const ops::Operand& operand : call.operands) {
    const auto count = static_cast<double>(c10::multiply_integers(operand.shape));
    elements += count;
    if (&operand == &call.operands.front() || operand.shape.size() < 2 || count == 0) continue;
    fan_out = std::max(fan_out, count / static_cast<double>(operand.shape[1]));
  }
  const double products = static_cast<double>(c10::multiply_integers(call.operands.front().shape)) * fan_out;
  const double seconds = (2.0 * threads) + (2e-7 * elements) + (1e-9 * products);
  return (route == ops::Route::Plain ? 20 * seconds : seconds) + (call.device.is_cpu() ? 0 : kSecondsToStartGpu);
}

Json trial_request(const ops::Call& call, ops::Route route, const Machine& machine) {
  Json request = {{"kernel", std::bit_cast<uintptr_t>(call.kernel)},
                  {"settings", call.settings},
                  {"device", call.device.str()},
                  {"route", route},
                  {"threads", machine.threads}};
  for (const auto& [shape, type, needs_gradient] : call.operands)
    request["operands"].push_back(Json::array({shape, type, needs_gradient}));
  return request;
}

Json run_trial(const Json& request) {
  ops::Call call{.kernel = std::bit_cast<const ops::Kernel*>(request.at("kernel").get<uintptr_t>()),
                 .settings = request.at("settings").get<Shape>(),
                 .device = at::Device(request.at("device").get<std::string>())};
  for (const Json& operand : request.at("operands"))
    call.operands.push_back({operand[0].get<Shape>(), operand[1].get<at::ScalarType>(), operand[2].get<bool>()});
  const auto route = request.at("route").get<ops::Route>();
  const int threads = request.at("threads");
  Json reply;
  try {
    static std::string set_up_for;
    const std::string wanted = fmt::format("{} {}", call.device.str(), threads);
    if (std::exchange(set_up_for, wanted) != wanted) set_up_libtorch({.device = call.device, .threads = threads});
    // Fresh memory is all zeros, which would hide a read of uninitialised memory. This fills it with -1.7e38.
    ::mallopt(M_PERTURB, 1);
    ops::limit_tensor_heap(host::available_bytes());
    side_process::limit_processor_time(processor_seconds_for(call, route, threads));
    reply = request.contains("races") ? Json(ops::library_time_ratio(call))
                                      : Json(ops::fault_of(call, route, [] { side_process::limit_processor_time(0); }));
  } catch (const std::exception& error) {
    if (!ops::is_out_of_memory(error)) reply = fmt::format("it fails: {:.200}", error.what());
  }
  side_process::limit_processor_time(0);
  // Trials come in bursts, and faulting the pages in again would take a fifth of their time.
  if (ops::tensor_heap_bytes() > host::available_bytes() / kFreeBytesPerKeptByte) ops::release_tensor_heap();
  side_process::when_idle(ops::release_tensor_heap);
  rest_computing_threads();
  return reply;
}

std::string scope_of(const Machine& machine) {
  std::set<std::string_view> steering;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    for (const char* prefix : {"ONEDNN_", "DNNL_", "MKL", "ATEN_", "TORCH_", "CUDNN_", "CUBLAS", "NVIDIA_TF32"}) {
      if (std::string_view(*entry).starts_with(prefix)) steering.insert(*entry);
    }
  }
  return fmt::format("{} {} {} {}", host::code_digest(), machine.hardware, machine.threads, fmt::join(steering, " "));
}

}  // namespace

std::string fault_in_side_process(const ops::Call& call, ops::Route route, const Machine& machine) {
  using End = side_process::Outcome::End;
  rest_computing_threads();
  const side_process::Outcome outcome = side_process::run(run_trial, trial_request(call, route, machine),
                                                          call.device.is_cpu() ? kIdleSeconds : kSecondsToStartGpu);
  const bool is_right = outcome.reply.is_string() && outcome.reply.get<std::string>().empty();
  if (!is_right) side_process::discard();
  if (outcome.end == End::Hung) return kHangs;
  if (outcome.end == End::Crashed) return fmt::format("it crashes ({})", outcome.signal);
  if (!outcome.reply.is_string()) throw std::bad_alloc();  // it ran out of memory, or the OOM killer ended it
  return outcome.reply;
}

VerifiedKernels::VerifiedKernels(const Machine& machine, Findings& findings)
    : machine_(machine), cache_("kernels", scope_of(machine)), kernels_(*this, findings, machine.has_native_bf16) {}

bool VerifiedKernels::is_faster_in_libtorch(const ops::Call& call) {
  const std::string key = "race " + call.key();
  if (const auto stored = cache_.find(key)) return stored->at("faster");
  if (!tries_in_side_process()) return false;
  Json request = trial_request(call, ops::Route::Library, machine_);
  request["races"] = true;
  const auto wins = [&] {
    rest_computing_threads();
    const Json ratio = side_process::run(run_trial, request, kIdleSeconds).reply;
    return ratio.is_number() && ratio.get<double>() < kMostWinningTime;
  };
  // It must win twice, since other work on the machine can spoil one race.
  const bool wins_first = wins();
  const bool is_faster = wins_first && wins() && fault_in_side_process(call, ops::Route::Library, machine_).empty();
  cache_.keep(key, {{"faster", is_faster}});
  return is_faster;
}

std::optional<ops::Verdict> VerifiedKernels::find(const std::string& key) const {
  const auto stored = cache_.find(key);
  if (!stored) return std::nullopt;
  return ops::Verdict{stored->at("route").get<ops::Route>(), stored->at("fault")};
}

void VerifiedKernels::keep(const std::string& key, const ops::Verdict& verdict) {
  cache_.keep(key, {{"route", verdict.route.value()}, {"fault", verdict.fault}});
}

// A second process would take a GPU's memory for its own context, and some GPUs admit only one.
bool VerifiedKernels::tries_in_side_process() const { return machine_.device.is_cpu() && side_process::is_available(); }

std::string VerifiedKernels::try_route(const ops::Call& call, ops::Route route) {
  return tries_in_side_process() ? fault_in_side_process(call, route, machine_) : ops::fault_of(call, route);
}

}  // namespace candor
