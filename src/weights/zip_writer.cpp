#include "weights/zip_writer.h"

#include <array>

#include "weights/bytes.h"

// The layouts are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
namespace candor::weights {
namespace {

constexpr uint16_t kZip64Version = 45;
constexpr uint16_t kZip64Field = 1;
constexpr uint16_t kPaddingField = 0x4246;  // the one that PyTorch uses
constexpr uint32_t kSeeZip64 = 0xffffffff;
constexpr uint16_t kFirstDate = 0x21;  // 1 January 1980, so that equal input gives equal bytes
constexpr uint64_t kAlignment = 64;

// kCrcTables[k][b] is the remainder of byte b followed by k zero bytes.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1U) ^ ((remainder & 1U) * 0xedb88320U);
      table[byte] = remainder;
    }
  }
  return tables;
}();

uint32_t crc32(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t word = ByteReader(bytes).number<uint64_t>() ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][(word >> (8 * i)) & 0xffU];
  }
  for (const char byte : bytes) crc = (crc >> 8U) ^ kCrcTables[0][(crc ^ static_cast<uint8_t>(byte)) & 0xffU];
  return ~crc;
}

// Each number takes the width of its type.
template <class... Numbers>
std::string packed(Numbers... numbers) {
  std::string bytes;
  (append_number(bytes, numbers), ...);
  return bytes;
}

}  // namespace

void ZipWriter::add(std::string_view name, std::string_view bytes) {
  const uint64_t size = bytes.size();
  // Version needed, flags, method, time, date, checksum, both sizes and the name's length.
  const std::string facts = packed(kZip64Version, uint16_t{0}, uint16_t{0}, uint16_t{0}, kFirstDate, crc32(bytes),
                                   kSeeZip64, kSeeZip64, static_cast<uint16_t>(name.size()));

  constexpr uint64_t kHeaderBytes = 30;
  constexpr uint64_t kFieldBytes = 24;
  const auto padding = static_cast<uint16_t>(-(offset_ + kHeaderBytes + name.size() + kFieldBytes) % kAlignment);
  std::string header = "PK\x03\x04" + facts + packed(static_cast<uint16_t>(kFieldBytes + padding));
  header.append(name).append(packed(kZip64Field, uint16_t{16}, size, size, kPaddingField, padding));
  header.append(padding, '\0');
  file_.write(header);
  file_.write(bytes);

  // After the facts: the lengths of the fields and the comment, the disk, two kinds of attributes, the offset.
  index_ += "PK\x01\x02" + packed(kZip64Version) + facts +
            packed(uint16_t{28}, uint16_t{0}, uint16_t{0}, uint16_t{0}, uint32_t{0}, kSeeZip64);
  index_.append(name).append(packed(kZip64Field, uint16_t{24}, size, size, offset_));
  offset_ += header.size() + size;
  ++records_;
}

void ZipWriter::commit() {
  const uint64_t index_bytes = index_.size();
  file_.write(index_);
  file_.write("PK\x06\x06" + packed(uint64_t{44}, kZip64Version, kZip64Version, uint32_t{0}, uint32_t{0}, records_,
                                    records_, index_bytes, offset_));
  file_.write("PK\x06\x07" + packed(uint32_t{0}, offset_ + index_bytes, uint32_t{1}));
  file_.write("PK\x05\x06" +
              packed(uint16_t{0}, uint16_t{0}, uint16_t{0xffff}, uint16_t{0xffff}, kSeeZip64, kSeeZip64, uint16_t{0}));
  file_.commit();
}

}  // namespace candor::weights
