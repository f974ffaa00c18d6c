#include "engine/footprint.h"

#include <c10/core/Allocator.h>
#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <mutex>

namespace candor {
namespace {

// On a GPU the backward pass reports from another thread.
class Meter final : public c10::MemoryReportingInfoBase {
 public:
  explicit Meter(at::Device device) : device_(device) {}

  void reportMemoryUsage(void* /*block*/, int64_t bytes, size_t /*allocated*/, size_t /*reserved*/,
                         at::Device device) override {
    if (device != device_) return;
    const std::scoped_lock lock(mutex_);
    live_bytes_ += bytes;
    peaks.back() = std::max(peaks.back(), live_bytes_);
  }
  [[nodiscard]] bool memoryProfilingEnabled() const override { return true; }

  void begin_stretch() {
    const std::scoped_lock lock(mutex_);
    peaks.push_back(live_bytes_);
  }

  std::vector<int64_t> peaks = {0};

 private:
  at::Device device_;
  std::mutex mutex_;
  int64_t live_bytes_ = 0;
};

}  // namespace

Footprint Footprint::measure(at::Device device, int64_t batch_size, const std::function<void(const Observer&)>& work) {
  const auto meter = std::make_shared<Meter>(device);
  const c10::DebugInfoGuard metering(c10::DebugInfoKind::PROFILER_STATE, meter);
  work([meter](const std::string&, const Tensor& output) {
    meter->begin_stretch();
    if (output.requires_grad()) output.register_hook([meter](const Tensor&) { meter->begin_stretch(); });
  });
  Footprint footprint;
  footprint.batch_size_ = batch_size;
  footprint.peaks_ = meter->peaks;
  return footprint;
}

Footprint Footprint::known(int64_t batch_size, int64_t bytes) {
  Footprint footprint;
  footprint.batch_size_ = batch_size;
  footprint.peaks_ = {bytes};
  return footprint;
}

int64_t Footprint::peak_bytes() const { return std::ranges::max(peaks_); }

int64_t Footprint::extrapolate(const Footprint& larger, int64_t batch_size) const {
  const auto on_line = [&](int64_t small, int64_t large) {
    if (larger.batch_size_ == batch_size_) return small * std::max(batch_size, batch_size_) / batch_size_;
    return small +
           (std::max<int64_t>(large - small, 0) * (batch_size - batch_size_) / (larger.batch_size_ - batch_size_));
  };
  if (peaks_.size() != larger.peaks_.size()) return on_line(peak_bytes(), larger.peak_bytes());
  int64_t peak = 0;
  for (size_t i = 0; i < peaks_.size(); ++i) peak = std::max(peak, on_line(peaks_[i], larger.peaks_[i]));
  return peak;
}

}  // namespace candor
