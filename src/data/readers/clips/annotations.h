#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/readers/clips/class_table.h"
#include "data/readers/clips/listing.h"
#include "formats/text_file.h"

// The contents of the annotations, in one form for every layout. Nothing here looks for the clips themselves.
namespace candor::classify {

// One clip of a list.
struct Entry {
  std::string id;
  std::string label_name;
  std::string path;   // the file name, with its folder if the list gives one; separated by '/'
  std::string alias;  // another stem that the file may have
  std::string name;
  std::string group;
  Origin origin;
  std::optional<Segment> segment;
  int64_t label = kNoLabel;
  Split split = Split::Unassigned;
  bool is_wanted = true;  // if false, the entry only marks its file as listed

  [[nodiscard]] std::string_view file_name() const;
  [[nodiscard]] std::string_view folder() const;
  [[nodiscard]] bool needs_label() const { return split != Split::Test || !label_name.empty(); }
  [[nodiscard]] bool has_unknown_label() const { return needs_label() && label == kNoLabel; }
};

// Makes an entry, and derives its id, name and group from `path` and `label_name`.
Entry entry_for(std::string_view path, std::string label_name, Split split, Origin origin);

class Annotations {
 public:
  Annotations(const ListingRequest& asked, Findings& found) : request(asked), findings(found) {}

  // Adds an entry and resolves its label, unless it is an unlabelled test clip. `label_origin` is where the label is.
  void add(Entry entry, const Origin& label_origin);
  // Reports a line that cannot be parsed. Lines of the same file and `kind` share one finding.
  void reject(const std::string& kind, Finding finding);

  const ListingRequest& request;
  Findings& findings;
  ClassTable table;
  std::deque<Entry> entries;
  bool has_rejections = false;
};

// Throws Fault: file-malformed.
[[noreturn]] void throw_malformed(Origin where, std::string message, std::string fix);

// Detects the layout of --annotation-path and reads it. This and the readers below throw Fault if the lists are
// unusable as a whole.
void read_annotations(Annotations& annotations);

// Reads the JSON formats of 3D-ResNets-PyTorch and ActivityNet.
void read_json(TextFile file, Annotations& annotations);

// These take a folder and the names of its files. They return the names that belong to their layout, and none
// if it is another layout's folder.
using FileNames = std::vector<std::string>;
FileNames read_hmdb51(const Path& folder, const FileNames& names, Annotations& annotations);
FileNames read_ucf101(const Path& folder, const FileNames& names, Annotations& annotations);
// Reads a CSV file for each split, in the format of Kinetics, of Moments in Time, or a plain one.
FileNames read_tables(const Path& folder, const FileNames& names, Annotations& annotations);
void read_table(const TextFile& file, Annotations& annotations);

// Whether the name is that of one of HMDB51's or UCF101's lists.
bool is_split_list(std::string_view name);

}  // namespace candor::classify
