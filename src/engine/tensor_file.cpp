#include "engine/tensor_file.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "diag/finding.h"
#include "diag/progress.h"
#include "engine/stop_signal.h"
#include "hub/hub.h"

namespace candor {
namespace {

// In the order of weights::Element.
constexpr std::array kTypes = {at::kBool, at::kByte, at::kChar,     at::kShort, at::kInt,
                               at::kLong, at::kHalf, at::kBFloat16, at::kFloat, at::kDouble};
constexpr int64_t kMegabyte = 1'000'000;

}  // namespace

Tensor tensor_from(const weights::StoredTensor& stored) {
  Tensor tensor = at::empty(stored.shape, kTypes.at(static_cast<size_t>(stored.element)));
  TORCH_CHECK(tensor.nbytes() == stored.bytes.size(), stored.name, " has the wrong number of bytes");
  if (!stored.bytes.empty()) std::memcpy(tensor.data_ptr(), stored.bytes.data(), stored.bytes.size());
  return tensor;
}

weights::StoredTensor stored_form(const nn::NamedTensor& tensor) {
  const auto dense = std::make_shared<Tensor>(tensor.value.detach().cpu().contiguous());
  return {.name = tensor.name,
          .element = static_cast<weights::Element>(std::ranges::find(kTypes, dense->scalar_type()) - kTypes.begin()),
          .shape = dense->sizes().vec(),
          .bytes = {static_cast<const char*>(dense->const_data_ptr()), dense->nbytes()},
          .owner = dense};
}

weights::WeightFile read_named_weights(const Config& config, std::string_view option) {
  std::optional<ProgressBar> bar;
  const Path path = hub::local_weights({config.text(option), config.origin(option)}, [&](int64_t bytes, int64_t total) {
    throw_if_stopped();
    if (!bar && total >= kMegabyte) bar.emplace("downloading (MB)", total / kMegabyte);
    if (bar) bar->show(bytes / kMegabyte);
  });
  return weights::read_weight_file(path);
}

}  // namespace candor
