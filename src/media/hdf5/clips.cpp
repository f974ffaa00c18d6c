#include "media/hdf5/clips.h"

#include <fmt/format.h>

#include "diag/phrases.h"
#include "media/hdf5/byte_rows.h"
#include "media/photo.h"

namespace candor::media {
namespace {

class ColourClip final : public Stills {
 public:
  explicit ColourClip(const Path& path) : rows_(path, "video") {}

  [[nodiscard]] int64_t size() const override { return rows_.size(); }

  Picture decode(int64_t frame) override {
    image_ = decode_photo(rows_.read(frame), rows_.place_of(frame), 3).image;
    return image_.picture();
  }

 private:
  ByteRows rows_;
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

  Picture decode(int64_t frame) override {
    u_image_ = decode_photo(u_rows_.read(frame), u_rows_.place_of(frame), 1).image;
    v_image_ = decode_photo(v_rows_.read(frame), v_rows_.place_of(frame), 1).image;
    const Picture u = u_image_.picture();
    const Picture v = v_image_.picture();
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
    return flow_.picture();
  }

 private:
  ByteRows u_rows_;
  ByteRows v_rows_;
  Image u_image_;
  Image v_image_;
  Image flow_;
};

}  // namespace

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

std::unique_ptr<Stills> open_hdf5(const Path& path) { return std::make_unique<ColourClip>(path); }

std::unique_ptr<Stills> open_hdf5_flow(const Path& path) { return std::make_unique<FlowClip>(path); }

}  // namespace candor::media
