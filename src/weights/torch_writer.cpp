#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "formats/json.h"
#include "weights/bytes.h"
#include "weights/elements.h"
#include "weights/pickle_opcodes.h"
#include "weights/zip_writer.h"

// The pickle uses only the opcodes and globals that torch.load(weights_only=True) allows.
namespace candor::weights {
namespace {

constexpr int kDeepestName = 64;

std::string op(Opcode opcode) { return {static_cast<char>(opcode)}; }

std::string pickled_integer(int64_t value) {
  std::string bytes = op(Opcode::Long1) + '\x08';
  append_number(bytes, value);
  return bytes;
}

std::string pickled_number(double value) {
  if (std::abs(value) < 0x1p63 && value == std::trunc(value)) return pickled_integer(static_cast<int64_t>(value));
  std::string bytes = op(Opcode::BinFloat);
  append_number(bytes, __builtin_bswap64(std::bit_cast<uint64_t>(value)));
  return bytes;
}

std::string pickled_text(std::string_view text) {
  // Python refuses the whole file for one byte that is not UTF-8; json_text replaces those.
  const auto valid = Json::parse(json_text(text)).get<std::string>();
  std::string bytes = op(Opcode::BinUnicode);
  append_number(bytes, static_cast<uint32_t>(valid.size()));
  return bytes + valid;
}

// An optimizer's state has ints for keys.
std::string pickled_key(std::string_view key) {
  int64_t number = 0;
  std::from_chars(key.begin(), key.end(), number);
  return std::to_string(number) == key ? pickled_integer(number) : pickled_text(key);
}

std::string pickled_global(std::string_view module, std::string_view name) {
  return op(Opcode::Global).append(module).append("\n").append(name).append("\n");
}

std::string tuple_of(const std::string& items) { return op(Opcode::Mark) + items + op(Opcode::Tuple); }

std::string pickled_tensor(const StoredTensor& tensor, size_t storage_number) {
  std::string shape;
  std::string strides;
  int64_t stride = 1;
  for (size_t axis = tensor.shape.size(); axis-- > 0;) {
    shape.insert(0, pickled_integer(tensor.shape[axis]));
    strides.insert(0, pickled_integer(stride));
    stride *= std::max<int64_t>(tensor.shape[axis], 1);
  }
  const ElementType& type = type_of(tensor.element);
  const std::string storage = tuple_of(pickled_text("storage") + pickled_global("torch", type.torch_storage) +
                                       pickled_text(std::to_string(storage_number)) + pickled_text("cpu") +
                                       pickled_integer(std::ssize(tensor.bytes) / type.bytes)) +
                              op(Opcode::BinPersId);
  const std::string hooks = pickled_global("collections", "OrderedDict") + op(Opcode::EmptyTuple) + op(Opcode::Reduce);
  return pickled_global("torch._utils", "_rebuild_tensor_v2") +
         tuple_of(storage + pickled_integer(0) + tuple_of(shape) + tuple_of(strides) + op(Opcode::NewFalse) + hooks) +
         op(Opcode::Reduce);
}

struct Leaf {
  std::string_view name;  // within its dictionary
  std::string pickled;
};

// Names with the same first component become a nested dictionary, unless that component is itself a value's name.
std::string pickled_dictionary(const std::vector<Leaf>& leaves, int depth) {
  std::set<std::string_view> whole_names;
  for (const Leaf& leaf : leaves) whole_names.insert(leaf.name);

  std::vector<Leaf> members;
  std::map<std::string_view, std::vector<Leaf>> nested;
  for (const Leaf& leaf : leaves) {
    const std::string_view head = leaf.name.substr(0, leaf.name.find('/'));
    if (whole_names.contains(head) || depth == kDeepestName) {
      members.push_back(leaf);
      continue;
    }
    if (!nested.contains(head)) members.push_back({.name = head});
    nested[head].push_back({leaf.name.substr(head.size() + 1), leaf.pickled});
  }

  std::string bytes = op(Opcode::EmptyDict);
  for (const Leaf& member : members) {
    bytes += pickled_key(member.name);
    bytes += member.pickled.empty() ? pickled_dictionary(nested[member.name], depth + 1) : member.pickled;
    bytes += op(Opcode::SetItem);
  }
  return bytes;
}

}  // namespace

void write_torch_file(const Path& path, const WeightFile& file) {
  check_writable(path, file);
  std::vector<Leaf> leaves;
  leaves.reserve(file.tensors.size() + file.texts.size() + file.numbers.size());
  for (const StoredTensor& tensor : file.tensors)
    leaves.push_back({tensor.name, pickled_tensor(tensor, leaves.size())});
  for (const auto& [name, text] : file.texts) leaves.push_back({name, pickled_text(text)});
  for (const auto& [name, number] : file.numbers) leaves.push_back({name, pickled_number(number)});
  std::set<std::string_view> names;
  for (const Leaf& leaf : leaves) {
    if (!names.insert(leaf.name).second) throw_name_taken(path, leaf.name);
  }

  ZipWriter zip(path);
  zip.add("archive/data.pkl", op(Opcode::Proto) + '\x02' + pickled_dictionary(leaves, 0) + op(Opcode::Stop));
  zip.add("archive/byteorder", "little");
  for (size_t i = 0; i < file.tensors.size(); ++i) zip.add("archive/data/" + std::to_string(i), file.tensors[i].bytes);
  zip.add("archive/version", "3\n");
  zip.commit();
}

}  // namespace candor::weights
