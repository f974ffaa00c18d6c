#include "media/containers.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <string_view>

#include "media/faults.h"

namespace candor::media {
namespace {

using namespace std::string_view_literals;

bool fits(const InputFile& file, int64_t offset, uint64_t length) {
  return offset <= file.size() && length <= static_cast<uint64_t>(file.size() - offset);
}

// Throws unless the file holds `length` bytes at `offset`. Returns the offset after them.
int64_t require(const InputFile& file, int64_t offset, uint64_t length) {
  if (fits(file, offset, length)) return offset + static_cast<int64_t>(length);
  throw cut_short({file.path()}, fmt::format("it has {} bytes, and its own headers promise at least {}", file.size(),
                                             offset + length));
}

std::string required_bytes(const InputFile& file, int64_t offset, int64_t count) {
  require(file, offset, count);
  std::string bytes = file.bytes_at(offset, count);
  if (std::ssize(bytes) < count) throw cut_short({file.path()}, "it shrank while it was read");
  return bytes;
}

// Some downloaders preallocate the file, so an unfinished download ends in zeros.
void reject_zeros_from(const InputFile& file, int64_t offset) {
  constexpr int64_t kBlock = 65536;
  for (int64_t at = offset; at < file.size(); at += kBlock) {
    if (file.bytes_at(at, kBlock).find_first_not_of('\0') != std::string::npos) return;
  }
  throw cut_short({file.path()}, fmt::format("from byte {} of {} it holds only zeros", offset, file.size()));
}

// FFmpeg would silently drop the frames up to the next chunk that it recognises.
[[noreturn]] void reject_break_at(const InputFile& file, int64_t offset) {
  reject_zeros_from(file, offset);
  throw fault_at(Code::SampleUnreadable, {file.path()}, "is damaged",
                 fmt::format("its structure breaks off at byte {} of {}", offset, file.size()));
}

void walk_avi(const InputFile& file) {
  constexpr uint64_t kUnknownLength = 0xFFFFFFFF;  // written to a pipe
  int64_t frames_end = 0;
  bool has_stated_length = false;
  for (int64_t at = 0; fits(file, at, 12);) {
    const std::string header = required_bytes(file, at, 12);
    const std::string_view name = std::string_view(header).substr(0, 4);
    const uint64_t length = little_endian(header.substr(4, 4));
    if (!std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; })) {
      if (at < frames_end) reject_zeros_from(file, at);
      return;
    }
    if (name == "RIFF" || name == "LIST") {
      // Some writers count the 8 header bytes in the length, so those 8 bytes are not required.
      const int64_t end = length == kUnknownLength ? file.size() : require(file, at, length);
      if (header.ends_with("movi")) {
        frames_end = end;
        has_stated_length = length != kUnknownLength;
      }
      at += 12;
    } else {
      if (at >= frames_end && name != "idx1" && !fits(file, at + 8, length)) return;  // trailing data, not a chunk
      if (at < frames_end && has_stated_length && !fits(file, at + 8, length)) reject_break_at(file, at);
      at = require(file, at + 8, length) + static_cast<int64_t>(length % 2);
    }
  }
}

void walk_mp4(const InputFile& file) {
  bool has_index = false;
  bool awaits_frames = false;
  for (int64_t at = 0; fits(file, at, 8);) {
    const std::string header = file.bytes_at(at, 16);
    const std::string name = header.substr(4, 4);
    uint64_t length = big_endian(header.substr(0, 4));
    if (length == 1) length = big_endian(required_bytes(file, at + 8, 8));
    if (length == 0) length = file.size() - at;
    if (name == "moov" || name == "meta") has_index = true;
    if (name == "moof" || name == "mdat") awaits_frames = name == "moof";
    if (has_index && (name == "moov" || name == "moof" || name == "mdat")) require(file, at, length);
    if (length < 8 || !fits(file, at, length)) break;
    at += static_cast<int64_t>(length);
  }
  if (!has_index) throw cut_short({file.path()}, "it ends without its index (the moov box)");
  if (awaits_frames) throw cut_short({file.path()}, "it ends without the frames of its last fragment");
}

// The first byte of an EBML number gives its width; 9 is invalid.
int ebml_width(const InputFile& file, int64_t at) {
  return std::countl_zero(static_cast<uint8_t>(required_bytes(file, at, 1)[0])) + 1;
}

void walk_matroska(const InputFile& file) {
  constexpr uint64_t kSegment = 0x18538067;
  constexpr uint64_t kCluster = 0x1F43B675;
  int64_t end = file.size();
  bool has_stated_length = false;
  for (int64_t at = 0; at < end;) {
    const int id_width = ebml_width(file, at);
    const int length_width = id_width > 4 ? 9 : ebml_width(file, at + id_width);
    if (length_width > 8) reject_break_at(file, at);
    const uint64_t id = big_endian(required_bytes(file, at, id_width));
    const uint64_t unknown_length = (uint64_t{1} << (7 * length_width)) - 1;
    const uint64_t length = big_endian(required_bytes(file, at + id_width, length_width)) & unknown_length;
    at += id_width + length_width;
    if (length == unknown_length) continue;
    if (has_stated_length && !fits(file, at, length)) reject_break_at(file, at - length_width - id_width);
    const int64_t element_end = require(file, at, length);
    if (id == kSegment && length > 0) {
      end = element_end;
      has_stated_length = true;
    }
    if (id != kSegment && id != kCluster) at = element_end;
  }
}

void walk_program_stream(const InputFile& file) {
  for (int64_t at = 0; at < file.size() && "\0\0\1"sv.starts_with(file.bytes_at(at, 3));) {
    const uint64_t kind = big_endian(required_bytes(file, at + 3, 1));
    if (kind < 0xBA) return;
    if (kind > 0xBA) {
      at = require(file, at + 6, big_endian(required_bytes(file, at + 4, 2)));
    } else if (big_endian(required_bytes(file, at + 4, 1)) >> 6 == 1) {  // an MPEG-2 pack header, with stuffing
      at = require(file, at + 14, big_endian(required_bytes(file, at + 13, 1)) % 8);
    } else {
      at = require(file, at, 12);
    }
  }
}

void walk_flv(const InputFile& file) {
  for (int64_t at = require(file, 4, big_endian(required_bytes(file, 5, 4))); at < file.size();) {
    const uint64_t kind = big_endian(required_bytes(file, at, 1)) % 32;
    if (kind == 0) reject_zeros_from(file, at);
    if (kind != 8 && kind != 9 && kind != 18) return;  // audio, video, script
    at = require(file, at + 11, big_endian(required_bytes(file, at + 1, 3))) + 4;
  }
}

// ASF has a header object and then a data object. Each starts with a 16-byte GUID and a length.
void walk_asf(const InputFile& file) {
  const int64_t data = require(file, 0, little_endian(required_bytes(file, 16, 8)));
  const int64_t end = require(file, data, little_endian(required_bytes(file, data + 16, 8)));
  const int64_t first_packet = data + 50;
  const uint64_t packets = little_endian(required_bytes(file, data + 40, 8));
  if (packets == 0 || end <= first_packet) return;  // written to a pipe
  reject_zeros_from(file, end - static_cast<int64_t>((end - first_packet) / packets));
}

void walk_ogg(const InputFile& file) {
  constexpr uint64_t kEndsStream = 4;
  bool has_ended = false;
  for (int64_t at = 0; at < file.size();) {
    if (!"OggS"sv.starts_with(file.bytes_at(at, 4))) {
      if (has_ended) return;
      reject_break_at(file, at);
    }
    has_ended = (big_endian(required_bytes(file, at + 5, 1)) & kEndsStream) != 0;
    const auto segments = static_cast<int64_t>(big_endian(required_bytes(file, at + 26, 1)));
    uint64_t length = 0;
    for (const unsigned char segment : required_bytes(file, at + 27, segments)) length += segment;
    at = require(file, at + 27 + segments, length);
  }
}

void walk_gif(const InputFile& file) {
  const auto byte_at = [&](int64_t at) { return static_cast<int64_t>(big_endian(required_bytes(file, at, 1))); };
  const auto palette_bytes = [](int64_t flags) { return flags < 128 ? 0 : 6 << (flags % 8); };
  for (int64_t at = 13 + palette_bytes(byte_at(10)); at < file.size(); ++at) {
    const int64_t kind = byte_at(at);
    if (kind == ';') return;
    if (kind != ',' && kind != '!') reject_break_at(file, at);  // an image, an extension
    at += kind == ',' ? 11 + palette_bytes(byte_at(at + 9)) : 2;
    while (const int64_t length = byte_at(at)) at += length + 1;
  }
}

// Packets of 188 bytes start with 'G'. Camcorders put 4 more bytes before each.
void check_transport_stream(const InputFile& file, std::string_view head) {
  for (const size_t lead : {0, 4}) {
    const size_t packet = 188 + lead;
    bool is_in_step = head.size() > lead + 2 * packet;
    for (size_t at = lead; at < head.size(); at += packet) is_in_step = is_in_step && head[at] == 'G';
    if (is_in_step && file.size() % packet != 0) throw cut_short({file.path()}, "it ends inside an MPEG-TS packet");
  }
}

}  // namespace

void require_whole_container(const InputFile& file) {
  const std::string head = file.head();
  const auto has = [&](size_t at, std::string_view mark) {
    return head.size() >= at && std::string_view(head).substr(at).starts_with(mark);
  };
  if (has(0, "RIFF") && has(8, "AVI ")) {
    walk_avi(file);
  } else if (has(4, "ftyp") || has(4, "moov") || has(4, "mdat") || has(0, "\0\0\0\10wide"sv)) {
    walk_mp4(file);
  } else if (has(0, "\x1A\x45\xDF\xA3")) {
    walk_matroska(file);
  } else if (has(0, "\0\0\1\xBA"sv)) {
    walk_program_stream(file);
  } else if (has(0, "FLV\1")) {
    walk_flv(file);
  } else if (has(0, "\x30\x26\xB2\x75\x8E\x66\xCF\x11")) {
    walk_asf(file);
  } else if (has(0, "OggS")) {
    walk_ogg(file);
  } else if (has(0, "GIF8")) {
    walk_gif(file);
  } else {
    check_transport_stream(file, head);
  }
}

}  // namespace candor::media
