#include "weights/pickle.h"

#include <fmt/format.h>

#include <ranges>
#include <unordered_map>
#include <utility>

#include "formats/numbers.h"
#include "weights/pickle_opcodes.h"

namespace candor::weights {
namespace {

using Kind = Value::Kind;
using Values = std::vector<const Value*>;

const Value kNone;

// Decodes a little-endian two's complement integer.
Value long_integer(std::string_view bytes) {
  const bool is_negative = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0;
  uint64_t whole = is_negative ? ~uint64_t{0} : 0;
  double rounded = is_negative ? -1 : 0;
  for (const char byte : std::views::reverse(bytes)) {
    whole = whole << 8U | static_cast<uint8_t>(byte);
    rounded = rounded * 256 + static_cast<uint8_t>(byte);
  }
  if (bytes.size() > sizeof whole) return {.kind = Kind::Real, .real = rounded};
  return {.kind = Kind::Integer, .integer = static_cast<int64_t>(whole)};
}

// Python 2 writes its 64-bit ints as text.
int64_t decimal_integer(std::string_view digits) {
  const auto value = number_from<int64_t>(digits);
  if (!value) throw_damaged("its pickle has the integer " + shown(digits));
  return *value;
}

class Unpickler {
 public:
  explicit Unpickler(ByteReader& reader) : reader_(reader) {}

  Pickle run(int64_t most_instructions) && {
    for (int64_t count = 0; count < most_instructions; ++count) {
      const auto opcode = reader_.number<Opcode>();
      if (opcode == Opcode::Stop) {
        pickle_.root_index = top_index();
        return std::move(pickle_);
      }
      execute(opcode);
    }
    throw_beyond_limit(fmt::format("its pickle has more than {} instructions", most_instructions));
  }

 private:
  void execute(Opcode opcode) {
    switch (opcode) {
      // Scalars
      case Opcode::None:
        return push({});
      case Opcode::NewFalse:
        return push_integer(0);
      case Opcode::NewTrue:
        return push_integer(1);
      case Opcode::BinInt1:
        return push_integer(reader_.number<uint8_t>());
      case Opcode::BinInt2:
        return push_integer(reader_.number<uint16_t>());
      case Opcode::BinInt:
        return push_integer(reader_.number<int32_t>());
      case Opcode::Int:
        return push_integer(decimal_integer(reader_.line()));
      case Opcode::Long1:
        return push(long_integer(sized<uint8_t>()));
      case Opcode::Long4:
        return push(long_integer(sized<uint32_t>()));
      case Opcode::BinFloat:
        return push({.kind = Kind::Real, .real = std::bit_cast<double>(__builtin_bswap64(reader_.number<uint64_t>()))});
      case Opcode::ShortBinString:
      case Opcode::ShortBinUnicode:
        return push({.kind = Kind::Text, .text = sized<uint8_t>()});
      case Opcode::BinString:
      case Opcode::BinUnicode:
        return push({.kind = Kind::Text, .text = sized<uint32_t>()});
      case Opcode::BinUnicode8:
        return push({.kind = Kind::Text, .text = sized<uint64_t>()});
      case Opcode::ShortBinBytes:
        return push({.kind = Kind::Bytes, .text = sized<uint8_t>()});
      case Opcode::BinBytes:
        return push({.kind = Kind::Bytes, .text = sized<uint32_t>()});
      case Opcode::BinBytes8:
      case Opcode::ByteArray8:
        return push({.kind = Kind::Bytes, .text = sized<uint64_t>()});

      // Containers
      case Opcode::EmptyDict:
        return push({.kind = Kind::Dict});
      case Opcode::EmptyList:
      case Opcode::EmptySet:
      case Opcode::EmptyTuple:
        return push({.kind = Kind::List});
      case Opcode::Tuple1:
        return push({.kind = Kind::List, .items = pop(1)});
      case Opcode::Tuple2:
        return push({.kind = Kind::List, .items = pop(2)});
      case Opcode::Tuple3:
        return push({.kind = Kind::List, .items = pop(3)});
      case Opcode::Tuple:
      case Opcode::FrozenSet:
        return push({.kind = Kind::List, .items = pop_to_mark()});
      case Opcode::Append:
        return extend(Kind::List, pop(1));
      case Opcode::Appends:
      case Opcode::AddItems:
        return extend(Kind::List, pop_to_mark());
      case Opcode::SetItem:
        return extend(Kind::Dict, pop(2));
      case Opcode::SetItems:
        return extend(Kind::Dict, pop_to_mark());

      // Objects
      case Opcode::Global: {
        const std::string_view module = reader_.line();
        return push({.kind = Kind::Global, .text = reader_.line(), .module = module});
      }
      case Opcode::StackGlobal: {
        const Values names = pop(2);
        return push({.kind = Kind::Global, .text = names[1]->text, .module = names[0]->text});
      }
      case Opcode::Reduce:
      case Opcode::NewObj:
      case Opcode::NewObjEx: {
        const Values call = pop(opcode == Opcode::NewObjEx ? 3 : 2);
        return push({.kind = Kind::Object, .text = call[0]->text, .module = call[0]->module, .arguments = call[1]});
      }
      case Opcode::Obj:  // an instance of one of Python 2's old-style classes
        pop_to_mark();
        return push({.kind = Kind::Object});
      case Opcode::Build: {
        const Value* state = pop(1)[0];
        pickle_.values[top_index()].state = state;
        return;
      }
      case Opcode::BinPersId:
        return push({.kind = Kind::Persistent, .arguments = pop(1)[0]});

      // The stream, the stack and the memo
      case Opcode::Proto:
        reader_.take(1);
        return;
      case Opcode::Frame:
        reader_.take(8);
        return;
      case Opcode::Mark:
        marks_.push_back(stack_.size());
        return;
      case Opcode::Pop:
        pop(1);
        return;
      case Opcode::PopMark:
        pop_to_mark();
        return;
      case Opcode::BinPut:
        return remember(reader_.number<uint8_t>());
      case Opcode::LongBinPut:
        return remember(reader_.number<uint32_t>());
      case Opcode::Memoize:
        return remember(memo_.size());
      case Opcode::BinGet:
        return recall(reader_.number<uint8_t>());
      case Opcode::LongBinGet:
        return recall(reader_.number<uint32_t>());
      default:
        throw_damaged(fmt::format("its pickle has the unknown instruction {:#04x}", static_cast<int>(opcode)));
    }
  }

  template <class Length>
  std::string_view sized() {
    return reader_.take(reader_.number<Length>());
  }

  void push(Value value) {
    stack_.push_back(pickle_.values.size());
    pickle_.values.push_back(std::move(value));
  }

  void push_integer(int64_t value) { push({.kind = Kind::Integer, .integer = value}); }

  void extend(Kind kind, const Values& added) {
    Value& target = pickle_.values[top_index()];
    if ((target.kind != kind && target.kind != Kind::Object) || (kind == Kind::Dict && added.size() % 2 != 0)) {
      throw_damaged("its pickle adds items to a value that cannot hold them");
    }
    Values& members = kind == Kind::Dict ? target.pairs : target.items;
    members.insert(members.end(), added.begin(), added.end());
  }

  void require(size_t count) const {
    const size_t floor = marks_.empty() ? 0 : marks_.back();
    if (stack_.size() - floor < count) throw_damaged("its pickle uses a value that it never made");
  }

  [[nodiscard]] size_t top_index() const {
    require(1);
    return stack_.back();
  }

  Values pop(size_t count) {
    require(count);
    Values values;
    for (size_t i = stack_.size() - count; i < stack_.size(); ++i) values.push_back(&pickle_.values[stack_[i]]);
    stack_.resize(stack_.size() - count);
    return values;
  }

  Values pop_to_mark() {
    if (marks_.empty()) throw_damaged("its pickle closes a group that it never opened");
    Values values = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return values;
  }

  void remember(size_t slot) { memo_[slot] = top_index(); }

  void recall(size_t slot) {
    const auto found = memo_.find(slot);
    if (found == memo_.end()) throw_damaged("its pickle refers to a value that it never stored");
    stack_.push_back(found->second);
  }

  ByteReader& reader_;
  Pickle pickle_;
  std::vector<size_t> stack_;  // positions in pickle_.values
  std::vector<size_t> marks_;  // positions in stack_
  std::unordered_map<size_t, size_t> memo_;
};

}  // namespace

const Value& Value::item(size_t index) const { return index < items.size() ? *items[index] : kNone; }

const Value& Value::argument(size_t index) const { return arguments == nullptr ? kNone : arguments->item(index); }

const Value& Value::attributes() const { return state == nullptr ? kNone : *state; }

Pickle unpickle(ByteReader& reader, int64_t most_instructions) { return Unpickler(reader).run(most_instructions); }

}  // namespace candor::weights
