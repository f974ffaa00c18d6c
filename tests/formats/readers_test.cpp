#include <gmock/gmock.h>

#include <array>
#include <random>

#include "formats/csv.h"
#include "formats/json.h"
#include "formats/json_document.h"
#include "formats/text_file.h"
#include "formats/unicode.h"
#include "support/findings.h"
#include "support/scratch.h"

namespace candor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Place = std::array<int, 3>;
using Table = std::vector<std::vector<std::string>>;

Place place(const Origin& origin) { return {origin.line, origin.column, origin.length}; }

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}
  size_t below(size_t limit) { return random_() % limit; }
  std::string text() {
    constexpr std::array kPieces = {"a", "b c", "é", "😀", "\"", "\\", ",", ";", "\t", "\n", " ", "}", ":"};
    std::string result;
    for (size_t left = below(5); left > 0; --left) result += kPieces.at(below(kPieces.size()));
    return result;
  }

 private:
  std::mt19937 random_;
};

TEST(Unicode, ComposesAndFolds) {
  EXPECT_EQ(normalized("Plie\u0301 "), "Pli\u00e9 ");
  EXPECT_EQ(folded("\u00a0 PLIE\u0301\t"), "pli\u00e9");
  EXPECT_EQ(folded("Straße"), folded("STRASSE"));
  EXPECT_EQ(folded("A\xFF\xC3-É\xE9"), "a\xFF\xC3-é\xE9");
  EXPECT_EQ(folded(" \t"), "");
}

template <class Unit>
std::string bytes_of(std::basic_string_view<Unit> text, bool is_big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (size_t i = 0; i < sizeof(Unit); ++i)
      bytes += static_cast<char>(unit >> 8 * (is_big_endian ? sizeof(Unit) - 1 - i : i));
  }
  return bytes;
}

TEST(TextFile, EveryEncodingGivesTheSameText) {
  std::vector<std::string> forms = {"abé\n😀\n", "\ufeffabé\r\n😀\r\n", "abé\r😀\r", "abé\n😀\n\x1A"};
  for (const bool is_big_endian : {false, true}) {
    forms.push_back(bytes_of<char16_t>(u"\ufeffabé\r\n😀\r\n", is_big_endian));

    forms.push_back(bytes_of<char32_t>(U"\ufeffabé\n😀\n", is_big_endian));
  }
  for (const std::string& bytes : forms) EXPECT_EQ(TextFile("a", bytes).text(), "abé\n😀\n");
  EXPECT_EQ(TextFile("a", "\x80 \x96 \x9F", Encoding{"CP1252"}).text(), "€ – Ÿ");
  EXPECT_EQ(TextFile("a", bytes_of<char16_t>(u"abé\n😀\n", true), Encoding{"UTF-16BE"}).text(), "abé\n😀\n");
  EXPECT_EQ(TextFile("a", "\ufeffé", Encoding{"CP1252"}).text(), "é");
}

TEST(TextFile, NoOtherEncodingIsGuessed) {
  const Finding finding = fault_of([] { TextFile("a.txt", "one\r\ntwo\rcaf\xE9\n"); });
  EXPECT_EQ(finding.code, Code::EncodingUnknown);
  EXPECT_EQ(finding.where.line, 3);
}

TEST(TextFile, LinesKnowTheirPlace) {
  const TextFile file("classes.txt", "cat\r\n \r\n  plié \r\ndog");
  const auto lines = file.lines();
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[1].value, "plié");
  EXPECT_EQ(lines[1].origin.file, "classes.txt");
  EXPECT_EQ(place(lines[1].origin), (Place{3, 3, 4}));
  EXPECT_THAT((std::array{file.line(0), file.line(3), file.line(4), file.line(5)}),
              ElementsAre("", "  plié ", "dog", ""));
}

TEST(TextFile, AnyBytesBecomeUtf8OrAreRefused) {
  Dice dice(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = std::array{"", "\xFF\xFE", "\xFE\xFF"}.at(dice.below(3));
    for (size_t left = dice.below(12); left > 0; --left)
      bytes += static_cast<char>(dice.below(3) == 0 ? 0 : dice.below(256));
    EXPECT_NO_THROW(Json(decode_leniently(bytes)).dump());  // which refuses anything else
    EXPECT_NO_THROW(Json(with_bytes_escaped(bytes)).dump());
    try {
      EXPECT_TRUE(is_utf8(TextFile("a", bytes).text()));
    } catch (const Fault& fault) {
      EXPECT_EQ(fault.finding().code, Code::EncodingUnknown);
    }
  }
}

TEST(TextFile, ABinaryFileIsRefused) {
  Scratch scratch;
  const Path video = scratch.write("clip.mp4", std::string_view("\0\0\0 ftypisom", 12));
  EXPECT_EQ(fault_of([&] { TextFile::read(video); }).code, Code::FileMalformed);
  EXPECT_EQ(TextFile::read(scratch.write("empty.txt", "")).text(), "");
}

Finding json_fault(std::string_view text) {
  return fault_of([&] { JsonDocument(TextFile("a.json", text)); });
}

TEST(JsonDocument, KeysAndValuesKnowTheirPlace) {
  const JsonDocument document(TextFile("a.json", "{\"é\": [-1.5e2, \"\"],\r\n \"\\u00e9\": null}"));
  const auto members = document.root().members();
  ASSERT_EQ(members.size(), 2);
  EXPECT_EQ(members[1].first.text(), "é");
  EXPECT_EQ(place(members[1].first.origin()), (Place{2, 2, 8}));
  const auto items = members[0].second.items();
  EXPECT_EQ(items.at(0).number(), -150);
  EXPECT_EQ(place(items.at(0).origin()), (Place{1, 8, 6}));
  EXPECT_EQ(place(items.at(1).origin()), (Place{1, 16, 2}));
  EXPECT_EQ(fault_of([&] { return document.root().find("é"); }).where.line, 2);
}

TEST(JsonDocument, ColumnsAreRightFarAlongALine) {
  std::string text = "[";
  for (int i = 0; i < 5000; ++i) text += "\"é😀\",";
  const JsonDocument document(TextFile("a.json", text + "0]"));
  int column = 2;
  for (const JsonValue& item : document.root().items())
    ASSERT_EQ(item.origin().column, std::exchange(column, column + 5));
}

TEST(JsonDocument, SyntaxErrorsPointAtThePlaceToEdit) {
  EXPECT_EQ(place(json_fault("[1,\n 2,\n]").where), (Place{2, 3, 1}));
  EXPECT_EQ(place(json_fault("{\"é\": 1\n \"b\": 2}").where), (Place{2, 2, 3}));
  EXPECT_EQ(json_fault("{\"a\": [1,\n2\n\n").where.line, 2);
  EXPECT_THAT(json_fault("{'a': 1}").fix, HasSubstr("double quotes"));
  EXPECT_THAT(json_fault(std::string(100000, '[')).message, HasSubstr("nested"));
  for (const char* text : {"", " ", "{} {}", "[NaN]", "[1e999]", "// a\n{}", "[\"a\nb\"]", "\"\\"}) {
    EXPECT_EQ(json_fault(text).code, Code::FileMalformed) << text;
  }
}

Json random_json(Dice& dice, int depth) {
  const size_t kind = dice.below(depth == 0 ? 4 : 7);
  if (kind < 4)
    return std::array<Json, 4>{nullptr, true, static_cast<double>(dice.below(99)) / 4 - 9, dice.text()}.at(kind);
  Json parent = kind == 4 ? Json::array() : Json::object();
  for (size_t left = dice.below(4); left > 0; --left) {
    (kind == 4 ? parent.emplace_back() : parent[dice.text()]) = random_json(dice, depth - 1);
  }
  return parent;
}

Json rebuilt(const JsonValue& value) {
  if (value.kind() == JsonKind::String) return value.text();
  if (value.kind() == JsonKind::Number) return *value.number();
  if (value.kind() < JsonKind::List) return Json::parse(value.text());
  Json parent = value.kind() == JsonKind::List ? Json::array() : Json::object();
  for (const JsonValue& item : value.items()) parent.push_back(rebuilt(item));
  for (const auto& [key, member] : value.members()) parent[key.text()] = rebuilt(member);
  return parent;
}

TEST(JsonDocument, AgreesWithTheLibraryOnWholeAndDamagedText) {
  Dice dice(2);
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = random_json(dice, 4).dump(trial % 3 - 1, ' ', trial % 2 == 0);
    if (trial % 4 == 0) text.replace(dice.below(text.size()), dice.below(3), dice.text());
    const TextFile file("a.json", text);
    if (Json::accept(file.text())) {
      EXPECT_TRUE(rebuilt(JsonDocument(file).root()) == Json::parse(file.text())) << text;
    } else {
      EXPECT_EQ(json_fault(text).code, Code::FileMalformed) << text;
    }
  }
}

constexpr std::array<std::string_view, 2> kColumns = {"path", "class_name"};

Table rows_in(std::string_view text) {
  const TextFile file("a.csv", text);
  CsvReader reader(file, kColumns);
  Table table;
  while (const auto row = reader.next()) {
    table.emplace_back();
    for (const auto& cell : *row) table.back().push_back(cell.value);
  }
  return table;
}

TEST(Csv, SpreadsheetsHabitsChangeNothing) {
  for (const char* text :
       {"path,class_name\n\"a,1\",x\nb,y", "Path; Class Name\r\n a,1 ; x \r\n;\r\n\r\nb;\"y\" \r\n", "a,1\tx\nb\ty\n",
        "My clips, 2020;\n\npath;class_name\na,1;x\nb;y\n", "sep=|\na,1|x\nb|y\n", "\ufeff\"sep=;\"\na,1;x\nb;y\n"}) {
    EXPECT_EQ(rows_in(text), (Table{{"a,1", "x"}, {"b", "y"}})) << text;
  }
}

TEST(Csv, CellsKnowTheirPlace) {
  const TextFile file("a.csv", "class_name,path\n\"é\n\"\"x\",  b \n");
  CsvReader reader(file, kColumns);
  EXPECT_EQ(reader.column(kColumns), 1);
  const CsvRow row = *reader.next();
  EXPECT_EQ(row.at(0).value, "é\n\"x");
  EXPECT_EQ(place(row.at(0).origin), (Place{2, 1, 2}));
  EXPECT_EQ(place(row.at(1).origin), (Place{3, 8, 1}));
}

TEST(Csv, AQuoteOutOfPlaceIsAFault) {
  EXPECT_EQ(place(fault_of([] { rows_in("a,b\nc,\"d\ne,f\n"); }).where), (Place{2, 3, 1}));
  EXPECT_EQ(fault_of([] { rows_in("a,b\nc,\"d\"e\n"); }).where.line, 2);
  EXPECT_EQ(rows_in("a,5\" nail\n"), (Table{{"a", "5\" nail"}}));
}

TEST(Csv, ARepeatedColumnIsAFault) {
  const TextFile file("a.csv", "path,class_name,Path\n");
  EXPECT_EQ(fault_of([&] { return CsvReader(file, kColumns).column(kColumns); }).where.column, 17);
}

TEST(Csv, QuotedCellsComeBackAsWritten) {
  Dice dice(3);
  for (int trial = 0; trial < 300; ++trial) {
    const char separator = ",;\t"[trial % 3];
    std::string text = std::string("path") + separator + "class_name\n";
    Table table(1 + dice.below(4));
    for (auto& row : table) {
      row = {"a" + dice.text(), dice.text()};
      for (const std::string& cell : row) {
        text += '"';
        for (const char c : cell) text.append(c == '"' ? 2 : 1, c);
        text += {'"', &cell == &row.back() ? '\n' : separator};
      }
    }
    EXPECT_EQ(rows_in(text), table) << text;
  }
}

}  // namespace
}  // namespace candor
