#include <fmt/format.h>

#include <unordered_map>

#include "data/dialogues/conversations.h"
#include "data/dialogues/options.h"
#include "data/options.h"
#include "data/split.h"

namespace candor::generate {
namespace {

// Any large corpus of dialogue has "What?" and "Nothing." more than once.
constexpr int32_t kMostBytesOfChanceCopy = 80;

bool may_train_on(const Conversation& conversation) {
  return conversation.split == Split::Train || conversation.split == Split::Unassigned;
}

void report_copy(const Conversation& copy, const Conversation& first, Findings& findings) {
  if (copy.source->holds_pairs && copy.text_bytes <= kMostBytesOfChanceCopy) return;
  const bool leaks = may_train_on(first) && !may_train_on(copy);
  const Origin other = first.origin();
  findings.add_grouped("", {.code = leaks ? Code::SplitLeak : Code::SampleDuplicate,
                            .where = copy.origin(),
                            .message = leaks ? "this conversation is scored, but a copy of it is trained on"
                                             : fmt::format("this conversation is a copy of {}", other.sample),
                            .fix = leaks ? "keep it in one split, or the score will flatter the model"
                                         : "remove it, unless it is meant to weigh more",
                            .related = {{other, "is the same conversation"}}});
}

// Returns the first copy of each conversation that may be trained on. Training files come first, so that a leak is
// reported at the conversation that is scored.
std::unordered_map<uint64_t, const Conversation*> find_copies(const std::vector<Conversation>& all,
                                                              Findings& findings) {
  std::unordered_map<uint64_t, const Conversation*> firsts;
  for (const bool in_training : {true, false}) {
    for (const Conversation& conversation : all) {
      if (may_train_on(conversation) != in_training) continue;
      const auto [first, is_new] = firsts.try_emplace(conversation.folded_digest, &conversation);
      if (!is_new) report_copy(conversation, *first->second, findings);
    }
  }
  return firsts;
}

// Reports near copies, and gives each group one first conversation in `firsts`, as exact copies have.
void join_near_conversations(const Conversations& conversations, bool holds_out,
                             std::unordered_map<uint64_t, const Conversation*>& firsts, const DataRequest& request) {
  const std::vector<Conversation>& all = conversations.all;
  std::vector<ReplyBands> bands;
  bands.reserve(all.size());
  for (const Conversation& each : all)
    bands.push_back(firsts.at(each.folded_digest) == &each ? each.bands : ReplyBands());
  const bool joins = holds_out && request.config.get(opt::kGroupNearCopies).value_or(true);
  for (const auto& group : near_text_groups(bands, [&](size_t i) { return conversations.messages(all[i]); })) {
    const auto trained = std::ranges::find_if(group, [&](size_t i) { return may_train_on(all[i]); });
    const Conversation& first = all[trained == group.end() ? group.front() : *trained];
    for (const size_t index : group) {
      const Conversation& copy = all[index];
      const bool leaks = !request.fold && may_train_on(first) && !may_train_on(copy);
      if (joins) firsts[copy.folded_digest] = &first;
      if (&copy == &first || !(leaks || joins)) continue;
      request.findings.add_grouped(
          "near copies", {.code = leaks ? Code::SplitLeak : Code::DefaultsChosen,
                          .where = copy.origin(),
                          .message = leaks ? "this conversation is scored, but a near copy of it is trained on"
                                           : "this conversation has a near copy, so they stay on one side of the split",
                          .fix = leaks ? "keep them in one split, or the score will flatter the model"
                                       : "none needed; --group-near-copies=false splits them like any others",
                          .related = {{first.origin(), "differs in a few words"}}});
    }
  }
}

}  // namespace

void split_conversations(Conversations& conversations, double fraction, const DataRequest& request) {
  auto firsts = find_copies(conversations.all, request.findings);
  if (std::ranges::count(conversations.all, Split::Validation, &Conversation::split) > 0) fraction = 0;
  join_near_conversations(conversations, fraction > 0 || request.fold, firsts, request);
  const auto describe = [&](const Conversation& conversation) {
    const Conversation& first = *firsts.at(conversation.folded_digest);
    return HoldoutSample{conversation.content(),
                         first.source->holds_pairs ? std::to_string(first.place.conversation) : first.content()};
  };
  if (request.fold) return assign_fold(conversations.all, *request.fold, describe, request.config);
  std::vector<Conversation*> open;
  std::vector<HoldoutSample> samples;
  for (Conversation& conversation : conversations.all) {
    if (!may_train_on(conversation)) continue;
    open.push_back(&conversation);
    if (fraction > 0) samples.push_back(describe(conversation));
  }
  const std::vector<bool> held =
      hold_out(samples, fraction, Rng(request.config.value(opt::kSeed)).fork("holdout"), request.findings);
  for (size_t i = 0; i < open.size(); ++i) open[i]->split = fraction > 0 && held[i] ? Split::Validation : Split::Train;
}

}  // namespace candor::generate
