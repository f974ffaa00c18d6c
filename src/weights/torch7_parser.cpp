#include "weights/torch7_parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "weights/bytes.h"
#include "weights/readers.h"

// The format is that of File.lua in Torch7. A value is a 32-bit tag and its content. Tables, objects and functions have
// a reference number after the tag, and their content follows only the first time that the number appears.
namespace candor::weights::torch7 {
namespace {

using namespace std::string_view_literals;
using Kind = Value::Kind;

const Value kNil;

enum Tag : std::uint8_t { Nil, Number, String, Table, Object, Boolean, Function, OlderClosure, Closure };

// Parses the dtype from a class name such as "torch.CudaHalfStorage". A GPU class that names no dtype holds floats.
std::optional<Element> element_of(std::string_view name, std::string_view suffix, Element long_element) {
  constexpr std::string_view kPackage = "torch.";
  if (!name.starts_with(kPackage) || !name.ends_with(suffix)) return std::nullopt;
  name = name.substr(kPackage.size(), name.size() - kPackage.size() - suffix.size());
  if (name == "Cuda" || name == "Cl") return Element::Float32;
  if (name.starts_with("Cuda")) name.remove_prefix("Cuda"sv.size());
  const std::array<std::pair<std::string_view, Element>, 8> types{{{"Byte", Element::UInt8},
                                                                   {"Char", Element::Int8},
                                                                   {"Short", Element::Int16},
                                                                   {"Int", Element::Int32},
                                                                   {"Long", long_element},
                                                                   {"Half", Element::Float16},
                                                                   {"Float", Element::Float32},
                                                                   {"Double", Element::Float64}}};
  const auto* type = std::ranges::find(types, name, &std::pair<std::string_view, Element>::first);
  return type == types.end() ? std::nullopt : std::optional(type->second);
}

class Parser {
 public:
  Parser(std::string_view bytes, Element long_element)
      : size_(bytes.size()), reader_(bytes), budget_(bytes.size()), long_element_(long_element) {}

  // Reaching a tensor's storage shows that the size of a C long was guessed correctly.
  [[nodiscard]] bool has_met_a_storage() const { return has_met_a_storage_; }

  Document parse() {
    do {
      document_.roots.push_back(&begin_value());
      if (document_.roots.back()->is_nil()) throw_unexpected("no value starts");
      while (!open_.empty()) continue_innermost();
    } while (!reader_.rest().empty());
    return std::move(document_);
  }

 private:
  struct Open {
    Value* value;
    uint64_t items;  // the number of items that it has when complete
  };

  void continue_innermost() {
    const auto [value, items] = open_.back();
    if (value->items.size() < items) {
      value->items.push_back(&begin_value());
      return;
    }
    if (value->kind == Kind::Tensor) {
      const Value& storage = *value->items.back();
      const bool is_sound = storage.is_nil() ? value->shape().empty()
                                             : storage.kind == Kind::Storage && storage.element == value->element;
      if (!is_sound) throw_unexpected("a tensor has no storage of its type");
    }
    open_.pop_back();
  }

  // Reads a value up to its first child.
  const Value& begin_value() {
    budget_.spend(sizeof(Value*));
    const auto tag = reader_.number<uint32_t>();
    switch (tag) {
      case Nil:
        return make({});
      case Number:
        return make({.kind = Kind::Number, .number = reader_.number<double>()});
      case Boolean:
        return make({.kind = Kind::Boolean, .number = reader_.number<int32_t>() == 1 ? 1.0 : 0.0});
      case String:
        return make({.kind = Kind::String, .text = string()});
      case Function:
        return begin_function();
      case Table:
      case Object:
      case OlderClosure:
      case Closure:
        return begin_numbered(tag);
      default:
        throw_unexpected("no value starts");
    }
  }

  const Value& begin_numbered(uint32_t tag) {
    const Value*& known = numbered_[reader_.number<int32_t>()];
    if (known != nullptr) return *known;
    if (tag == Table) {
      known = &open({.kind = Kind::Table}, uint64_t{2} * count(reader_.number<int32_t>()));
    } else {
      known = tag == Object ? &begin_object() : &begin_function();
    }
    return *known;
  }

  const Value& begin_function() {
    string();  // its bytecode
    return open({.kind = Kind::Function}, 1);
  }

  const Value& begin_object() {
    std::string_view name = string();
    const std::string_view version = name.starts_with("V ") ? name : "V 0";  // the oldest files have none
    if (name.starts_with("V ")) name = string();
    if (const auto element = element_of(name, "Storage", long_element_)) {
      if (!open_.empty() && open_.back().value->kind == Kind::Tensor) has_met_a_storage_ = true;
      const uint64_t elements = std::min<uint64_t>(count(long_number()), size_);  // prevents overflow below
      const std::string_view bytes = reader_.take(elements * bytes_of(*element));
      return make({.kind = Kind::Storage, .element = *element, .text = name, .bytes = bytes});
    }
    if (const auto element = element_of(name, "Tensor", long_element_)) {
      return open({.kind = Kind::Tensor, .element = *element, .text = name, .layout = layout()}, 1);
    }
    // All other classes of nn, nngraph, cudnn, dpnn and rnn write one table, whether or not they have a write method.
    const bool has_header = name == "nn.GPU" || (name == "nn.DataParallelTable" && version >= "V 2");
    return open({.kind = Kind::Object, .text = name}, has_header ? 2 : 1);
  }

  std::vector<int64_t> layout() {
    constexpr uint64_t kMostAxes = 64;
    const uint64_t axes = count(reader_.number<int32_t>());
    if (axes > kMostAxes) throw_unexpected(fmt::format("a tensor has {} axes", axes));
    std::vector<int64_t> numbers(2 * axes + 1);
    for (int64_t& number : numbers) number = static_cast<int64_t>(count(long_number()));
    return numbers;
  }

  int64_t long_number() {
    return long_element_ == Element::Int64 ? reader_.number<int64_t>() : reader_.number<int32_t>();
  }

  std::string_view string() { return reader_.take(count(reader_.number<int32_t>())); }

  [[nodiscard]] uint64_t count(int64_t number) const {
    if (number < 0) throw_unexpected("a size is negative");
    return number;
  }

  Value& make(Value value) {
    budget_.spend(sizeof value);
    return document_.values.emplace_back(std::move(value));
  }

  const Value& open(Value value, uint64_t items) { return *open_.emplace_back(&make(std::move(value)), items).value; }

  [[noreturn]] void throw_unexpected(std::string_view problem) const {
    std::string cause = fmt::format("{} near byte {}", problem, size_ - reader_.rest().size());
    if (!open_.empty() && open_.back().value->kind == Kind::Object) {
      cause += fmt::format(", unless the class {} is saved in a format of its own", shown(open_.back().value->text));
    }
    throw_damaged(cause);
  }

  size_t size_;
  ByteReader reader_;
  MemoryBudget budget_;
  Element long_element_;
  Document document_;
  std::map<int32_t, const Value*> numbered_;
  std::vector<Open> open_;
  bool has_met_a_storage_ = false;
};

bool is_ascii_mode(std::string_view bytes) {
  // A column of numbers can start in the same way, but has no names in it.
  return (bytes.starts_with("3\n1\n") || bytes.starts_with("4\n1\n")) &&
         std::ranges::any_of(bytes.substr(0, 64), [](unsigned char c) { return std::isalpha(c) != 0; });
}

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

Document parse(std::string_view bytes) {
  if (is_ascii_mode(bytes)) {
    throw Malformed("is a Torch7 file in ASCII mode", "candor reads only the binary mode",
                    "convert it in Torch7: torch.save(NEW, torch.load(OLD, 'ascii'))");
  }
  // A C long has 4 bytes on Windows and on 32-bit systems, and the file does not say which it used.
  Parser wide(bytes, Element::Int64);
  try {
    return wide.parse();
  } catch (const Malformed&) {
    if (wide.has_met_a_storage()) throw;
    Parser narrow(bytes, Element::Int32);
    try {
      Document document = narrow.parse();
      if (narrow.has_met_a_storage()) return document;
    } catch (const Malformed& malformed) {
      if (narrow.has_met_a_storage() || malformed.what() == kCutShort) throw;
    }
    throw;
  }
}

}  // namespace candor::weights::torch7

namespace candor::weights {

bool is_torch7(std::string_view bytes) {
  using namespace std::string_view_literals;
  return bytes.starts_with("\x03\0\0\0\x01\0\0\0"sv) || bytes.starts_with("\x04\0\0\0\x01\0\0\0"sv) ||
         torch7::is_ascii_mode(bytes);
}

}  // namespace candor::weights
