#include "media/hdf5/numbers.h"

#include <fmt/format.h>

#include "diag/phrases.h"
#include "media/hdf5/library.h"

namespace candor::media {
namespace {

class OpenNumbers final : public NumberFile {
 public:
  explicit OpenNumbers(const Path& path) : path_(path), file_(hdf5::open_file(path)) {}

  [[nodiscard]] std::vector<std::string> names() const override {
    const auto lock = hdf5::enter_library();
    std::vector<std::string> found;
    const auto add = [](hid_t group, const char* name, const H5L_info_t* link, void* out) -> herr_t {
      const bool is_group =
          link->type == H5L_TYPE_HARD && H5Iget_type(Hdf5Id(H5Oopen(group, name, H5P_DEFAULT))) != H5I_DATASET;
      if (!is_group) static_cast<std::vector<std::string>*>(out)->emplace_back(name);
      return 0;
    };
    if (H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, add, &found) < 0) throw hdf5::unreadable({path_});
    return found;
  }

  [[nodiscard]] std::vector<int64_t> shape(const std::string& name) const override {
    const auto lock = hdf5::enter_library();
    return hdf5::shape_of(data_set(name));
  }

  [[nodiscard]] Array read(const std::string& name) const override {
    const auto lock = hdf5::enter_library();
    return read_selection(name, shape(name), H5S_ALL, H5S_ALL);
  }

  [[nodiscard]] Array read_rows(const std::string& name, int64_t first, int64_t count) const override {
    const auto lock = hdf5::enter_library();
    std::vector<int64_t> sizes = shape(name);
    if (sizes.empty() || first + count > sizes[0])
      throw fault_at(Code::SampleTruncated, place(name), fmt::format("has no row {}", first + count - 1),
                     "the file has changed since it was checked");
    sizes[0] = count;
    Array rows;
    hdf5::on_rows(data_set(name), sizes, first, count,
                  [&](hid_t memory, hid_t file) { rows = read_selection(name, sizes, memory, file); });
    return rows;
  }

  [[nodiscard]] int64_t read_integer(const std::string& name) const override {
    const auto lock = hdf5::enter_library();
    require_at_most(name, shape(name), 1);
    int64_t value = 0;
    transfer(name, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, &value);
    return value;
  }

  [[nodiscard]] std::string read_text(const std::string& name) const override {
    constexpr size_t kLongestText = 4096;
    const auto lock = hdf5::enter_library();
    require_at_most(name, shape(name), 1);
    const Hdf5Id type(H5Tcopy(H5T_C_S1));
    H5Tset_size(type, kLongestText);
    std::string text(kLongestText, '\0');
    transfer(name, type, H5S_ALL, H5S_ALL, text.data());
    return text.substr(0, text.find('\0'));
  }

 private:
  [[nodiscard]] Place place(const std::string& name) const { return hdf5::place_of_set(path_, name); }

  // The dataset stays open, which keeps its chunk cache.
  [[nodiscard]] hid_t data_set(const std::string& name) const {
    const auto found = open_.find(name);
    if (found != open_.end()) return found->second;
    return open_.try_emplace(name, hdf5::open_data_set(file_, name, place(name))).first->second;
  }

  void require_at_most(const std::string& name, std::span<const int64_t> sizes, int64_t most) const {
    if (has_at_most(sizes, most)) return;
    throw fault_at(Code::SampleUnreadable, place(name), "is too large",
                   fmt::format("it is {}, and may hold {}", shape_text(sizes), counted(most, "value")));
  }

  void transfer(const std::string& name, hid_t type, hid_t memory, hid_t file, void* out) const {
    if (H5Dread(data_set(name), type, memory, file, H5P_DEFAULT, out) < 0) throw hdf5::unreadable(place(name));
  }

  [[nodiscard]] Array read_selection(const std::string& name, const std::vector<int64_t>& sizes, hid_t memory,
                                     hid_t file) const {
    const H5T_class_t kind = H5Tget_class(Hdf5Id(H5Dget_type(data_set(name))));
    if (kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM)
      throw fault_at(Code::SampleUnreadable, place(name), "does not hold numbers", "", "store it as float32");
    hdf5::require_readable_at_once(file_, sizes, place(name));
    Array array{sizes, std::vector<float>(count_of(sizes))};
    if (!array.values.empty()) transfer(name, H5T_NATIVE_FLOAT, memory, file, array.values.data());
    return array;
  }

  Path path_;
  Hdf5Id file_;
  mutable std::map<std::string, Hdf5Id> open_;  // guarded by enter_library()'s lock
};

}  // namespace

std::shared_ptr<const NumberFile> open_numbers(const Path& path) { return std::make_shared<OpenNumbers>(path); }

void write_numbers(const Path& path, const NumbersToWrite& contents) {
  hdf5::write_whole_file(path, [&](hid_t file) {
    const Hdf5Id links(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(links, 1);
    const auto put = [&](const std::string& name, hid_t type, std::span<const int64_t> shape, const void* values) {
      const std::vector<hsize_t> lengths(shape.begin(), shape.end());
      const Hdf5Id space(H5Screate_simple(static_cast<int>(lengths.size()), lengths.data(), nullptr));
      const Hdf5Id data_set(H5Dcreate2(file, name.c_str(), type, space, links, H5P_DEFAULT, H5P_DEFAULT));
      hdf5::require_written(data_set >= 0 && H5Dwrite(data_set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0,
                            path);
    };
    for (const auto& [name, array] : contents.arrays) put(name, H5T_NATIVE_FLOAT, array.shape, array.values.data());
    for (const auto& [name, integer] : contents.integers) put(name, H5T_NATIVE_INT, std::vector<int64_t>{1}, &integer);
    for (const auto& [name, text] : contents.texts) {
      const Hdf5Id type(H5Tcopy(H5T_C_S1));
      H5Tset_size(type, text.size() + 1);
      put(name, type, {}, text.c_str());
    }
  });
}

}  // namespace candor::media
