#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/json.h"
#include "weights/elements.h"
#include "weights/readers.h"

// The file is the length of a JSON header, the header, and the tensors' bytes with no gaps between them.
namespace candor::weights {
namespace {

constexpr std::string_view kMetadata = "__metadata__";
constexpr uint64_t kLongestHeader = 100'000'000;  // the format's own limit
constexpr int kDeepestHeader = 3;
constexpr int64_t kMostTokens = 1'000'000;  // a tensor takes about 16
constexpr size_t kMostKeys = 50'000;

Json parse_header(std::string_view text) {
  std::set<std::string> names;
  size_t metadata_keys = 0;
  int64_t tokens = 0;
  const auto limit = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kDeepestHeader) throw_damaged("its header nests too deeply");
    if (event == Json::parse_event_t::key && depth == 1 && !names.insert(parsed.get<std::string>()).second) {
      throw_damaged("two tensors are named " + shown(parsed.get<std::string>()));
    }
    if (event == Json::parse_event_t::object_start) metadata_keys = 0;
    if (event == Json::parse_event_t::key && depth > 1) ++metadata_keys;
    if (++tokens > kMostTokens || std::max(names.size(), metadata_keys) > kMostKeys) {
      throw_beyond_limit(fmt::format("its header has more than {} names or {} values", kMostKeys, kMostTokens));
    }
    return true;
  };
  Json header = Json::parse(text, limit, /*allow_exceptions=*/false);
  if (!header.is_object()) throw_damaged("its header is not a JSON object");
  return header;
}

std::vector<int64_t> listed_counts(const std::string& name, const Json& entry, const char* key) {
  const auto is_count = [](const Json& item) { return item.is_number_unsigned() && item.get<int64_t>() >= 0; };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_count)) {
    throw_damaged(fmt::format("tensor {} has no valid \"{}\"", shown(name), key));
  }
  return list->get<std::vector<int64_t>>();
}

StoredTensor tensor_from(const std::string& name, const Json& entry, const SharedBytes& data) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) throw_damaged(fmt::format("tensor {} has no type", shown(name)));
  const auto type_name = dtype->get<std::string>();
  const auto* type = std::ranges::find(kElementTypes, type_name, &ElementType::safetensors_name);
  if (type == kElementTypes.end()) {
    throw_unsupported(fmt::format("tensor {} has the type {}", shown(name), shown(type_name)));
  }
  StoredTensor tensor{.name = name, .element = type->element, .shape = listed_counts(name, entry, "shape")};
  const std::vector<int64_t> range = listed_counts(name, entry, "data_offsets");
  const int64_t size = dense_bytes(tensor.element, tensor.shape);
  if (size < 0 || range.size() != 2 || range[1] - range[0] != size) {
    throw_damaged(fmt::format("the bytes of tensor {} do not fit its shape", shown(name)));
  }
  if (std::cmp_greater(range[1], data.bytes.size())) {
    throw_cut_short(
        fmt::format("tensor {} ends at byte {} of the data, which has {}", shown(name), range[1], data.bytes.size()));
  }
  tensor.bytes = data.bytes.substr(range[0], size);
  tensor.owner = data.owner;
  return tensor;
}

void require_tiling(const std::vector<StoredTensor>& tensors, std::string_view data) {
  std::multiset<std::pair<size_t, size_t>> ranges;
  for (const StoredTensor& tensor : tensors) ranges.emplace(tensor.bytes.data() - data.data(), tensor.bytes.size());
  size_t end = 0;
  for (const auto& [start, size] : ranges) {
    if (start != end) throw_damaged("its tensors overlap, or leave a gap");
    end += size;
  }
  if (end != data.size()) throw_damaged(fmt::format("{} bytes follow its last tensor", data.size() - end));
}

}  // namespace

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes[8] == '{' && ByteReader(bytes).number<uint64_t>() <= kLongestHeader;
}

WeightFile read_safetensors(const SharedBytes& file) {
  ByteReader reader(file.bytes);
  const Json header = parse_header(reader.take(reader.number<uint64_t>()));
  const SharedBytes data{reader.rest(), file.owner};
  WeightFile result;
  for (const auto& [name, entry] : header.items()) {
    if (name != kMetadata) {
      result.tensors.push_back(tensor_from(name, entry, data));
      continue;
    }
    for (const auto& [key, text] : entry.items()) {
      if (!text.is_string()) throw_damaged(fmt::format("its metadata {} is not a text", shown(key)));
      result.texts[key] = text.get<std::string>();
    }
  }
  require_tiling(result.tensors, data.bytes);
  return result;
}

void write_safetensors(const Path& path, const WeightFile& file) {
  check_writable(path, file);
  Json header = Json::object();
  if (!file.texts.empty()) header[kMetadata] = file.texts;
  std::vector<const StoredTensor*> layout;
  for (const StoredTensor& tensor : file.tensors) {
    if (tensor.name == kMetadata) throw_name_taken(path, tensor.name);
    header[tensor.name] = {{"dtype", type_of(tensor.element).safetensors_name}, {"shape", tensor.shape}};
    layout.push_back(&tensor);
  }
  // The header keeps the caller's order. The data has the widest elements first, which aligns every tensor.
  std::ranges::stable_sort(layout, std::greater(),
                           [](const StoredTensor* tensor) { return bytes_of(tensor->element); });
  size_t offset = 0;
  for (const StoredTensor* tensor : layout) {
    header[tensor->name]["data_offsets"] = {offset, offset + tensor->bytes.size()};
    offset += tensor->bytes.size();
  }
  std::string text = json_text(header);
  text.append((8 - text.size() % 8) % 8, ' ');
  std::string length;
  append_number<uint64_t>(length, text.size());

  AtomicFile out(path);
  out.write(length);
  out.write(text);
  for (const StoredTensor* tensor : layout) out.write(tensor->bytes);
  out.commit();
}

}  // namespace candor::weights
