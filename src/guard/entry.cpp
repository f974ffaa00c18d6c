// What python/candor/native.py calls, through ctypes and with the GIL held.
#include "guard/deferred.h"
#include "guard/failure.h"
#include "guard/hook.h"
#include "guard/outside.h"
#include "guard/settings.h"
#include "guard/training.h"

namespace candor::guard {
namespace {

template <class Work>
void on_event(const Work& work) {
  if (!settings.is_active || this_thread.depth > 0) return;
  const Unwatched unwatched;
  try {
    shielded(work);
  } catch (const Stop& stop) {
    PyErr_SetString(PyExc_RuntimeError, stop.what());
  }
}

Checkpoint checkpoint_of(PyObject* missing, PyObject* unexpected, int loaded) {
  return {words_of(missing), words_of(unexpected), loaded};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void candor_start(PyObject* answer, PyObject* folders, int defers_on_cpu) {
  const Words names = words_of(folders);
  set_host(answer);
  set_folders(names.at(0), {names.begin() + 1, names.end()});
  settings.defers_on_cpu = defers_on_cpu != 0;
  install_hook();
}

void candor_configure(int is_strict, int verifies) {
  settings.is_strict = is_strict != 0;
  settings.verifies = verifies != 0;
}

void candor_set_active(int is_active) { settings.is_active = is_active != 0; }

int candor_set_quiet(int is_quiet) { return static_cast<int>(std::exchange(this_thread.is_quiet, is_quiet != 0)); }

void candor_batch(int batch, PyObject* tensors) {
  on_event([&] { on_batch(batch, tensors_of(tensors)); });
}

void candor_backward(PyObject* roots, int fills_gradients) {
  this_thread.is_quiet = false;
  on_event([&] { on_backward(tensors_of(roots), fills_gradients != 0); });
}

void candor_step(PyObject* optimizer, PyObject* parameters, int may_skip) {
  on_event([&] { on_step(reinterpret_cast<intptr_t>(optimizer), tensors_of(parameters), may_skip != 0); });
  this_thread.is_quiet = true;
}

void candor_checkpoint(PyObject* missing, PyObject* unexpected, int loaded) {
  on_event([&] {
    if (const auto found = check_checkpoint(checkpoint_of(missing, unexpected, loaded), current_site())) warn(*found);
  });
}

// `words` are the exception's message, and then its gist on one line.
void candor_checkpoint_refused(PyObject* missing, PyObject* unexpected, int loaded, PyObject* words) {
  on_event([&] {
    const Words said = words_of(words);
    const Diagnosis plain{.finding = {.code = Code::WeightsMismatch, .message = said.at(1), .fix = "build the model as it was when saved, or leave those keys out and pass strict=False"},
                          .site = current_site()};
    remember_failure(said[0], check_checkpoint(checkpoint_of(missing, unexpected, loaded), plain.site).value_or(plain));
  });
}

void candor_limit(PyObject* message_and_fix) {
  on_event([&] { note_limit(words_of(message_and_fix).at(0), words_of(message_and_fix).at(1)); });
}

void candor_settle() { on_event(settle_deferred); }

void candor_exit(int has_failed) {
  on_event([&] { on_exit(has_failed != 0); });
}

// `words` are the summary and the text, and then the forms of the samples if collation failed.
// If the data set failed to give a sample, that is the only one in `batch`. Gives the finding's fields.
PyObject* candor_diagnose(PyObject* words, PyObject* frames, PyObject* lines, PyObject* tensors, int batch) {
  Words fields;
  on_event([&] {
    const Words said = words_of(words);
    const Uncaught exception{said.at(0), said.at(1), site_of(frames, lines), tensors_of(tensors)};
    const Words forms(said.begin() + 2, said.end());
    const auto mismatch = check_samples(forms, batch, exception.site);
    Diagnosis diagnosis = mismatch ? *mismatch : diagnose(exception);
    if (batch != 0 && forms.empty()) diagnosis.blame = blame_samples(batch, std::array<int64_t, 1>{0});
    fields = fields_of(diagnosis, Severity::Error);
  });
  return list_of(fields);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace candor::guard
