#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "diag/linked_library.h"
#include "weights/readers.h"
#include "weights/torch_tensor.h"

// The archive holds one folder, of any name, with the object in data.pkl and each storage in data/KEY.
namespace candor::weights {
namespace {

const LinkedLibrary kLinked("libzip", LIBZIP_VERSION, []() -> std::string { return zip_libzip_version(); });

class Archive {
 public:
  Archive(const Path& path, MemoryBudget& budget) : budget_(budget) {
    int error = 0;
    zip_.reset(zip_open(path.c_str(), ZIP_RDONLY, &error));
    if (!zip_) throw_damaged("the index of its zip archive cannot be read");
    for (int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
      const char* name = zip_get_name(zip_.get(), index, ZIP_FL_ENC_RAW);
      if (name == nullptr) continue;
      const std::string_view full_name = name;
      // Zipping an unpacked checkpoint on macOS adds this folder.
      if (!full_name.starts_with("__MACOSX/")) records_.emplace(full_name.substr(full_name.find('/') + 1), index);
    }
  }

  [[nodiscard]] bool has(const std::string& name) const { return records_.contains(name); }

  [[nodiscard]] bool has_extension(std::string_view extension) const {
    return std::ranges::any_of(records_, [&](const auto& record) { return record.first.ends_with(extension); });
  }

  SharedBytes read(const std::string& name) {
    const auto record = records_.find(name);
    if (record == records_.end()) throw_damaged("it lacks the record " + shown(name));
    zip_stat_t facts;
    if (zip_stat_index(zip_.get(), record->second, 0, &facts) != 0) throw_bad_record(name, zip_strerror(zip_.get()));
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(zip_.get(), record->second, 0),
                                                                 zip_fclose);
    if (!file) throw_bad_record(name, zip_strerror(zip_.get()));

    const std::shared_ptr<char[]> bytes = budget_.allocate(facts.size);
    if (std::cmp_not_equal(zip_fread(file.get(), bytes.get(), facts.size), facts.size)) {
      throw_bad_record(name, "it is shorter than the index says");
    }
    // libzip compares checksums on reaching the end. torch.save can be told to write 0 in their place.
    char beyond = 0;
    if (facts.crc != 0 && zip_fread(file.get(), &beyond, 1) != 0) throw_bad_record(name, "its checksum is wrong");
    return {{bytes.get(), facts.size}, bytes};
  }

 private:
  [[noreturn]] static void throw_bad_record(const std::string& name, std::string_view reason) {
    throw_damaged(fmt::format("its record {} cannot be read: {}", shown(name), reason));
  }

  MemoryBudget& budget_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
  std::map<std::string, int64_t> records_;
};

// Frees a storage once its only tensor has been copied out, so that a channels-last model is not in memory twice.
class Storages {
 public:
  explicit Storages(Archive& archive) : archive_(archive) {}

  SharedBytes get(std::string_view key) {
    keys_.push_back(key);
    const auto [place, is_first_use] = loaded_.try_emplace(key);
    Loaded& loaded = place->second;
    SharedBytes storage{loaded.bytes, loaded.owner.lock()};
    if (!storage.owner) storage = archive_.read("data/" + std::string(key));
    loaded = {.bytes = storage.bytes, .owner = storage.owner, .kept = is_first_use ? nullptr : storage.owner};
    return storage;
  }

  // Returns the storage key of each tensor, in the order of the calls to get().
  [[nodiscard]] const std::vector<std::string_view>& keys() const { return keys_; }

 private:
  struct Loaded {
    std::string_view bytes;
    std::weak_ptr<const void> owner;
    std::shared_ptr<const void> kept;
  };

  Archive& archive_;
  std::map<std::string_view, Loaded> loaded_;
  std::vector<std::string_view> keys_;
};

// Restores the saved order of the tensors. Writers number storages in that order, even where nesting regroups tensors.
void order_by_storage(std::vector<StoredTensor>& tensors, const std::vector<std::string_view>& keys) {
  std::map<size_t, StoredTensor*> numbered;
  for (size_t i = 0; i < tensors.size(); ++i) {
    size_t number = tensors.size();
    std::from_chars(keys[i].begin(), keys[i].end(), number);
    if (number >= tensors.size() || !numbered.emplace(number, &tensors[i]).second) return;
  }
  std::vector<StoredTensor> ordered;
  ordered.reserve(tensors.size());
  for (const auto& [number, tensor] : numbered) ordered.push_back(std::move(*tensor));
  tensors = std::move(ordered);
}

bool has_end_record(std::string_view bytes) {
  constexpr size_t kRecordBytes = 22;
  constexpr size_t kLongestComment = 65535;
  const std::string_view tail = bytes.substr(bytes.size() - std::min(bytes.size(), kRecordBytes + kLongestComment));
  return tail.size() >= kRecordBytes && tail.rfind("PK\x05\x06", tail.size() - kRecordBytes) != std::string::npos;
}

void require_checkpoint(Archive& archive) {
  if (archive.has("constants.pkl")) {
    throw Malformed("is a TorchScript archive, not a checkpoint", "",
                    "save its weights with torch.save(torch.jit.load(FILE).state_dict(), NEW_FILE)");
  }
  if (!archive.has("data.pkl") && archive.has_extension(".npy")) {
    throw Malformed("is a NumPy .npz archive, not a checkpoint", "", "save the arrays with torch.save, as tensors");
  }
  if (!archive.has("data.pkl")) {
    throw Malformed("is a zip archive that torch.save did not write", "it holds no data.pkl",
                    "unpack it, and name the checkpoint inside");
  }
  if (archive.has("byteorder") && archive.read("byteorder").bytes != "little") {
    throw_unsupported("it was saved on a big-endian machine");
  }
}

}  // namespace

bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\x03\x04"); }

WeightFile read_torch_zip(const Path& path, std::string_view bytes) {
  if (!has_end_record(bytes)) {
    throw_cut_short(fmt::format("it starts as a zip archive, but its {} bytes do not end in an index", bytes.size()));
  }
  MemoryBudget budget(bytes.size());
  Archive archive(path, budget);
  require_checkpoint(archive);

  const SharedBytes pickled = archive.read("data.pkl");
  ByteReader reader(pickled.bytes);
  const Pickle object = unpickle(reader);
  Storages storages(archive);
  WeightFile file = flatten(object.root(), [&](std::string_view key) { return storages.get(key); }, budget);
  order_by_storage(file.tensors, storages.keys());
  return file;
}

}  // namespace candor::weights
