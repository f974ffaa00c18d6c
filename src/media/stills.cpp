#include "media/stills.h"

#include <vector>

#include "media/ffmpeg/ffmpeg.h"
#include "media/frame_files.h"
#include "media/input_file.h"
#include "media/jpeg/jpeg.h"
#include "media/limits.h"

namespace candor::media {
namespace {

constexpr std::string_view kJpegSignature = "\xFF\xD8\xFF";
constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";

class FrameFolder final : public Stills {
 public:
  explicit FrameFolder(const Path& folder) : folder_(folder), names_(frame_names(folder)) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(names_); }
  [[nodiscard]] Path file_of(int64_t frame) const override { return folder_ / names_.at(frame); }

  Picture decode(int64_t frame) override {
    const InputFile file(file_of(frame));
    require_picture_bytes({file.path()}, file.size());
    decode_image(file.bytes_at(0, file.size()), {file.path()}, 3, image_);
    return image_.picture();
  }

 private:
  Path folder_;
  std::vector<std::string> names_;
  Image image_;
};

}  // namespace

std::unique_ptr<Stills> open_frame_folder(const Path& folder) { return std::make_unique<FrameFolder>(folder); }

void decode_image(std::string_view bytes, const Place& place, int channels, Image& out) {
  if (bytes.starts_with(kJpegSignature)) {
    decode_jpeg(bytes, place, channels, out);
  } else if (bytes.starts_with(kPngSignature)) {
    if (bytes.rfind("IEND\xAE\x42\x60\x82") == std::string_view::npos) {
      throw cut_short(place, "the PNG data stops before its end marker");
    }
    require_png_size(place, bytes);
    decode_png(bytes, place, channels, out);
  } else {
    throw wrong_content(place, "a JPEG or PNG image", bytes.substr(0, 1024));
  }
}

}  // namespace candor::media
