#include "data/dialogues/conversations.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>

#include "data/dialogues/options.h"
#include "data/dialogues/suspect_text.h"
#include "diag/phrases.h"
#include "diag/progress.h"
#include "formats/digest.h"
#include "formats/unicode.h"
#include "ranks/stop_signal.h"

namespace candor::generate {
namespace {

using text::Role;

constexpr size_t kMostAuditedAtOnce = 1024;
constexpr int64_t kMostBytesAuditedAtOnce = 16'000'000;

uint64_t digest_of(const text::Messages& messages, bool folds) {
  Digest digest;
  for (const auto& [role, content, is_trained] : messages)
    digest.add(fmt::format("\n{} {} ", text::name_of(role), folds || is_trained))
        .add(folds ? folded(content) : content);
  return std::stoull(digest.hex().substr(0, 16), nullptr, 16);
}

// Cuts a conversation to `max_length`, and then after its last trained token.
text::EncodedChat shortened(text::EncodedChat chat, int64_t max_length) {
  std::erase_if(chat.replies, [&](const auto& reply) { return reply.begin >= max_length; });
  if (!chat.replies.empty()) chat.replies.back().end = std::min(chat.replies.back().end, max_length);
  chat.ids.resize(chat.replies.empty() ? 0 : chat.replies.back().end);
  return chat;
}

// The check of one conversation.
class Audit {
 public:
  Audit(const Conversations& corpus, const ChatSource& source, const ChatPlace& place)
      : conversation{&source, place}, corpus_(&corpus) {
    conversation.split = source.split;
  }

  void run(bool skip_bad) {
    try {
      const text::Messages messages = conversation.source->read(conversation.place);
      if (!has_all_text(messages) || !is_free_of_special_tokens(messages)) return;
      const text::EncodedChat whole = corpus_->format->encode(messages, corpus_->max_length);
      check_order(messages);
      check_text(messages);
      measure(messages, whole);
    } catch (const Fault& fault) {
      const Finding& finding = fault.finding();
      if (finding.code == Code::ModelUnsupported || finding.code == Code::FileUnreadable) throw;
      report(finding.fix, skippable(finding, skip_bad));
    }
  }

  Conversation conversation;
  std::vector<std::pair<std::string, Finding>> findings;  // each with the key that groups it
  std::string system;
  std::string placeholder;  // a reply, if it is one
  bool is_cut = false;

 private:
  void report(std::string cause, Finding finding) {
    const int line = finding.where.line;
    finding.where = conversation.origin();
    if (line > 0) finding.where.line = line;
    findings.emplace_back(std::move(cause), std::move(finding));
  }

  void leave_out_empty(const std::string& what, std::string cause) {
    report(what, {.code = Code::UtteranceEmpty,
                  .message = what + ", so the conversation is left out",
                  .cause = std::move(cause),
                  .fix = "write it, or remove the conversation",
                  .severity = conversation.source->holds_pairs ? Severity::Note : Severity::Warning});
  }

  bool has_all_text(const text::Messages& messages) {
    const auto is_empty = [](const text::Message& message) {
      return message.role != Role::System && trimmed(message.content).empty();
    };
    const auto empty = std::ranges::find_if(messages, is_empty);
    if (empty == messages.end() && !messages.empty()) return true;
    if (empty == messages.end())
      leave_out_empty("there is no message", "");
    else if (empty->role == Role::User)
      leave_out_empty("a prompt is empty", "");
    else
      leave_out_empty("a reply is empty", "it would teach the model to answer with nothing");
    return false;
  }

  bool is_free_of_special_tokens(const text::Messages& messages) {
    for (size_t number = 1; const text::Message& message : messages) {
      if (const text::AddedToken* token = corpus_->format->tokenizer().special_token_in(message.content)) {
        report(token->content,
               {.code = Code::SpecialToken,
                .message = fmt::format("message {} holds the special token '{}', so the conversation is left out",
                                       number, token->content),
                .cause = "the model would read it as a mark of its chat template, and not as text",
                .fix = "remove it: candor applies the template itself"});
        return false;
      }
      ++number;
    }
    return true;
  }

  void check_text(const text::Messages& messages) {
    std::optional<Finding> garbled;
    for (const text::Message& message : messages) {
      if (!garbled) garbled = double_encoding_in(message.content);
      if (message.role == Role::Assistant && is_placeholder(message.content)) placeholder = message.content;
    }
    if (garbled) report("", std::move(*garbled));
  }

  void check_order(const text::Messages& messages) {
    const auto warn = [&](std::string_view kind, std::string message, std::string fix) {
      report(std::string(kind), {.code = Code::RoleOrder, .message = std::move(message), .fix = std::move(fix)});
    };
    for (size_t i = 0; i < messages.size(); ++i) {
      const Role role = messages[i].role;
      const Role before = i == 0 ? Role::System : messages[i - 1].role;
      if (role == Role::System && i > 0)
        return warn("late", fmt::format("message {} is a system prompt, but not the first", i + 1),
                    "move it to the start");
      if (role == before && i > 0)
        return warn("twice", fmt::format("messages {} and {} are both from the {}", i, i + 1, text::name_of(role)),
                    "join them, or add the turn between them");
      if (role == Role::Assistant && before != Role::User)
        return warn("early", fmt::format("message {} is a reply, but no user has spoken", i + 1),
                    "add the prompt before it, or see if the roles are swapped");
    }
    if (messages.back().role != Role::Assistant)
      warn("last", "the last message has no reply, so nothing is learnt from it",
           "add the reply, or remove the message");
  }

  void measure(const text::Messages& messages, const text::EncodedChat& whole) {
    if (whole.replies.empty()) {
      if (findings.empty()) leave_out_empty("no reply is to be trained", "each has the weight 0");
      return;
    }
    const text::EncodedChat kept = shortened(whole, corpus_->max_length);
    conversation.digest = digest_of(messages, false);
    conversation.folded_digest = digest_of(messages, true);
    conversation.bands = reply_bands(messages);
    conversation.tokens = static_cast<int32_t>(kept.ids.size());
    for (const auto& reply : kept.replies) conversation.trained_tokens += static_cast<int32_t>(reply.end - reply.begin);
    for (const text::Message& message : messages)
      conversation.text_bytes += static_cast<int32_t>(message.content.size());
    if (messages.front().role == Role::System) system = messages.front().content;
    is_cut = whole.replies.back().end > corpus_->max_length;
    if (is_cut) report_cut(whole, kept.replies.empty());
    if (whole.lost.empty()) return;
    report("", {.code = Code::WordsUnknown,
                .message = fmt::format("the model's tokenizer has no token for '{}', so the model does not see it",
                                       with_bytes_escaped(whole.lost.substr(0, 12))),
                .fix = "remove it from the text, or take a model that knows this script",
                .severity = Severity::Warning});
  }

  void report_cut(const text::EncodedChat& whole, bool is_left_out) {
    const text::EncodedChat::Reply& reply = whole.replies.back();
    report(is_left_out ? "all" : "some",
           {.code = Code::TextCut,
            .message =
                is_left_out
                    ? fmt::format(
                          "the first reply starts at token {}, beyond --max-length {}, so the conversation is left out",
                          reply.begin + 1, corpus_->max_length)
                    : fmt::format("message {} ends at token {}, so --max-length {} cuts it off", reply.message + 1,
                                  reply.end, corpus_->max_length),
            .cause = is_left_out
                         ? ""
                         : "the model is trained on what comes before the cut, and does not learn to end this reply",
            .fix = fmt::format("shorten it, or pass --max-length {} if the model's context allows", whole.ids.size()),
            .severity = Severity::Warning});
  }

  const Conversations* corpus_;
};

void run_audits(std::vector<Audit> audits, Conversations& conversations, PlaceholderCount& placeholders,
                const DataRequest& request) {
  throw_if_stopped();
  const bool skip_bad = request.config.is_on(opt::kSkipBad);
  at::parallel_for(0, std::ssize(audits), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) audits[i].run(skip_bad);
  });
  for (Audit& audit : audits) {
    for (auto& [cause, finding] : audit.findings) request.findings.add_grouped(cause, std::move(finding));
    conversations.cut += audit.is_cut ? 1 : 0;
    if (audit.conversation.tokens == 0) continue;
    if (!audit.placeholder.empty()) placeholders.add(audit.placeholder, audit.conversation.origin());
    if (conversations.all.empty()) conversations.system = audit.system;
    if (audit.system != conversations.system) conversations.system.clear();
    conversations.all.push_back(audit.conversation);
  }
}

}  // namespace

std::string Conversation::content() const { return fmt::format("{:015x}", folded_digest >> 4U); }

text::Messages Conversations::messages(const Conversation& conversation) const {
  try {
    text::Messages read = conversation.source->read(conversation.place);
    if (digest_of(read, false) == conversation.digest) return read;
  } catch (const Fault& fault) {
    if (fault.finding().code == Code::FileUnreadable) throw;
  }
  throw Fault({.code = Code::SampleChanged,
               .where = conversation.origin(),
               .message = "this conversation is no longer what the check read",
               .cause = "the file has changed during the run",
               .fix = "put the file back as it was, and pass --resume"});
}

text::EncodedChat Conversations::encoded(const Conversation& conversation) const {
  return shortened(format->encode(messages(conversation), max_length), max_length);
}

std::string Conversations::digest() const {
  Digest digest;
  for (const Conversation& each : all)
    digest.add(fmt::format("{} {} {};", each.digest, each.tokens, static_cast<int>(each.split)));
  return digest.hex();
}

void audit_conversations(Conversations& conversations, const DataRequest& request) {
  constexpr int64_t kMegabyte = 1'000'000;
  const int64_t most = request.config.value(opt::kDataset);
  PlaceholderCount placeholders;
  for (const auto& source : conversations.sources) {
    ProgressBar bar("checking (MB)", 1 + (source->bytes / kMegabyte));
    std::vector<Audit> audits;
    source->for_each([&](const ChatPlace& place) {
      if (most > 0 && place.conversation > most) return false;
      audits.emplace_back(conversations, *source, place);
      if (audits.size() == kMostAuditedAtOnce ||
          place.offset - audits.front().conversation.place.offset > kMostBytesAuditedAtOnce) {
        run_audits(std::exchange(audits, {}), conversations, placeholders, request);
        if (!source->holds_pairs) bar.show(place.offset / kMegabyte);
      }
      return true;
    });
    run_audits(std::move(audits), conversations, placeholders, request);
  }
  placeholders.report(std::ssize(conversations.all), request.findings);
}

}  // namespace candor::generate
