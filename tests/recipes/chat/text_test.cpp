#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "formats/unicode.h"
#include "recipes/chat/corpus.h"
#include "recipes/chat/probes.h"
#include "recipes/chat/search.h"
#include "support/findings.h"

namespace candor::chat {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Words, AreWholeInAnyScript) {
  EXPECT_THAT(split_words("Mr. O’Neil -- <u>DON'T</u>… go!"),
              ElementsAre("mr", ".", "o", "'", "neil", "don", "'", "t", "...", "go", "!"));
  EXPECT_THAT(split_words("De\u0301jà cui\u00adsine, Straße ПРИВЕТ नमस्ते"),
              ElementsAre("déjà", "cuisine", ",", "straße", "привет", "नमस्ते"));
  EXPECT_THAT(split_words("我有iPhone。น้ำดี 👍🏽"), ElementsAre("我", "有", "iphone", "。", "น้ำ", "ดี", "👍🏽"));
  EXPECT_THAT(split_words("1 < 2 > 0 <eos>"), ElementsAre("1", "<", "2", ">", "0"));
}

TEST(Words, OfNeuralconvoKnowOnlyAscii) {
  const Words words = split_words_as_neuralconvo("Café 1 < 2 > well-known... Yes");
  EXPECT_THAT(words, ElementsAre("caf", "é", "1", "well", "known", "...", "yes"));
  EXPECT_EQ(first_sentence_length(words), 6);
}

TEST(Words, JoinAsTheyWereWritten) {
  for (const char* text : {"I don't know, sir... why?", "Été (oui)!", "はい、元気です。"})
    EXPECT_EQ(join_words(split_words(text)), text);
}

TEST(Words, OfAnyBytesAreValidAndNeverMarkers) {
  const Words pieces = {"<", ">", "go", "/", " ", ".", "\xFF", "\xE3\x81", "語", "\u200d", "\u0301", "-", "\n", "É"};
  Rng rng(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (int64_t count = rng.below(9); count > 0; --count) text += pieces[rng.below(std::ssize(pieces))];
    for (const auto split : {split_words, split_words_as_neuralconvo}) {
      for (const std::string& word : split(text))
        EXPECT_TRUE(is_utf8(word) && !word.empty() && word != "<go>" && word.find(' ') == std::string::npos) << text;
    }
  }
}

// "prompt|reply" of each pair.
Words pairs_of(const Corpus& corpus) {
  Words found;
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

TEST(Search, DrawsInProportionAmongTheWordsThatAreLeft) {
  constexpr int64_t kRows = 4000;
  std::vector<float> rows;
  for (int64_t row = 0; row < kRows; ++row) {
    for (const float probability : {0.1F, 0.1F, 0.1F, 0.05F, 0.4F, 0.15F, 0.1F}) rows.push_back(std::log(probability));
  }
  const auto share_of_likeliest = [&](Search search) {
    search.most_tokens = 1;
    const auto replies = draw_replies([&](const auto&, const auto&) { return std::span(rows); }, kRows, search, Rng(2));
    return static_cast<double>(std::ranges::count(replies, Tokens{4}, &Reply::tokens)) / kRows;
  };
  EXPECT_EQ(share_of_likeliest({}), 1);
  EXPECT_NEAR(share_of_likeliest({.temperature = 1}), 0.4 / 0.7, 0.025);
  EXPECT_NEAR(share_of_likeliest({.temperature = 0.5}), 0.16 / 0.195, 0.025);
  EXPECT_NEAR(share_of_likeliest({.temperature = 1, .top_k = 2}), 0.4 / 0.55, 0.025);
  EXPECT_NEAR(share_of_likeliest({.temperature = 1, .top_p = 0.7}), 0.4 / 0.55, 0.025);
}

TEST(Probes, BlameTheModelOnlyForWhatTheCorpusDoesNotDo) {
  const Vocabulary vocabulary;
  Examples varied;
  std::vector<Tokens> stutters;
  for (size_t i = 1; i <= 8; ++i) {
    varied.push_back({.reply = Tokens(i % 3 + 1, kUnknown)});
    stutters.emplace_back(i + 3, kUnknown);
  }
  const std::vector<Tokens> same(8, {kUnknown});
  EXPECT_EQ(judge_replies(varied, same, vocabulary).value().code, Code::SameReply);
  EXPECT_EQ(judge_replies(varied, stutters, vocabulary).value().code, Code::ReplyRepeats);
  EXPECT_FALSE(judge_replies(Examples(8, {.reply = {kUnknown}}), same, vocabulary));
  EXPECT_FALSE(judge_replies(Examples(8, {.reply = Tokens(5, kUnknown)}), stutters, vocabulary));
  EXPECT_THAT(choose_probes({}), IsEmpty());
}

}  // namespace
}  // namespace candor::chat
