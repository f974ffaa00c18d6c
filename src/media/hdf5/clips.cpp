#include <fmt/format.h>

#include <memory>
#include <utility>
#include <vector>

#include "diag/phrases.h"
#include "media/decoded_image.h"
#include "media/hdf5/library.h"
#include "media/limits.h"
#include "media/stills.h"

namespace candor::media {
namespace {

// A dataset that is a non-empty list of byte strings, of variable or fixed length, each of which is an image file.
class ImageRows {
 public:
  ImageRows(Path path, std::string name)
      : path_(std::move(path)), name_(std::move(name)), file_(hdf5::open_file(path_)) {
    const auto lock = hdf5::enter_library();
    open_data_set();
    read_layout();
  }

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] Place place_of(int64_t row) const { return hdf5::place_of_row(path_, name_, row); }
  [[nodiscard]] Image decode(int64_t row, int channels) const {
    return decode_image_file(read(row), place_of(row), channels).image;
  }

 private:
  [[nodiscard]] Place place() const { return hdf5::place_of_set(path_, name_); }

  void open_data_set() {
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

  void read_layout() {
    const auto unfit = [&](std::string cause) {
      return fault_at(Code::SampleUnreadable, place(), "is not a list of images", std::move(cause),
                      "store one JPEG a row, with dtype h5py.vlen_dtype('uint8')");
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

  [[nodiscard]] std::string read(int64_t row) const {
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

  Path path_;
  std::string name_;
  Hdf5Id file_;
  Hdf5Id data_set_;
  Hdf5Id row_type_;
  size_t fixed_bytes_ = 0;  // 0 if rows vary in length
  int64_t size_ = 0;
};

class ColourClip final : public Stills {
 public:
  explicit ColourClip(const Path& path) : rows_(path, "video") {}

  [[nodiscard]] int64_t size() const override { return rows_.size(); }

  ImageView decode(int64_t frame) override {
    image_ = rows_.decode(frame, 3);
    return image_.view();
  }

 private:
  ImageRows rows_;
  Image image_;
};

class FlowClip final : public Stills {
 public:
  explicit FlowClip(const Path& path) : u_rows_(path, "video_u"), v_rows_(path, "video_v") {
    if (u_rows_.size() == v_rows_.size()) return;
    throw fault_at(
        Code::FramesMissing, {path},
        fmt::format("has {} in 'video_u' and {} in 'video_v'", counted(u_rows_.size(), "frame"), v_rows_.size()), "");
  }

  [[nodiscard]] int64_t size() const override { return u_rows_.size(); }

  ImageView decode(int64_t frame) override {
    u_image_ = u_rows_.decode(frame, 1);
    v_image_ = v_rows_.decode(frame, 1);
    const ImageView u = u_image_.view();
    const ImageView v = v_image_.view();
    if (u.width != v.width || u.height != v.height) {
      throw fault_at(Code::SampleUnreadable, v_rows_.place_of(frame),
                     fmt::format("is {}x{}, but that of 'video_u' is {}x{}", v.width, v.height, u.width, u.height), "");
    }
    flow_.reshape(u.width, u.height, 2);
    for (int y = 0; y < u.height; ++y) {
      uint8_t* out = flow_.row(y);
      for (int x = 0; x < u.width; ++x) {
        *out++ = u.pixels[y * u.row_bytes + x];
        *out++ = v.pixels[y * v.row_bytes + x];
      }
    }
    return flow_.view();
  }

 private:
  ImageRows u_rows_;
  ImageRows v_rows_;
  Image u_image_;
  Image v_image_;
  Image flow_;
};

}  // namespace

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

std::unique_ptr<Stills> open_hdf5(const Path& path) { return std::make_unique<ColourClip>(path); }

std::unique_ptr<Stills> open_hdf5_flow(const Path& path) { return std::make_unique<FlowClip>(path); }

}  // namespace candor::media
