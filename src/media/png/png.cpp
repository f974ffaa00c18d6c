#include <png.h>
#include <zlib.h>

#include <csetjmp>
#include <cstring>
#include <functional>

#include "media/codecs.h"
#include "media/limits.h"

#include "diag/linked_library.h"

namespace candor::media {
namespace {

const LinkedLibrary kLinkedPng("libpng", PNG_LIBPNG_VER_STRING,
                               []() -> std::string { return png_get_libpng_ver(nullptr); });

// libpng's state, for reading or for writing.
class Png {
 public:
  Png(bool reads, std::function<Fault(const std::string& cause)> failure)
      : reads_(reads), failure_(std::move(failure)) {
    const auto give_up = [](png_structp failed, png_const_charp message) {
      *static_cast<std::string*>(png_get_error_ptr(failed)) = message;
      png_longjmp(failed, 1);
    };
    const auto ignore = [](png_structp, png_const_charp) {};
    state = (reads ? png_create_read_struct : png_create_write_struct)(PNG_LIBPNG_VER_STRING, &error_, give_up, ignore);
    info = png_create_info_struct(state);
    if (info == nullptr) throw std::bad_alloc();
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() { reads_ ? png_destroy_read_struct(&state, &info, nullptr) : png_destroy_write_struct(&state, &info); }

  // An error leaves `calls` by longjmp, so it must hold nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(png_jmpbuf(state)) != 0) throw failure_("libpng says: " + error_);
    calls();
  }

  png_structp state = nullptr;
  png_infop info = nullptr;

 private:
  bool reads_;
  std::function<Fault(const std::string&)> failure_;
  std::string error_;
};

struct Input {
  std::string_view rest;
  bool has_run_out = false;
};

void take_bytes(png_structp state, png_bytep out, size_t count) {
  Input& input = *static_cast<Input*>(png_get_io_ptr(state));
  input.has_run_out = count > input.rest.size();
  if (input.has_run_out) png_error(state, "no more data");
  std::memcpy(out, input.rest.data(), count);
  input.rest.remove_prefix(count);
}

// Checks the size in the header, if the header is present.
void require_png_size(const Place& place, std::string_view png) {
  if (png.size() < 24 || png.substr(12, 4) != "IHDR") return;
  const auto side_at = [&](size_t offset) { return static_cast<int64_t>(big_endian(png.substr(offset, 4))); };
  require_picture_size(place, side_at(16), side_at(20));
}

// A PNG reader, whose constructor reads the header.
class PngReader : public Png {
 public:
  PngReader(std::string_view bytes, const Place& place)
      : Png(true,
            [this, &place](const std::string& cause) {
              return input_.has_run_out ? cut_short(place, "the PNG data stops before its end marker")
                                        : fault_at(Code::SampleUnreadable, place, "cannot be decoded", cause);
            }),
        input_{bytes} {
    require_png_size(place, bytes);
    run([&] {
      png_set_read_fn(state, &input_, take_bytes);
      png_set_keep_unknown_chunks(state, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // text chunks can inflate to gigabytes
      png_read_info(state, info);
      png_set_interlace_handling(state);
    });
  }

  void read_rows(std::vector<png_bytep>& rows) {
    run([&] {
      png_read_image(state, rows.data());
      png_read_end(state, nullptr);
    });
  }

 private:
  Input input_;
};

// Drops the alpha channel if it is constant, and otherwise returns false.
bool drop_constant_alpha(const ImageView& picture, Image& out) {
  const int channels = picture.channels - 1;
  out.reshape(picture.width, picture.height, channels);
  for (int y = 0; y < picture.height; ++y) {
    const uint8_t* in = picture.pixels + (y * picture.row_bytes);
    for (uint8_t *to = out.row(y), *end = to + (picture.width * channels); to != end; in += channels + 1) {
      if (in[channels] != picture.pixels[channels]) return false;
      for (int channel = 0; channel < channels; ++channel) *to++ = in[channel];
    }
  }
  return true;
}

std::vector<uint8_t> palette_alpha_of(const Png& png) {
  png_bytep alpha = nullptr;
  int count = 0;
  png_get_tRNS(png.state, png.info, &alpha, &count, nullptr);
  return {alpha, alpha + count};
}

// The palette is padded with black, so that every index is valid.
std::vector<int32_t> palette_of(const Png& png) {
  png_colorp colours = nullptr;
  int count = 0;
  png_get_PLTE(png.state, png.info, &colours, &count);
  std::vector<int32_t> palette(PNG_MAX_PALETTE_LENGTH);
  for (int i = 0; i < count; ++i) palette[i] = (colours[i].red << 16) | (colours[i].green << 8) | colours[i].blue;
  return palette;
}

std::vector<png_bytep> rows_of(std::vector<uint8_t>& pixels, int height) {
  std::vector<png_bytep> rows(height);
  for (size_t y = 0; y < rows.size(); ++y) rows[y] = &pixels[y * (pixels.size() / rows.size())];
  return rows;
}

}  // namespace

std::string png_version() { return png_get_libpng_ver(nullptr); }

bool decode_plain_png(std::string_view bytes, const Place& place, int channels, Image& out) {
  PngReader png(bytes, place);
  if (png_get_bit_depth(png.state, png.info) > 8) return false;
  png.run([&] {
    png_set_expand(png.state);
    channels == 1 ? png_set_rgb_to_gray(png.state, PNG_ERROR_ACTION_NONE, 0.299, 0.587)
                  : png_set_gray_to_rgb(png.state);
    png_read_update_info(png.state, png.info);
  });
  const int decoded = png_get_channels(png.state, png.info);
  Image with_alpha;
  Image& target = decoded == channels ? out : with_alpha;
  std::vector<png_bytep> rows(png_get_image_height(png.state, png.info));
  target.reshape(static_cast<int>(png_get_image_width(png.state, png.info)), static_cast<int>(rows.size()), decoded);
  for (int y = 0; png_bytep& row : rows) row = target.row(y++);
  png.read_rows(rows);
  return decoded == channels || drop_constant_alpha(with_alpha.view(), out);
}

RawImage read_png(std::string_view bytes, const Place& place) {
  PngReader png(bytes, place);
  png.run([&] {
    // A transparent colour (tRNS) becomes an alpha channel. A palette image keeps its indices.
    if (png_get_color_type(png.state, png.info) != PNG_COLOR_TYPE_PALETTE) png_set_expand(png.state);
    png_set_packing(png.state);
    png_read_update_info(png.state, png.info);
  });
  const int type = png_get_color_type(png.state, png.info);
  RawImage raster{
      .planes = planes_for(place, png_get_channels(png.state, png.info), png_get_image_height(png.state, png.info),
                           png_get_image_width(png.state, png.info)),
      .depth = png_get_bit_depth(png.state, png.info) == 16 ? Depth::Words : Depth::Bytes,
      .has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0};
  if (type == PNG_COLOR_TYPE_PALETTE) {
    raster.palette = palette_of(png);
    raster.palette_alpha = palette_alpha_of(png);
  }

  std::vector<uint8_t> pixels(png_get_rowbytes(png.state, png.info) * raster.planes.height);
  std::vector<png_bytep> rows = rows_of(pixels, raster.planes.height);
  png.read_rows(rows);
  for (int y = 0; const uint8_t* row : rows) {
    if (raster.depth == Depth::Words) {
      raster.planes.set_row(y++, [&](int64_t i) { return (row[2 * i] << 8) | row[(2 * i) + 1]; });
    } else {
      raster.planes.set_row(y++, [&](int64_t i) { return row[i]; });
    }
  }
  return raster;
}

void write_png(const Path& path, const RawImage& raster) {
  const FloatImage& planes = raster.planes;
  const bool is_deep = raster.depth == Depth::Words;
  std::vector<uint8_t> pixels;
  pixels.reserve(planes.values.size() * (is_deep ? 2 : 1));
  for (int64_t i = 0; i < planes.area(); ++i) {
    for (int channel = 0; channel < planes.channels; ++channel) {
      const auto value = static_cast<uint32_t>((2 * planes.plane(channel)[i]) + 1) / 2;
      if (is_deep) pixels.push_back(value >> 8U);
      pixels.push_back(value);
    }
  }
  std::vector<png_bytep> rows = rows_of(pixels, planes.height);
  std::vector<png_color> colours;
  colours.reserve(raster.palette.size());
  for (const int32_t rgb : raster.palette) {
    colours.push_back({static_cast<png_byte>(rgb >> 16), static_cast<png_byte>(rgb >> 8), static_cast<png_byte>(rgb)});
  }
  const int type = planes.channels == 3 ? PNG_COLOR_TYPE_RGB
                   : colours.empty()    ? PNG_COLOR_TYPE_GRAY
                                        : PNG_COLOR_TYPE_PALETTE;

  std::string bytes;
  const auto append = [](png_structp state, png_bytep data, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(state))->append(reinterpret_cast<const char*>(data), count);
  };
  Png png(false, [&](const std::string& cause) {
    return fault_at(Code::WriteFailed, {path}, "cannot be written", cause, "report this");
  });
  png.run([&] {
    png_set_write_fn(png.state, &bytes, append, [](png_structp) {});
    // Searching for filters and matches would take several times as long, for a slightly smaller file.
    png_set_filter(png.state, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
    png_set_compression_strategy(png.state, Z_RLE);
    png_set_IHDR(png.state, png.info, planes.width, planes.height, is_deep ? 16 : 8, type, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (!colours.empty()) png_set_PLTE(png.state, png.info, colours.data(), static_cast<int>(colours.size()));
    png_write_info(png.state, png.info);
    png_write_image(png.state, rows.data());
    png_write_end(png.state, nullptr);
  });
  write_file(path, bytes);
}

std::string encode_png(const ImageView& picture) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.width),
                  .height = static_cast<png_uint_32>(picture.height),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  const auto stride = static_cast<png_int_32>(picture.row_bytes);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.pixels, stride, nullptr) == 0) return {};
  bytes.resize(size);
  return bytes;
}

}  // namespace candor::media
