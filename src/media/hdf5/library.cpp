#include "media/hdf5/library.h"

#include <fmt/format.h>

#include <utility>

#include "media/input_file.h"

#include "diag/linked_library.h"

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

}  // namespace

std::unique_lock<std::recursive_mutex> enter_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // a thread-safe build keeps this setting for each thread
  return lock;
}

std::string last_cause() { return last_error().cause; }

Fault unreadable(const Place& place) { return fault_at(Code::SampleUnreadable, place, "cannot be read", last_cause()); }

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

}  // namespace hdf5
}  // namespace candor::media
