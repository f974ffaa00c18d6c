#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "data/readers/dialogues/corpus.h"
#include "support/findings.h"

namespace candor::generate {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Returns "prompt|reply" for each pair.
std::vector<std::string> pairs_of(const Corpus& corpus) {
  std::vector<std::string> found;
  found.reserve(corpus.pairs.size());
  for (const auto& pair : corpus.pairs)
    found.push_back(corpus.utterances[pair.prompt].text + "|" + corpus.utterances[pair.reply].text);
  return found;
}

TEST(PairTable, EveryLayoutGivesTheSamePairs) {
  for (const auto& [name, text] : std::initializer_list<std::pair<const char*, const char*>>{
           {"a.tsv", "Hi, you\t\"Go\nOk\tBye\n"},
           {"a.txt", "\ufeffQuestion\tAnswer\r\n\r\nHi, you\t\"Go\t\r\nQuestion\tAnswer\r\nOk\tBye"},
           {"a.tsv", "Bot message\tuser_input\n\"Go\tHi, you\nBye\tOk"},
           {"a.tsv", "\"Hi, you\"\t\"\"\"Go\"\r\nOk\tBye\r\n"},
           {"a.tsv", "\"\"\t\"prompt\"\t\"reply\"\n0\t\"Hi, you\"\t\"\"\"Go\"\n1\t\"Ok\"\t\"Bye\"\n"},
           {"a.CSV", "\"Hi, you\",\"\"\"Go\"\nOk,Bye\n"},
           {"a.csv", "My pairs\n\nid;reply;prompt\n1;\"\"\"Go\";Hi, you\n2;Bye;Ok\n"},
           {"a.csv", "Hi, you;\"\"\"Go\";\nOk;Bye;\n"}}) {
    Findings findings;
    EXPECT_THAT(pairs_of(read_pair_table(TextFile(name, text), {}, findings)), ElementsAre("Hi, you|\"Go", "Ok|Bye"));
    for (const Finding& finding : findings.all()) EXPECT_EQ(severity_of(finding), Severity::Note) << text;
  }
}

TEST(PairTable, QuotesThatAPersonTypedInATsvAreText) {
  for (const auto& [text, pair] : std::initializer_list<std::pair<const char*, const char*>>{
           {"Say it\t\"Go\"\nOk\tBye\n", "Say it|\"Go\""},
           {"Say it\t\"Go, now\"\nOk\tI said \"bye\"\n", "Say it|\"Go, now\""},
           {"Say it\t\"Go\" she said\n", "Say it|\"Go\" she said"},
           {"Say it\t\"Go\nOk\tBye\"\n", "Say it|\"Go"}}) {
    Findings findings;
    EXPECT_EQ(pairs_of(read_pair_table(TextFile("a.tsv", text), {}, findings)).at(0), pair);
    EXPECT_THAT(findings.all(), IsEmpty());
  }
}

TEST(PairTable, ShortRowsAreOneErrorAndLongRowsAnother) {
  Findings findings;
  const Corpus corpus = read_pair_table(TextFile("a.csv", "a,b\nc\nd,e\nf,g,h\ni\nj,k\n"), {}, findings);
  ASSERT_THAT(codes(findings), ElementsAre(Code::FileMalformed, Code::FileMalformed));
  EXPECT_EQ(findings.all()[0].where.line, 2);
  EXPECT_EQ(findings.all()[0].count, 2);
  EXPECT_EQ(findings.all()[1].where.line, 4);
  EXPECT_EQ(findings.error_count(), 2);
  EXPECT_EQ(corpus.pairs.size(), 3);
}

TEST(Cornell, TheTwoSidesOfAFaultAreNoPair) {
  std::string lines = "L6 +++$+++ u +++$+++ broken\nL8 +++$+++ u +++$+++ m +++$+++ A +++$+++ other\n";
  for (const char id : std::string("1245789"))
    lines += std::string("L") + id + " +++$+++ u +++$+++ m +++$+++ A +++$+++ " + id + "\n";
  const TextFile list("c", "u +++$+++ v +++$+++ m +++$+++ ['L1', 'L2', 'L3', 'L4', 'L5', 'L6', 'L7', 'L8', 'L9']\nu");
  Findings findings;
  EXPECT_THAT(pairs_of(read_cornell(TextFile("l", lines), list, {.skip_bad = true}, findings)),
              ElementsAre("1|2", "4|5"));
  EXPECT_THAT(codes(findings),
              ElementsAre(Code::FileMalformed, Code::SampleAmbiguous, Code::SampleMissing, Code::FileMalformed));
  EXPECT_FALSE(findings.has_errors());
}

}  // namespace
}  // namespace candor::generate
