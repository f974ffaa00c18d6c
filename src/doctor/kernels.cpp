#include "doctor/kernels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "diag/progress.h"
#include "doctor/flags.h"
#include "engine/check/verified_kernels.h"
#include "ops/cases.h"
#include "ops/kernels.h"

namespace candor::doctor {
namespace {

// A hang takes seconds to detect, and more of them would say nothing new.
constexpr int kMostHangsOfAKernel = 2;

std::string python_operand(const ops::Operand& operand) {
  const std::string shape = fmt::format("[{}]", fmt::join(operand.shape, ", "));
  std::string text = fmt::format("torch.randn({}){}", shape, operand.type == at::kBFloat16 ? ".bfloat16()" : "");
  if (operand.type == at::kLong) text = fmt::format("torch.randint(2**20, {})", shape);
  if (operand.type == at::kBool) text += " > 0";
  if (operand.shape.size() > 3)
    text += fmt::format(".to(memory_format=torch.channels_last{})", operand.shape.size() > 4 ? "_3d" : "");
  return text;
}

std::string reproduction(const ops::Case& failed, const Machine& machine, const Config& config) {
  if (failed.python.empty()) {
    return fmt::format(
        "import subprocess  # this kernel is candor's own, so PyTorch can't run it\n"
        "subprocess.run(['candor', 'doctor', '--kernel={}', '--device={}', '--precision={}', '--threads={}', "
        "'--seed={}'])\n",
        failed.call.kernel->name, machine.device.str(), machine.precision_name(), machine.threads,
        config.value(opt::kSeed));
  }
  std::vector<std::string> operands;
  std::vector<std::string> leaves;
  for (const ops::Operand& operand : failed.call.operands) {
    if (operand.needs_gradient) leaves.push_back(fmt::format("x[{}].requires_grad_()", operands.size()));
    operands.push_back(python_operand(operand));
  }
  return fmt::format(
      "import torch, torch.nn.functional as F\n"
      "torch.set_num_threads({})\n"
      "given = [{}]\n"
      "def run(x):\n"
      "    leaves, y = [{}], {}\n"
      "    return y, *torch.autograd.grad(y, leaves, torch.arange(y.numel()).sin().bfloat16().view(y.shape).to(y))\n"
      "exact = run([t.double() if t.is_floating_point() else t for t in given])\n"
      "for a, b in zip(run([t.to('{}', copy=True) for t in given]), exact):\n"
      "    print(((a.cpu() - b).norm() / b.norm()).item())  # near 0 if it is right\n",
      machine.threads, fmt::join(operands, ",\n         "), fmt::join(leaves, ", "), failed.python,
      machine.device.str());
}

Finding finding_for(const ops::Case& failed, const ops::Verdict& verdict, const Machine& machine,
                    const Config& config) {
  // Training verifies GPU kernels in its own process, so it can avoid a wrong result, but not a crash or a hang.
  const bool is_avoided = verdict.route && (machine.device.is_cpu() || verdict.fault.starts_with("its "));
  const bool is_right_in_fp32 = verdict.route == ops::Route::Widened;
  Finding finding = ops::wrong_kernel(failed.call, "", verdict);
  if (verdict.route && !is_avoided) {
    finding.code = Code::KernelWrong;
    finding.fix =
        is_right_in_fp32 ? "pass --precision fp32" : "pass another --device, or use another build of libtorch";
  } else if (is_avoided && !failed.python.empty()) {
    finding.fix +=
        is_right_in_fp32 ? "; in PyTorch, run that layer in fp32" : "; for PyTorch, use another device or version";
  }
  finding.python = reproduction(failed, machine, config);
  return finding;
}

void keep_only_kernel(const Config& config, std::vector<ops::Case>& cases) {
  std::set<std::string_view> names;
  for (const ops::Case& one : cases) names.insert(one.call.kernel->name);
  std::erase_if(cases, [&](const ops::Case& one) { return one.call.kernel->name != config.value(opt::kKernel); });
  if (!cases.empty()) return;
  throw Fault({.code = Code::Usage,
               .where = config.origin(opt::kKernel),
               .message = fmt::format("there is no kernel '{}'", config.value(opt::kKernel)),
               .fix = fmt::format("name one of: {}", fmt::join(names, ", "))});
}

}  // namespace

Json try_kernels(const Machine& machine, const Config& config, Findings& findings) {
  std::vector<ops::Case> cases = ops::kernel_cases(machine.precision, Rng(config.value(opt::kSeed)));
  if (config.has(opt::kKernel)) keep_only_kernel(config, cases);
  // Losses are always computed in fp32, so they are tried only in the fp32 pass.
  if (!config.is_explicit(opt::kPrecision))
    std::erase_if(cases, [&](const ops::Case& one) { return one.call.type() != machine.precision; });
  std::map<std::string_view, int> hangs;
  Json tried = Json::object();
  ProgressBar bar(fmt::format("{} {}", machine.device.str(), machine.precision_name()), std::ssize(cases));
  for (int64_t done = 0; ops::Case& one : cases) {
    bar.show(++done);
    ops::Call& call = one.call;
    const std::string name(call.kernel->name);
    if (hangs[call.kernel->name] >= kMostHangsOfAKernel) continue;
    call.device = machine.device;
    tried[name] = tried.value(name, 0) + 1;
    // Where candor has its own kernel, libtorch's is tried too, since other shapes and other programs use it.
    for (const ops::Route first : std::set{ops::first_route(call, machine.has_native_bf16),
                                           ops::first_library_route(call, machine.has_native_bf16)}) {
      const ops::Verdict verdict =
          ops::verify(call, first, [&](ops::Route route) { return fault_in_side_process(call, route, machine); });
      if (verdict.fault == kHangs) ++hangs[call.kernel->name];
      if (verdict.fault.empty()) continue;
      const ops::Case failed{call, first == ops::Route::Own ? "" : one.python};
      findings.add_grouped(ops::kind_of_fault(call, verdict), finding_for(failed, verdict, machine, config));
    }
  }
  return tried;
}

}  // namespace candor::doctor
