#include "weights/zip_writer.h"

#include <zlib.h>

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
  const auto checksum = static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), size));
  // Version needed, flags, method, time, date, checksum, both sizes and the name's length.
  const std::string facts = packed(kZip64Version, uint16_t{0}, uint16_t{0}, uint16_t{0}, kFirstDate, checksum,
                                   kSeeZip64, kSeeZip64, static_cast<uint16_t>(name.size()));

  constexpr uint64_t kHeaderBytes = 30;
  constexpr uint64_t kFieldBytes = 24;
  const auto padding = static_cast<uint16_t>(-(offset_ + kHeaderBytes + name.size() + kFieldBytes) % kAlignment);
  std::string header = "PK\x03\x04" + facts + packed(static_cast<uint16_t>(kFieldBytes + padding));
  header.append(name).append(packed(kZip64Field, uint16_t{16}, size, size, kPaddingField, padding));
  header.append(padding, '\0');
  file_.write(header);
  file_.write(bytes);

  // After the shared fields come the extra field and comment lengths, the disk, two attribute words and the offset.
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
