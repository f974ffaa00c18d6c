#include "weights/torch7_value.h"

#include <algorithm>
#include <cmath>

namespace candor::weights::torch7 {
namespace {

const Value kNil;

}  // namespace

const Value& Value::table() const {
  const Value& fields = kind == Kind::Object ? *items.back() : *this;
  return fields.kind == Kind::Table ? fields : kNil;
}

const Value& Value::operator[](std::string_view key) const {
  const std::vector<const Value*>& pairs = table().items;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    if (pairs[i]->kind == Kind::String && pairs[i]->text == key) return *pairs[i + 1];
  }
  return kNil;
}

std::vector<const Value*> Value::list() const {
  const std::vector<const Value*>& pairs = table().items;
  std::vector<const Value*> values(pairs.size() / 2);
  for (size_t i = 0; i < pairs.size(); i += 2) {
    const double place = pairs[i]->kind == Kind::Number ? pairs[i]->number : 0;
    if (place >= 1 && place <= static_cast<double>(values.size()) && place == std::floor(place)) {
      values[static_cast<size_t>(place) - 1] = pairs[i + 1];
    }
  }
  values.erase(std::ranges::find(values, nullptr), values.end());
  return values;
}

}  // namespace candor::weights::torch7
