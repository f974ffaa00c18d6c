#pragma once

#include <ATen/core/Generator.h>

namespace simulated {

// A device's generator, which draws from one of the host's.
class Generator final : public c10::GeneratorImpl {
 public:
  Generator(c10::Device device, at::Generator on_host)
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::CUDA)), on_host_(std::move(on_host)) {}

  [[nodiscard]] const at::Generator& on_host() const { return on_host_; }

  void set_current_seed(uint64_t seed) override { on_host_.set_current_seed(seed); }
  [[nodiscard]] uint64_t current_seed() const override { return on_host_.current_seed(); }
  uint64_t seed() override { return on_host_.seed(); }
  void set_offset(uint64_t offset) override { on_host_.set_offset(offset); }
  [[nodiscard]] uint64_t get_offset() const override { return on_host_.get_offset(); }
  void set_state(const c10::TensorImpl& state) override { on_host_.unsafeGetGeneratorImpl()->set_state(state); }
  [[nodiscard]] c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    return on_host_.unsafeGetGeneratorImpl()->get_state();
  }

 private:
  [[nodiscard]] Generator* clone_impl() const override { return new Generator(device(), on_host_.clone()); }

  at::Generator on_host_;
};

}  // namespace simulated
