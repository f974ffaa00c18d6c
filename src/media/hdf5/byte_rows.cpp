#include "media/hdf5/byte_rows.h"

#include <fmt/format.h>

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "diag/phrases.h"
#include "media/image.h"
#include "media/input_file.h"

namespace candor::media {
namespace {

constexpr std::string_view kLayoutFix = "store one JPEG a row, with dtype h5py.vlen_dtype('uint8')";

std::unique_lock<std::recursive_mutex> enter_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // a thread-safe build keeps this setting for each thread
  return lock;
}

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

Fault unreadable(const Place& place) {
  return fault_at(Code::SampleUnreadable, place, "cannot be read", last_error().cause);
}

Fault stored_elsewhere(const Place& place) {
  return fault_at(Code::SampleUnreadable, place, "refers to another file", "", "copy the frames into the file itself");
}

std::vector<std::string> top_level_names(hid_t file) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* out) -> herr_t {
    static_cast<std::vector<std::string>*>(out)->emplace_back(name);
    return 0;
  };
  H5Literate(file, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names);
  return names;
}

}  // namespace

void Hdf5Id::reset(hid_t id) {
  const hid_t old = std::exchange(id_, id);
  if (old < 0) return;
  const auto lock = enter_library();
  H5Idec_ref(old);
}

ByteRows::ByteRows(Path path, std::string name) : path_(std::move(path)), name_(std::move(name)) {
  open_file();
  open_data_set();
  read_layout();
}

Place ByteRows::place() const { return {path_, fmt::format("data set '{}'", name_)}; }

Place ByteRows::place_of(int64_t row) const { return {path_, fmt::format("row {} of '{}'", row, name_)}; }

void ByteRows::open_file() {
  const InputFile input(path_);
  const auto lock = enter_library();
  const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(access, false, true);  // locks fail on many network and read-only file systems
  file_.reset(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, access));
  if (file_ >= 0) return;
  const LastError error = last_error();
  if (error.kind == H5E_TRUNCATED) {
    throw cut_short({path_}, fmt::format("it has {} bytes, and its own header promises more", input.size()));
  }
  if (error.kind == H5E_NOTHDF5) throw wrong_content({path_}, "an HDF5 file", input.head());
  throw fault_at(Code::SampleUnreadable, {path_}, "cannot be read", error.cause);
}

void ByteRows::open_data_set() {
  const auto lock = enter_library();
  const htri_t exists = H5Lexists(file_, name_.c_str(), H5P_DEFAULT);
  if (exists < 0) throw unreadable({path_});
  if (exists == 0) {
    const std::vector<std::string> names = top_level_names(file_);
    throw fault_at(Code::SampleUnreadable, {path_}, fmt::format("has no data set '{}'", name_),
                   names.empty() ? "it holds nothing" : "it holds " + quoted_list(names),
                   "store RGB frames in 'video', or flow in 'video_u' and 'video_v' and pass --input-type flow");
  }
  bool is_external = false;
  const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t, void* flag) -> herr_t {
    *static_cast<bool*>(flag) = true;
    return -1;
  };
  const Hdf5Id access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_elink_cb(access, refuse, &is_external);
  data_set_.reset(H5Dopen2(file_, name_.c_str(), access));
  if (data_set_ < 0) throw is_external ? stored_elsewhere(place()) : unreadable(place());
  const Hdf5Id creation(H5Dget_create_plist(data_set_));
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) throw stored_elsewhere(place());
}

void ByteRows::read_layout() {
  const auto lock = enter_library();
  const auto unfit = [&](std::string cause) {
    return fault_at(Code::SampleUnreadable, place(), "is not a list of images", std::move(cause),
                    std::string(kLayoutFix));
  };
  const Hdf5Id space(H5Dget_space(data_set_));
  const int rank = H5Sget_simple_extent_ndims(space);
  if (rank != 1) throw unfit(fmt::format("it has {}", counted(rank, "dimension")));
  size_ = H5Sget_simple_extent_npoints(space);
  if (size_ < 1) throw fault_at(Code::FramesMissing, place(), "has no frames", "");

  row_type_.reset(H5Dget_type(data_set_));
  const H5T_class_t kind = H5Tget_class(row_type_);
  if (kind == H5T_VLEN) {
    const Hdf5Id element(H5Tget_super(row_type_));
    if (H5Tget_size(element) != 1) throw unfit("its rows are not made of bytes");
    row_type_.reset(H5Tvlen_create(element));
  } else if (kind == H5T_STRING && H5Tis_variable_str(row_type_) > 0) {
    throw unfit("its rows are text strings, which end at an image's first zero byte");
  } else if (kind == H5T_STRING || kind == H5T_OPAQUE) {
    fixed_bytes_ = H5Tget_size(row_type_);
    if (fixed_bytes_ == 0 || fixed_bytes_ > kMostImageBytes)
      throw unfit(fmt::format("a row has {} bytes", fixed_bytes_));
  } else {
    throw unfit("its rows are not byte strings");
  }
}

std::string ByteRows::read(int64_t row) const {
  const auto lock = enter_library();
  const auto start = static_cast<hsize_t>(row);
  const hsize_t one = 1;
  const Hdf5Id target(H5Screate_simple(1, &one, nullptr));
  const Hdf5Id source(H5Dget_space(data_set_));
  const auto read_into = [&](void* out) {
    if (H5Sselect_hyperslab(source, H5S_SELECT_SET, &start, nullptr, &one, nullptr) < 0 ||
        H5Dread(data_set_, row_type_, target, source, H5P_DEFAULT, out) < 0) {
      throw unreadable(place_of(row));
    }
  };
  if (fixed_bytes_ > 0) {
    std::string bytes(fixed_bytes_, '\0');
    read_into(bytes.data());
    return bytes;
  }
  hvl_t bytes{};
  read_into(&bytes);
  const std::unique_ptr<void, herr_t (*)(void*)> owner(bytes.p, H5free_memory);
  return bytes.len == 0 ? std::string() : std::string(static_cast<const char*>(bytes.p), bytes.len);
}

}  // namespace candor::media
