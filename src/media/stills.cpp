#include "media/stills.h"

#include <vector>

#include "media/frame_files.h"
#include "media/photo.h"

namespace candor::media {
namespace {

class FrameFolder final : public Stills {
 public:
  explicit FrameFolder(const Path& folder) : folder_(folder), names_(frame_names(folder)) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(names_); }
  [[nodiscard]] Path file_of(int64_t frame) const override { return folder_ / names_.at(frame); }

  Picture decode(int64_t frame) override {
    photo_ = read_photo(file_of(frame), 3);
    was_corrected = was_corrected || photo_.was_corrected || photo_.was_turned;
    return photo_.image.picture();
  }

 private:
  Path folder_;
  std::vector<std::string> names_;
  Photo photo_;
};

}  // namespace

std::unique_ptr<Stills> open_frame_folder(const Path& folder) { return std::make_unique<FrameFolder>(folder); }

}  // namespace candor::media
