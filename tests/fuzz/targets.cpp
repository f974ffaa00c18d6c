#include "fuzz/targets.h"

#include <map>
#include <stdexcept>

#include "diag/finding.h"
#include "support/scratch.h"
#include "weights/malformed.h"

namespace candor::fuzz {

bool run_target(std::string_view name, std::string_view bytes) {
  static const std::map<std::string_view, void (*)(std::string_view)> targets = {
      {"prototxt", prototxt},       {"protobuf", protobuf}, {"pickle", pickle},
      {"safetensors", safetensors}, {"lists", lists},       {"csv", csv},
      {"archives", archives},       {"exif", exif},         {"yolo", yolo}};
  try {
    targets.at(name)(bytes);
    return true;
  } catch (const Fault& fault) {
    require(!fault.finding().message.empty() && !fault.finding().fix.empty(), "a refusal has a message and a fix");
  } catch (const weights::Malformed& malformed) {
    require(!malformed.fix.empty(), "a refusal has a fix");
  }
  return false;
}

void require(bool holds, std::string_view claim) {
  if (!holds) throw std::logic_error("it is not so that " + std::string(claim));
}

Path written(const Path& name, std::string_view bytes) {
  static Scratch scratch;
  std::filesystem::remove(scratch / name);  // truncating in place makes some file systems flush
  return scratch.write(name, bytes);
}

}  // namespace candor::fuzz
