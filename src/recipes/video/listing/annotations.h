#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text_file.h"
#include "recipes/video/listing/class_table.h"
#include "recipes/video/listing/listing.h"

// What the annotations say, in one shape for every layout. The clips themselves are not looked for here.
namespace candor::video {

// One clip of a list.
struct Entry {
  std::string id;
  std::string label_name;
  std::string path;   // its file's name, after its folder if the list gives one; parted by '/'
  std::string alias;  // another stem that the file may have
  std::string name;
  std::string source;
  Origin origin;
  std::optional<Segment> segment;
  int64_t label = kNoLabel;
  Subset subset = Subset::Unassigned;
  bool is_wanted = true;  // else its file only counts as listed

  [[nodiscard]] std::string_view file_name() const;
  [[nodiscard]] std::string_view folder() const;
  [[nodiscard]] bool needs_label() const { return subset != Subset::Testing || !label_name.empty(); }
  [[nodiscard]] bool has_unknown_label() const { return needs_label() && label == kNoLabel; }
};

// With the id, name and source that `path` and `label_name` imply.
Entry entry_for(std::string_view path, std::string label_name, Subset subset, Origin origin);

class Annotations {
 public:
  Annotations(const ListingRequest& asked, Findings& found) : request(asked), findings(found) {}

  // Looks its label up, unless it is a Testing clip without one. `label_origin` is where the label is written.
  void add(Entry entry, const Origin& label_origin);
  // Reports a line that cannot be understood. Those of one file and `kind` are one finding.
  void reject(const std::string& kind, Finding finding);

  const ListingRequest& request;
  Findings& findings;
  ClassTable table;
  std::deque<Entry> entries;
  bool has_rejections = false;
};

// Tells the layout from what --annotation-path names. Throws Fault if the lists are of no use at all, as do the
// readers below.
void read_annotations(Annotations& annotations);

// 3D-ResNets-PyTorch's and ActivityNet's.
void read_json(TextFile file, Annotations& annotations);

// These take a folder and the names of its files. They return the names that belong to their layout, and none
// if it is another layout's folder.
using FileNames = std::vector<std::string>;
FileNames read_hmdb51(const Path& folder, const FileNames& names, Annotations& annotations);
FileNames read_ucf101(const Path& folder, const FileNames& names, Annotations& annotations);
// Kinetics', Moments in Time's, or plain ones: a file for each subset.
FileNames read_tables(const Path& folder, const FileNames& names, Annotations& annotations);
void read_table(const TextFile& file, Annotations& annotations);

// Whether the name is that of one of HMDB51's or UCF101's lists.
bool is_split_list(std::string_view name);

}  // namespace candor::video
