#include <csetjmp>
#include <cstdio>

// jpeglib.h needs <cstdio> first.
#include <jpeglib.h>

#include "media/codecs.h"

namespace candor::media {
namespace {

constexpr int kQuality = 85;

class Compressor {
 public:
  Compressor() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = &escape_;
    errors_.error_exit = [](j_common_ptr state) { std::longjmp(*static_cast<std::jmp_buf*>(state->client_data), 1); };
  }
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor() { jpeg_destroy_compress(&state_); }

  std::string encode(const ImageView& picture) {
    // The buffer is larger than any JPEG of this size, so libjpeg never reallocates it.
    room_.resize((size_t{6} * (picture.width + 16) * (picture.height + 16)) + 2048);
    start_ = reinterpret_cast<unsigned char*>(room_.data());
    size_ = room_.size();
    if (setjmp(escape_) != 0) return {};
    jpeg_create_compress(&state_);
    jpeg_mem_dest(&state_, &start_, &size_);
    state_.image_width = picture.width;
    state_.image_height = picture.height;
    state_.input_components = 3;
    state_.in_color_space = JCS_RGB;
    jpeg_set_defaults(&state_);
    jpeg_set_quality(&state_, kQuality, TRUE);
    state_.optimize_coding = TRUE;
    state_.comp_info[0].h_samp_factor = state_.comp_info[0].v_samp_factor = 1;  // no subsampling, for sharp mask edges
    jpeg_start_compress(&state_, TRUE);
    while (state_.next_scanline < state_.image_height) {
      auto* row = const_cast<JSAMPROW>(picture.pixels + (state_.next_scanline * picture.row_bytes));
      jpeg_write_scanlines(&state_, &row, 1);
    }
    jpeg_finish_compress(&state_);
    return {reinterpret_cast<const char*>(start_), size_};
  }

 private:
  jpeg_compress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  std::string room_;
  unsigned char* start_ = nullptr;
  unsigned long size_ = 0;
};

}  // namespace

std::string encode_jpeg(const ImageView& picture) { return Compressor().encode(picture); }

}  // namespace candor::media
