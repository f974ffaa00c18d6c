#include "formats/digest.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <new>

#include "diag/linked_library.h"

namespace candor {
namespace {

const LinkedLibrary kLinkedXxhash("xxHash", dotted_version(XXH_VERSION_NUMBER, 100),
                                  []() -> std::string { return dotted_version(XXH_versionNumber(), 100); });

}  // namespace

Digest::Digest() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

Digest& Digest::add(std::string_view bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Digest::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace candor
