#include "media/hdf5/byte_rows.h"

#include <fmt/format.h>

#include <memory>
#include <utility>
#include <vector>

#include "diag/phrases.h"
#include "media/limits.h"

namespace candor::media {
namespace {

constexpr std::string_view kLayoutFix = "store one JPEG a row, with dtype h5py.vlen_dtype('uint8')";

}  // namespace

ByteRows::ByteRows(Path path, std::string name) : path_(std::move(path)), name_(std::move(name)) {
  file_.reset(hdf5::open_file(path_));
  open_data_set();
  read_layout();
}

Place ByteRows::place() const { return {path_, fmt::format("data set '{}'", name_)}; }

Place ByteRows::place_of(int64_t row) const { return {path_, fmt::format("row {} of '{}'", row, name_)}; }

void ByteRows::open_data_set() {
  const auto lock = hdf5::enter_library();
  const htri_t exists = H5Lexists(file_, name_.c_str(), H5P_DEFAULT);
  if (exists < 0) throw hdf5::unreadable({path_});
  if (exists == 0) {
    const std::vector<std::string> names = hdf5::top_level_names(file_);
    throw fault_at(Code::SampleUnreadable, {path_}, fmt::format("has no data set '{}'", name_),
                   names.empty() ? "it holds nothing" : "it holds " + quoted_list(names),
                   "store RGB frames in 'video', or flow in 'video_u' and 'video_v' and pass --input-type flow");
  }
  data_set_.reset(hdf5::open_data_set(file_, name_, place()));
}

void ByteRows::read_layout() {
  const auto lock = hdf5::enter_library();
  const auto unfit = [&](std::string cause) {
    return fault_at(Code::SampleUnreadable, place(), "is not a list of images", std::move(cause),
                    std::string(kLayoutFix));
  };
  const Hdf5Id space(H5Dget_space(data_set_));
  const int rank = H5Sget_simple_extent_ndims(space);
  if (rank != 1) throw unfit(fmt::format("it has {}", counted(rank, "dimension")));
  size_ = H5Sget_simple_extent_npoints(space);
  if (size_ < 1) throw fault_at(Code::FramesMissing, place(), "has no frames", "");
  require_frame_count(place(), size_);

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
    if (fixed_bytes_ == 0) throw unfit("its rows have no bytes");
    require_picture_bytes(place_of(0), static_cast<int64_t>(fixed_bytes_));
  } else {
    throw unfit("its rows are not byte strings");
  }
}

std::string ByteRows::read(int64_t row) const {
  const auto lock = hdf5::enter_library();
  const auto start = static_cast<hsize_t>(row);
  const hsize_t one = 1;
  const Hdf5Id target(H5Screate_simple(1, &one, nullptr));
  const Hdf5Id source(H5Dget_space(data_set_));
  const auto read_into = [&](void* out) {
    if (H5Sselect_hyperslab(source, H5S_SELECT_SET, &start, nullptr, &one, nullptr) < 0 ||
        H5Dread(data_set_, row_type_, target, source, H5P_DEFAULT, out) < 0) {
      throw hdf5::unreadable(place_of(row));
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
