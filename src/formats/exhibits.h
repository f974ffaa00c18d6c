#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "formats/files.h"
#include "formats/json_fwd.h"

// What the report alone shows, as exhibits.json holds it. Every number must be finite.
namespace candor::exhibit {

// A box on a figure.
struct Mark {
  std::string kind;  // "label", "ignored", "answer" or "fault"
  std::string text;
  std::array<double, 4> edges{};  // left, top, right and bottom, as shares of the figure. They may lie outside it
};

struct Figure {
  std::string image;  // a data URL of a PNG or a JPEG
  int width = 0;
  int height = 0;
  std::string caption;
  std::vector<Mark> marks;
};

// One sample.
struct Card {
  std::string title;
  std::vector<Figure> figures;
  std::vector<std::pair<int32_t, std::string>> legend;       // 0xRRGGBB, and what it stands for
  std::vector<std::pair<std::string, std::string>> remarks;  // as "label" and "wave"
};

// What there is to see of a finding.
struct Evidence {
  std::string key;  // key_of() the finding
  std::vector<Card> cards;
  int line = 0;
  std::array<std::string, 3> excerpt;  // of that line: before the fault, the fault, and after it
};

struct ClassCount {
  std::string name;
  double training = 0;
  double validation = 0;
};

struct Balance {
  std::string what;  // as "clips of each class"
  std::vector<ClassCount> classes;
};

struct Confusion {
  std::string unit;  // as "videos"
  std::vector<std::string> names;
  std::vector<std::array<int64_t, 3>> cells;  // a label, an answer and their count, where that is not 0
};

struct PrecisionRecall {
  std::string name;
  double area = 0;
  std::vector<double> precisions;  // the best at each recall or beyond, in even steps from 0 to 1
};

struct Reply {
  std::string prompt, model, corpus;
};

// The samples of one side of the split that have the highest loss.
struct Ranking {
  std::vector<Card> cards;
  int64_t scored = 0;
  double mean_loss = 0;
  bool is_of_all = true;  // or else of an even spread
};

struct Exhibits {
  std::vector<Evidence> findings;
  Balance balance;
  std::vector<Card> augmented;
  std::vector<std::pair<std::string, int64_t>> parameters;  // the elements of each

  Confusion confusion;
  std::vector<PrecisionRecall> precision_recall;
  std::vector<Reply> replies;
  Ranking hardest_validation;
  Ranking hardest_training;

  std::vector<std::pair<std::string, double>> seconds;  // by the part of the run that took them
};

// Tells a finding, as JSON, from the others of its run.
std::string key_of(const Json& finding);

Json json_of(const Exhibits& exhibits);
// What `json` lacks is empty. Throws Json::exception.
Exhibits exhibits_from(const Json& json);

// Throws Fault: write-failed.
void write_exhibits(const Path& file, const Exhibits& exhibits);
// Empty if there is no such file. Throws Fault: file-unreadable, file-malformed or format-too-new.
Exhibits read_exhibits(const Path& file);

}  // namespace candor::exhibit
