// box_kernels IN.safetensors OUT.safetensors: runs the kernels of ops/boxes.h on the tensors in a file, for the tests
// in Python and for bench/. The file's metadata holds the settings. "seconds/NAME" is the best time of "rounds".
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <cmath>

#include "diag/progress.h"
#include "engine/pretrained/tensor_file.h"
#include "ops/boxes.h"
#include "support/verdicts.h"

namespace candor {
namespace {

void run(const Path& in, const Path& out) {
  const weights::WeightFile given = weights::read_weight_file(in);
  const auto setting = [&](const char* name) { return std::stod(given.texts.at(name)); };
  const at::Device device(given.texts.at("device"));
  std::map<std::string, Tensor> tensors;
  for (const auto& stored : given.tensors) tensors[stored.name] = channels_last(tensor_from(stored)).to(device);

  TestKernels verified;
  const ops::Site site{verified.kernels, ""};
  weights::WeightFile results;
  const auto record = [&](const std::string& name, const std::function<Tensor()>& work) {
    results.tensors.push_back(stored_form({name, work()}));
    TORCH_CHECK(verified.kernels.verify_pending(), "the kernel for ", name, " is wrong");
    double best = INFINITY;
    for (int round = 0; round < setting("rounds"); ++round) {
      const Stopwatch watch;
      work();
      if (!device.is_cpu()) c10::impl::VirtualGuardImpl(device.type()).synchronizeDevice(device.index());
      best = std::min(best, watch.seconds());
    }
    results.tensors.push_back(stored_form({"seconds/" + name, at::scalar_tensor(best, at::kDouble)}));
  };

  const auto pool = [&](const Tensor& maps, bool votes) {
    return ops::pool_regions(site, maps, tensors.at("regions"),
                             {std::llround(setting("bins")), setting("scale"), votes});
  };
  record("bins", [&] { return pool(tensors.at("maps"), false); });
  record("votes", [&] { return pool(tensors.at("maps"), true); });
  record("map_gradient", [&] {
    const Tensor maps = tensors.at("maps").detach().requires_grad_();
    pool(maps, true).backward(tensors.at("vote_gradient"));
    return maps.grad();
  });
  const Tensor boxes = tensors.at("boxes");
  record("survivors", [&] { return ops::nms(site, boxes, setting("threshold"), boxes.size(0)); });
  record("overlaps", [&] { return ops::box_iou(site, tensors.at("regions").narrow(1, 1, 4), boxes); });
  // A kernel that was routed round would pass for a right one.
  if (!verified.findings.all().empty()) throw Fault(verified.findings.all().front());
  weights::write_safetensors(out, results);
}

}  // namespace
}  // namespace candor

int main(int count, char** words) {
  try {
    if (count != 3) throw std::invalid_argument("usage: box_kernels IN OUT");
    candor::run(words[1], words[2]);
  } catch (const std::exception& error) {
    candor::say(error.what());
    return 1;
  }
}
