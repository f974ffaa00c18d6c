#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

// Nothing here needs the GIL.
namespace candor::guard {

// What the guard knows about one ATen operator.
struct Operation {
  std::string name;  // without its overload and its underscores: "add" for add_.Tensor
  const c10::FunctionSchema* schema = nullptr;
  int dim_argument = -1;
  bool is_view = false;
  bool is_in_place = false;
  bool overwrites = false;    // in place, whatever was there before
  bool is_pointwise = false;  // an element depends on the same element of each broadcast input
  bool reorders = false;      // rows change their places
  bool is_loss = false;
  bool is_risky = false;  // a usual birthplace of NaN and Inf
  bool is_bounded = false;
  bool checks_nothing = false;  // of its bounds
  bool is_verified = false;

  [[nodiscard]] bool is(std::initializer_list<std::string_view> names) const;
  [[nodiscard]] bool mentions(std::string_view part) const { return name.find(part) != std::string::npos; }
};

// Empty for an operator that is not worth watching, or cannot be watched.
std::optional<Operation> classify(const c10::OperatorHandle& handle);

// An operator with its arguments.
struct Call {
  const Operation& operation;
  c10::SmallVector<c10::IValue, 8> arguments;

  // -1, None and an undefined tensor, if it has no such argument.
  [[nodiscard]] int position(std::string_view name) const;
  [[nodiscard]] const c10::IValue& operator[](std::string_view name) const;
  [[nodiscard]] at::Tensor tensor(std::string_view name) const;
};

// Visits the defined tensors among `values`, those in lists too.
template <class Visit>
void for_each_tensor(c10::ArrayRef<c10::IValue> values, const Visit& visit) {
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
    if (value.isList()) for_each_tensor(value.toListRef(), visit);
  }
}

}  // namespace candor::guard
