// What libtorch asks of a CUDA build beside its kernels: hooks, a device guard, an allocator and generators.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "device.h"
#include "generator.h"
#include "memory.h"

namespace simulated {
namespace {

class Hooks final : public at::CUDAHooksInterface {
 public:
  explicit Hooks(at::CUDAHooksArgs /*none*/) {}

  void init() const override {}
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasCUDA() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
  [[nodiscard]] c10::DeviceIndex deviceCount() const override { return kDevices; }
  [[nodiscard]] int getNumGPUs() const override { return kDevices; }
  [[nodiscard]] c10::DeviceIndex getCurrentDevice() const override { return simulated::current_device(); }
  [[nodiscard]] c10::DeviceIndex current_device() const override { return simulated::current_device(); }
  [[nodiscard]] bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  [[nodiscard]] c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  [[nodiscard]] c10::Allocator* getCUDADeviceAllocator() const override { return device_allocator(); }
  [[nodiscard]] std::string showConfig() const override {
    return "  - NVCC architecture flags: -gencode;arch=compute_90,code=sm_90\n  - CUDA_VERSION=13.0, simulated\n";
  }
  void deviceSynchronize(c10::DeviceIndex /*device*/) const override { wait_for_all("device"); }

  [[nodiscard]] at::Generator getNewGenerator(c10::DeviceIndex device) const override {
    return at::make_generator<Generator>(current_stream(device).device(), at::detail::createCPUGenerator());
  }
  [[nodiscard]] const at::Generator& getDefaultGenerator(c10::DeviceIndex /*device*/) const override {
    static const auto generator =
        at::make_generator<Generator>(c10::Device(c10::kCUDA, 0), at::detail::getDefaultCPUGenerator());
    return generator;
  }
};

// An event is the clock of its stream when it was recorded.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  [[nodiscard]] c10::DeviceType type() const override { return c10::kCUDA; }
  [[nodiscard]] c10::DeviceIndex deviceCount() const noexcept override { return kDevices; }
  [[nodiscard]] c10::Device getDevice() const override { return {c10::kCUDA, current_device()}; }
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() < kDevices, "CUDA error: invalid device ordinal");
    uncheckedSetDevice(device);
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_device() = device.index();
  }
  [[nodiscard]] c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = getDevice();
    setDevice(device);
    return before;
  }

  [[nodiscard]] c10::Stream getStream(c10::Device device) const override { return current_stream(device.index()); }
  [[nodiscard]] c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, getStream(device).device());
  }
  [[nodiscard]] c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return new_stream(device.index());
  }
  [[nodiscard]] c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_urgent*/) const override {
    return new_stream(device.index());
  }
  [[nodiscard]] c10::Stream exchangeStream(c10::Stream stream) const override { return exchange_stream(stream); }
  [[nodiscard]] bool queryStream(const c10::Stream& /*stream*/) const override { return make_progress(); }
  [[nodiscard]] bool isStreamCapturing(const c10::Stream& /*stream*/) const override { return is_recording(); }
  void synchronizeStream(const c10::Stream& stream) const override { wait("stream", clock_now(stream)); }
  void synchronizeDevice(c10::DeviceIndex /*device*/) const override { wait_for_all("device"); }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {
    destroyEvent(*event, 0);
    *event = new Clock(clock_now(stream));
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Clock*>(event);
  }
  void block(void* event, const c10::Stream& stream) const override {
    const auto lock = lock_devices();
    if (event != nullptr) clock_of(stream).join(*static_cast<Clock*>(event));
  }
  bool queryEvent(void* /*event*/) const override { return make_progress(); }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) wait("event", *static_cast<Clock*>(event));
  }

 private:
  static Clock clock_now(c10::Stream stream) {
    const auto lock = lock_devices();
    return clock_of(stream);
  }
};

[[gnu::constructor]] void register_runtime() {
  at::CUDAHooksRegistry()->Register("CUDAHooks",
                                    [](at::CUDAHooksArgs arguments) { return std::make_unique<Hooks>(arguments); });
  static const c10::impl::DeviceGuardImplRegistrar guard(c10::kCUDA, new Guard);
  c10::SetAllocator(c10::kCUDA, device_allocator());
}

}  // namespace
}  // namespace simulated
