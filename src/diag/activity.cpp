#include "diag/activity.h"

#include <utility>

namespace candor {
namespace {

thread_local const char* innermost = nullptr;

}  // namespace

Activity::Activity(std::string text) : text_(std::move(text)), outer_(std::exchange(innermost, text_.c_str())) {}

Activity::~Activity() { innermost = outer_; }

const char* Activity::current() { return innermost; }

}  // namespace candor
