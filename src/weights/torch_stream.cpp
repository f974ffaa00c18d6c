#include <algorithm>
#include <map>

#include "weights/readers.h"
#include "weights/torch_tensor.h"

// The stream is five pickles (a magic number, a version, facts about the machine, the object, the storages' keys),
// and then each storage as a count of elements and the elements.
namespace candor::weights {

bool is_torch_stream(std::string_view bytes) {
  constexpr std::string_view kMagicNumber = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  constexpr size_t kLongestFirstPickle = 24;
  return bytes.starts_with('\x80') && bytes.substr(0, kLongestFirstPickle).find(kMagicNumber) != std::string::npos;
}

WeightFile read_torch_stream(const SharedBytes& file) {
  ByteReader reader(file.bytes);
  for (int preamble = 0; preamble < 3; ++preamble) unpickle(reader);
  const Pickle object = unpickle(reader);
  const Pickle keys = unpickle(reader);

  std::map<std::string_view, Element> elements;
  for (const Value& value : object.values) {
    if (!is_storage(value)) continue;
    const StorageId id = storage_id(value);
    elements.emplace(id.key, id.element);
  }

  std::map<std::string_view, std::string_view> storages;
  for (const Value* key : keys.root().items) {
    const auto element = elements.find(key->text);
    if (element == elements.end()) throw_damaged("no tensor uses its storage " + shown(key->text));
    const uint64_t count = std::min<uint64_t>(reader.number<uint64_t>(), file.bytes.size());  // prevents overflow below
    storages[key->text] = reader.take(count * bytes_of(element->second));
  }

  const auto storage_named = [&](std::string_view key) {
    const auto found = storages.find(key);
    if (found == storages.end()) throw_damaged("it lacks the storage " + shown(key));
    return SharedBytes{found->second, file.owner};
  };
  MemoryBudget budget(file.bytes.size());
  return flatten(object.root(), storage_named, budget);
}

}  // namespace candor::weights
