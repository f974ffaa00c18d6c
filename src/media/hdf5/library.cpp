#include "media/hdf5/library.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "diag/linked_library.h"
#include "media/input_file.h"

namespace candor::media {
namespace {

const LinkedLibrary kLinkedHdf5("HDF5", fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE),
                                []() -> std::string {
                                  unsigned major = 0;
                                  unsigned minor = 0;
                                  unsigned release = 0;
                                  H5get_libversion(&major, &minor, &release);
                                  return fmt::format("{}.{}.{}", major, minor, release);
                                });

}  // namespace

void Hdf5Id::reset(hid_t id) {
  const hid_t old = std::exchange(id_, id);
  if (old < 0) return;
  const auto lock = hdf5::enter_library();
  H5Idec_ref(old);
}

namespace hdf5 {
namespace {

struct LastError {
  hid_t kind = H5I_INVALID_HID;
  std::string cause;
};

LastError last_error() {
  LastError error;
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* entry, void* out) -> herr_t {
    if (depth == 0 && entry->desc != nullptr) {
      *static_cast<LastError*>(out) = {entry->min_num, fmt::format("HDF5 says: {}", entry->desc)};
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &error);
  return error;
}

Fault stored_elsewhere(const Place& place) {
  return fault_at(Code::SampleUnreadable, place, "refers to another file", "", "copy the data into the file itself");
}

// Plugins would let a file choose code to load. The search paths go too, since a non-HDF5 file makes HDF5 try them all.
void forbid_plugins() {
  H5PLset_loading_state(0);
  unsigned folders = 0;
  H5PLsize(&folders);
  for (; folders > 0; --folders) H5PLremove(0);
}

void require_built_in_filters(hid_t creation, const Place& place) {
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 32> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    throw fault_at(Code::SampleUnreadable, place, "needs a plugin of HDF5, and candor loads none",
                   fmt::format("it is compressed with filter {} ('{}')", filter, name.data()),
                   "write it with compression='gzip', or with none");
  }
}

}  // namespace

std::unique_lock<std::recursive_mutex> enter_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // a thread-safe build keeps this setting for each thread
  static std::once_flag once;
  std::call_once(once, forbid_plugins);
  return lock;
}

Place place_of_set(const Path& file, const std::string& name) { return {file, fmt::format("data set '{}'", name)}; }

Place place_of_row(const Path& file, const std::string& name, int64_t row) {
  return {file, fmt::format("row {} of '{}'", row, name)};
}

Fault unreadable(const Place& place) {
  return fault_at(Code::SampleUnreadable, place, "cannot be read", last_error().cause);
}

hid_t open_file(const Path& path) {
  const InputFile input(path);
  const auto lock = enter_library();
  const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(access, false, true);  // locks fail on many network and read-only file systems
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access);
  if (file >= 0) return file;
  const LastError error = last_error();
  if (error.kind == H5E_TRUNCATED) {
    throw cut_short({path}, fmt::format("it has {} bytes, and its own header promises more", input.size()));
  }
  if (error.kind == H5E_NOTHDF5) throw wrong_content({path}, "an HDF5 file", input.head());
  throw fault_at(Code::SampleUnreadable, {path}, "cannot be read", error.cause);
}

hid_t open_data_set(hid_t file, const std::string& name, const Place& place) {
  const auto lock = enter_library();
  bool is_external = false;
  const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t, void* flag) -> herr_t {
    *static_cast<bool*>(flag) = true;
    return -1;
  };
  const Hdf5Id access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_elink_cb(access, refuse, &is_external);
  const Hdf5Id data_set(H5Dopen2(file, name.c_str(), access));
  if (data_set < 0) throw is_external ? stored_elsewhere(place) : unreadable(place);
  const Hdf5Id creation(H5Dget_create_plist(data_set));
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) throw stored_elsewhere(place);
  require_built_in_filters(creation, place);
  require_plausible_extent(file, data_set, place);
  H5Iinc_ref(data_set);
  return data_set;
}

std::vector<std::string> top_level_names(hid_t file) {
  const auto lock = enter_library();
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* out) -> herr_t {
    static_cast<std::vector<std::string>*>(out)->emplace_back(name);
    return 0;
  };
  H5Literate(file, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names);
  return names;
}

std::vector<int64_t> shape_of(hid_t data_set) {
  const Hdf5Id space(H5Dget_space(data_set));
  std::vector<hsize_t> lengths(std::max(H5Sget_simple_extent_ndims(space), 0));
  H5Sget_simple_extent_dims(space, lengths.data(), nullptr);
  return {lengths.begin(), lengths.end()};
}

void on_rows(hid_t data_set, std::span<const int64_t> shape, int64_t first, int64_t count,
             const std::function<void(hid_t, hid_t)>& transfer) {
  std::vector<hsize_t> start(shape.size());
  std::vector<hsize_t> lengths(shape.begin(), shape.end());
  start[0] = first;
  lengths[0] = count;
  const Hdf5Id memory(H5Screate_simple(static_cast<int>(lengths.size()), lengths.data(), nullptr));
  const Hdf5Id file(H5Dget_space(data_set));
  H5Sselect_hyperslab(file, H5S_SELECT_SET, start.data(), nullptr, lengths.data(), nullptr);
  transfer(memory, file);
}

void require_written(bool succeeded, const Path& path) {
  if (succeeded) return;
  throw fault_at(Code::WriteFailed, {path}, "cannot be written", last_error().cause,
                 "see that its folder may be written to, and that its disk has room");
}

void write_whole_file(const Path& path, const std::function<void(hid_t)>& fill) {
  const Path partial = partial_path(path);
  const auto lock = enter_library();
  std::error_code error;
  try {
    Hdf5Id file(H5Fcreate(partial.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    require_written(file >= 0, path);
    fill(file);
    require_written(H5Fflush(file, H5F_SCOPE_LOCAL) >= 0, path);
    file.reset(H5I_INVALID_HID);
    std::filesystem::rename(partial, path, error);
    if (error) throw_unwritable(path, error.value());
  } catch (...) {
    std::filesystem::remove(partial, error);
    throw;
  }
}

}  // namespace hdf5
}  // namespace candor::media
