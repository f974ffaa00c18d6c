#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "data/dialogues/words.h"
#include "formats/unicode.h"
#include "ops/rng.h"

namespace candor::generate {
namespace {

using testing::ElementsAre;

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

}  // namespace
}  // namespace candor::generate
