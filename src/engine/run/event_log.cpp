// An event file is a sequence of TFRecords: a length, its checksum, an Event (from event.proto), and its checksum.
#include "engine/run/event_log.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <fstream>

#include "formats/json.h"
#include "weights/wire.h"

namespace candor {
namespace {

constexpr std::string_view kEventsStart = "events.out.tfevents.";
constexpr std::string_view kEventsEnd = ".candor";

// The protobuf keys of the fixed-size fields.
constexpr char kWallTimeKey = (1 << 3) | 1;
constexpr char kSimpleValueKey = (2 << 3) | 5;
enum EventField : std::uint8_t { kEventStep = 2, kFileVersion = 3, kEventSummary = 5, kSessionLog = 7 };
constexpr int kOpeningEvents = 2;

template <class T>
std::string stored_bytes(T value) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

// The masked CRC-32C that TFRecords use.
std::string masked_checksum(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
  }
  return stored_bytes(std::rotr(~crc, 15) + 0xA282EAD8U);
}

bool is_event_file(const Path& file) {
  const std::string name = file.filename().string();
  return name.starts_with(kEventsStart) && name.ends_with(kEventsEnd);
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string event_fields(const Json& record) {
  const bool is_validation = record.contains("metrics");
  std::string summary;
  for (const auto& [name, number] : (is_validation ? record.at("metrics") : record).items()) {
    if (!is_validation && (name == "step" || name == "epoch" || name == "samples")) continue;
    if (!number.is_number() && !number.is_null()) continue;
    const double exact = number.is_null() ? NAN : number.get<double>();
    std::string value;
    // Match metrics.jsonl, which replaces invalid UTF-8 in a name and writes a non-finite number as null.
    weights::put_bytes(value, 1, Json::parse(json_text((is_validation ? "val/" : "train/") + name)).get<std::string>());
    value += kSimpleValueKey + stored_bytes(static_cast<float>(std::isfinite(exact) ? exact : NAN));
    weights::put_bytes(summary, 1, value);
  }
  std::string fields;
  weights::put_integer(fields, kEventStep, record.at("step").get<int64_t>());
  weights::put_bytes(fields, kEventSummary, summary);
  return fields;
}

// Reads the wall time of the next event, which metrics.jsonl lacks. Returns nullopt from the first damaged record on.
std::optional<double> next_wall_time(std::istream& events) {
  constexpr uint64_t kLongestEvent = 1 << 24;
  std::array<char, sizeof(uint64_t)> length{};
  events.read(length.data(), length.size()).ignore(sizeof(uint32_t));
  const auto size = std::bit_cast<uint64_t>(length);
  if (size <= sizeof(double) || size > kLongestEvent) events.setstate(std::ios::failbit);
  if (!events) return std::nullopt;
  std::string event(size + sizeof(uint32_t), '\0');
  events.read(event.data(), std::ssize(event));
  if (!event.ends_with(masked_checksum({event.data(), size}))) events.setstate(std::ios::failbit);
  std::array<char, sizeof(double)> time{};
  event.copy(time.data(), time.size(), 1);
  return events ? std::optional(std::bit_cast<double>(time)) : std::nullopt;
}

}  // namespace

EventLog::EventLog(const Path& metrics) : file_(nullptr, std::fclose) {
  std::vector<Path> earlier;
  std::vector<Path> emptied;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(metrics.parent_path(), ignored)) {
    if (is_event_file(entry) && !entry.is_symlink(ignored))
      (entry.file_size(ignored) == 0 ? emptied : earlier).push_back(entry.path());
  }
  std::ranges::sort(earlier);
  // If there are two files, the later one was still being written when its process died.
  std::ifstream old_events(earlier.empty() ? Path() : earlier.front(), std::ios::binary);
  for (int i = 0; i < kOpeningEvents; ++i) next_wall_time(old_events);

  const double now = seconds_since_1970();
  path_ = metrics.parent_path() / fmt::format("{}{:.6f}{}", kEventsStart, now, kEventsEnd);
  file_.reset(std::fopen(path_.c_str(), "wbe"));
  if (!file_) throw_unwritable(path_, errno);
  std::string version;
  weights::put_bytes(version, kFileVersion, "brain.Event:2");
  write_event(now, version);
  std::string start;
  weights::put_bytes(start, kSessionLog, "\x08\x01");  // its status is START
  write_event(now, start);

  std::ifstream lines(metrics);
  for (std::string line; std::getline(lines, line);) {
    const Json record = Json::parse(line, nullptr, false);
    const double time = next_wall_time(old_events).value_or(now);
    if (record.contains("step") && record.at("step").is_number()) write_event(time, event_fields(record));
  }
  flush();
  for (const Path& file : emptied) std::filesystem::remove(file, ignored);
  // Truncate instead of deleting: TensorBoard's Python reader gets stuck on a file that disappears.
  for (const Path& file : earlier) std::filesystem::resize_file(file, 0, ignored);
}

void EventLog::append(const Json& record) {
  write_event(seconds_since_1970(), event_fields(record));
  flush();
}

void EventLog::write_event(double wall_time, std::string_view fields) {
  const std::string event = kWallTimeKey + stored_bytes(wall_time) + std::string(fields);
  const std::string length = stored_bytes<uint64_t>(event.size());
  const std::string record = length + masked_checksum(length) + event + masked_checksum(event);
  if (std::fwrite(record.data(), 1, record.size(), file_.get()) != record.size()) throw_unwritable(path_, errno);
}

void EventLog::flush() {
  if (std::fflush(file_.get()) != 0) throw_unwritable(path_, errno);
}

}  // namespace candor
