#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "recipes/video/listing/listing.h"

// What the name of a file or a folder tells.
namespace candor::video {

// The first three are the forms of a clip. A Folder may yet prove to hold Frames.
enum class Form : std::uint8_t { Video, Frames, Hdf5, Folder, Image, Other };

// By the extension, in any case.
Form form_of_file(std::string_view name);
// Without the extension of a video or an HDF5 file. Other dots are part of the name.
std::string_view stem_of(std::string_view name);
// Equal for spellings that differ in case, in composition, or in spaces for underscores.
std::string loose(std::string_view name);

// The names that a subset's folder, file or cell goes by, the usual one first.
std::span<const std::string_view> spellings_of(Subset subset);
std::optional<Subset> subset_named(std::string_view name);

// Of "ID_000010_000020", the YouTube id. Empty for any other name.
std::string_view youtube_id_in(std::string_view stem);
// The video that a clip of UCF101, HMDB51 or Kinetics was cut from. Empty for any other name.
std::string source_of(std::string_view stem, std::string_view label);

}  // namespace candor::video
