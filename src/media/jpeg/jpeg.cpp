#include <fmt/format.h>

#include <array>
#include <csetjmp>
#include <cstdio>

// clang-format off: jerror.h depends on the configuration that jpeglib.h brings.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "diag/linked_library.h"
#include "media/codecs.h"
#include "media/limits.h"

namespace candor::media {
namespace {

// libjpeg has no run-time version query, but it rejects a caller that was built for another ABI.
const LinkedLibrary kLinkedJpeg("libjpeg-turbo", dotted_version(LIBJPEG_TURBO_VERSION_NUMBER, 1000),
                                []() -> std::string { return ""; });

[[noreturn]] void give_up(j_common_ptr state) { std::longjmp(*static_cast<std::jmp_buf*>(state->client_data), 1); }

// libjpeg only warns about lost data, and fills it with grey. So every warning is an error, except the harmless ones.
void on_message(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  const bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                           code == JWRN_NOT_SEQUENTIAL;
  if (level < 0 && !is_harmless) give_up(state);
}

// A progressive JPEG has about ten scans. Each takes a pass over the whole image, but may be only a few bytes long.
constexpr int kMostScans = 500;

void count_scans(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMostScans) give_up(state);
}

class Decompressor {
 public:
  explicit Decompressor(const Place& place) : place_(place) {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = &escape_;
    errors_.error_exit = give_up;
    errors_.emit_message = on_message;
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&state_); }

  // An error leaves `calls` by longjmp, so it must hold nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(escape_) != 0) throw failure();
    calls(&state_);
  }

  void read_header(std::string_view bytes) {
    run([&](j_decompress_ptr state) {
      jpeg_create_decompress(state);
      jpeg_mem_src(state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_read_header(state, TRUE);
    });
  }

  [[nodiscard]] const jpeg_decompress_struct& state() const { return state_; }

 private:
  Fault failure() {
    if (state_.input_scan_number > kMostScans)
      return too_large(place_, fmt::format("it has more than {} scans", kMostScans), "save it again as a plain JPEG");
    if (errors_.msg_code == JERR_IMAGE_TOO_BIG) require_picture_size(place_, state_.image_width, state_.image_height);
    if (errors_.msg_code == JWRN_JPEG_EOF) return cut_short(place_, "the JPEG data stops before its end marker");
    std::array<char, JMSG_LENGTH_MAX> text{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state_), text.data());
    return fault_at(Code::SampleUnreadable, place_, "cannot be decoded", fmt::format("libjpeg says: {}", text.data()));
  }

  const Place& place_;
  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
};

// JPEG stores CMYK inverted, as Photoshop does: 255 means no ink.
void cmyk_to_rgb(const ImageView& inks, Image& out) {
  out.reshape(inks.width, inks.height, 3);
  for (int y = 0; y < inks.height; ++y) {
    const uint8_t* ink = inks.pixels + y * inks.row_bytes;
    uint8_t* rgb = out.row(y);
    for (int x = 0; x < inks.width; ++x, ink += 4) {
      for (int c = 0; c < 3; ++c) *rgb++ = static_cast<uint8_t>((ink[c] * ink[3] + 127) / 255);
    }
  }
}

}  // namespace

std::string jpeg_version() { return kLinkedJpeg.compiled; }

void decode_jpeg(std::string_view bytes, const Place& place, int channels, Image& out) {
  Decompressor jpeg(place);
  jpeg_progress_mgr progress{.progress_monitor = count_scans};
  jpeg.read_header(bytes);
  jpeg.run([&](j_decompress_ptr state) { state->progress = &progress; });
  const auto width = static_cast<int>(jpeg.state().image_width);
  const auto height = static_cast<int>(jpeg.state().image_height);
  require_picture_size(place, width, height);

  const bool has_inks = jpeg.state().out_color_space == JCS_CMYK && channels == 3;
  Image inks;
  Image& target = has_inks ? inks : out;
  target.reshape(width, height, has_inks ? 4 : channels);
  jpeg.run([&](j_decompress_ptr state) {
    if (!has_inks) state->out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_start_decompress(state);
    while (state->output_scanline < state->output_height) {
      JSAMPROW row = target.row(static_cast<int>(state->output_scanline));
      jpeg_read_scanlines(state, &row, 1);
    }
    jpeg_finish_decompress(state);
  });
  if (has_inks) cmyk_to_rgb(inks.view(), out);
}

bool is_grey_jpeg(std::string_view bytes) {
  const Place nowhere;
  Decompressor jpeg(nowhere);
  try {
    jpeg.read_header(bytes);
  } catch (const Fault&) {
    return false;  // the decoder reports the fault later
  }
  return jpeg.state().num_components == 1;
}

}  // namespace candor::media
