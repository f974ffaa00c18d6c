#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/readers/clips/listing.h"
#include "data/readers/split_names.h"

// Parses the names of files and folders.
namespace candor::classify {

// The first three are the ways to store a clip. A Folder becomes Frames once it is found to hold them.
enum class Form : std::uint8_t { Video, Frames, Hdf5, Folder, Image, Other };

// Classifies a file by its extension, ignoring case.
Form form_of_file(std::string_view name);
// Whether the extension is that of a CSV or TSV file.
bool is_table(const Path& file);
// Strips the extension of a video or an HDF5 file. Any other dot is part of the name.
std::string_view stem_of(std::string_view name);
// Returns a key that ignores case, Unicode composition, and spaces in place of underscores.
std::string loose(std::string_view name);

// Returns the YouTube id in "ID_000010_000020", or an empty string for any other name.
std::string_view youtube_id_in(std::string_view stem);
// Returns the source video of a UCF101, HMDB51 or Kinetics clip, or an empty string for any other name.
std::string source_of(std::string_view stem, std::string_view label);

}  // namespace candor::classify
