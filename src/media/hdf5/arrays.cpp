#include "media/hdf5/arrays.h"

#include <fmt/format.h>

#include <algorithm>

#include "diag/phrases.h"
#include "media/hdf5/library.h"

namespace candor::media {
namespace {

// An open dataset. Closing it frees its chunk cache, so memory does not grow with the number of datasets.
struct Stack {
  Stack(hid_t file, const Place& place, const std::string& name) : id(hdf5::open_data_set(file, name, place)) {
    const auto unfit = [&](std::string cause) {
      return fault_at(Code::SampleUnreadable, place, "is not a stack of pictures", std::move(cause),
                      "store images as N x channels x height x width numbers, and masks as N x height x width");
    };
    if (shape.size() != 3 && shape.size() != 4)
      throw unfit(fmt::format("it has {}", counted(std::ssize(shape), "dimension")));

    const Hdf5Id type(H5Dget_type(id));
    const H5T_class_t kind = H5Tget_class(type);
    // h5py stores booleans as an enumeration.
    if (kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM) throw unfit("it does not hold numbers");
    const bool is_bytes = H5Tget_size(type) == 1 && H5Tget_sign(type) == H5T_SGN_NONE;
    depth = kind == H5T_FLOAT ? Depth::Floats : is_bytes ? Depth::Bytes : Depth::Words;
  }

  Hdf5Id id;
  std::vector<int64_t> shape = hdf5::shape_of(id);
  Depth depth = Depth::Floats;
};

class OpenArrays final : public ArrayFile {
 public:
  explicit OpenArrays(const Path& path) : path_(path), file_(hdf5::open_file(path)) {}

  [[nodiscard]] std::vector<std::string> names() const override { return hdf5::top_level_names(file_); }

  [[nodiscard]] int64_t rows(const std::string& name) const override {
    const auto lock = hdf5::enter_library();
    return Stack(file_, hdf5::place_of_set(path_, name), name).shape[0];
  }

  [[nodiscard]] RawImage read(const std::string& name, int64_t row) const override {
    const Place place = hdf5::place_of_row(path_, name, row);
    const auto lock = hdf5::enter_library();
    const Stack stack(file_, place, name);
    std::vector<int64_t> sizes(stack.shape.begin() + 1, stack.shape.end());
    const bool channels_last =
        sizes.size() == 3 && sizes[0] > 4 && (sizes[2] <= 4 || sizes[2] < std::min(sizes[0], sizes[1]));
    if (channels_last) std::ranges::rotate(sizes, sizes.begin() + 2);
    if (sizes.size() == 2) sizes.insert(sizes.begin(), 1);

    RawImage raster{.planes = planes_for(place, sizes[0], sizes[1], sizes[2]), .depth = stack.depth};
    std::vector<float>& values = raster.planes.values;
    hdf5::on_rows(stack.id, stack.shape, row, 1, [&](hid_t memory, hid_t file) {
      if (H5Dread(stack.id, H5T_NATIVE_FLOAT, memory, file, H5P_DEFAULT, values.data()) < 0)
        throw hdf5::unreadable(place);
    });
    if (channels_last) {
      const std::vector<float> woven = values;
      for (int y = 0; y < raster.planes.height; ++y) {
        raster.planes.set_row(y, [&](int64_t i) { return woven[(y * sizes[2] * sizes[0]) + i]; });
      }
    }
    return raster;
  }

 private:
  Path path_;
  Hdf5Id file_;
};

void fill_with_arrays(hid_t file, const Path& path, std::span<const ArrayToWrite> arrays) {
  const auto require = [&](bool succeeded) { hdf5::require_written(succeeded, path); };
  for (const ArrayToWrite& array : arrays) {
    const std::vector<hsize_t> lengths(array.shape.begin(), array.shape.end());
    const Hdf5Id space(H5Screate_simple(static_cast<int>(lengths.size()), lengths.data(), nullptr));
    const Hdf5Id data_set(
        H5Dcreate2(file, array.name.c_str(), H5T_IEEE_F32LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    require(data_set >= 0);
    for (int64_t row = 0; row < array.shape[0]; ++row) {
      const std::vector<float> values = array.row(row);
      hdf5::on_rows(data_set, array.shape, row, 1, [&](hid_t memory, hid_t stored) {
        require(H5Sget_simple_extent_npoints(memory) == std::ssize(values));
        require(H5Dwrite(data_set, H5T_NATIVE_FLOAT, memory, stored, H5P_DEFAULT, values.data()) >= 0);
      });
    }
  }
}

}  // namespace

std::shared_ptr<const ArrayFile> open_arrays(const Path& path) { return std::make_shared<OpenArrays>(path); }

void write_arrays(const Path& path, std::span<const ArrayToWrite> arrays) {
  hdf5::write_whole_file(path, [&](hid_t file) { fill_with_arrays(file, path, arrays); });
}

}  // namespace candor::media
