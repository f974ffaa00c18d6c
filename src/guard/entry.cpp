// The functions that python/candor/native.py describes. Each is called with the GIL held.
#include <array>

#include "guard/deferred.h"
#include "guard/failure.h"
#include "guard/hook.h"
#include "guard/outside.h"
#include "guard/settings.h"
#include "guard/training.h"

namespace candor::guard {
namespace {

using Arguments = PyObject* const*;

bool is_true(PyObject* flag) { return PyLong_AsLong(flag) != 0; }

// Runs a check, unless the guard is off, or the program was called by the guard itself.
template <class Work>
void on_event(const Work& work) {
  if (!settings.is_active || this_thread.depth > 0) return;
  const Unwatched unwatched;
  const Gil gil;
  shielded(work);
}

void enter_start(Arguments arguments) {
  const Words folders = words_of(arguments[1]);
  set_host(arguments[0]);
  set_folders(folders.at(0), {folders.begin() + 1, folders.end()});
  install_hook();
}

void enter_configure(Arguments arguments) {
  settings.is_strict = is_true(arguments[0]);
  settings.verifies = is_true(arguments[1]);
}

void enter_set_active(Arguments arguments) { settings.is_active = is_true(arguments[0]); }

void enter_set_quiet(Arguments arguments) { this_thread.is_quiet = is_true(arguments[0]); }

void enter_batch(Arguments arguments) {
  on_event([&] { on_batch(PyLong_AsLong(arguments[0]), tensors_of(arguments[1])); });
}

void enter_backward(Arguments arguments) {
  this_thread.is_quiet = false;
  on_event([&] { on_backward(tensors_of(arguments[0]), is_true(arguments[1])); });
}

void enter_step(Arguments arguments) {
  on_event([&] { on_step(reinterpret_cast<intptr_t>(arguments[0]), tensors_of(arguments[1]), is_true(arguments[2])); });
  this_thread.is_quiet = true;
}

void enter_checkpoint(Arguments arguments) {
  on_event([&] {
    const Checkpoint checkpoint{words_of(arguments[0]), words_of(arguments[1]), PyLong_AsLong(arguments[2]),
                                tensors_of(arguments[3])};
    const Words refusal = words_of(arguments[4]);
    const Site site = current_site();
    const auto found = check_checkpoint(checkpoint, site);
    if (!refusal.empty()) {
      remember_failure(refusal.at(0), found.value_or(refused_checkpoint(refusal.at(1), site)));
    } else if (found) {
      warn(*found);
    }
  });
}

void enter_limit(Arguments arguments) {
  on_event([&] { note_limit(words_of(arguments[0]).at(0), words_of(arguments[0]).at(1)); });
}

void enter_settle(Arguments /*none*/) {
  on_event([] { settle_deferred(); });
}

void enter_exit(Arguments arguments) {
  on_event([&] { on_exit(is_true(arguments[0])); });
}

void enter_diagnose(Arguments arguments) {
  on_event([&] {
    const Words said = words_of(arguments[0]);
    const Uncaught exception{said.at(0), said.at(1), site_of(arguments[1], arguments[2]), tensors_of(arguments[3])};
    const int64_t batch = PyLong_AsLong(arguments[4]);
    const Words forms(said.begin() + 2, said.end());
    const auto mismatch = check_samples(forms, batch, exception.site);
    Diagnosis diagnosis = mismatch ? *mismatch : diagnose(exception);
    if (batch != 0 && forms.empty()) diagnosis.blame = blame_samples(batch, std::array<int64_t, 1>{0});
    PyList_Append(arguments[5], Owned(list_of(fields_of(diagnosis, Severity::Error))).get());
  });
}

template <void (*kEnter)(Arguments)>
PyObject* from_python(PyObject* /*self*/, Arguments arguments, ssize_t /*count*/) {
  try {
    kEnter(arguments);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    return nullptr;
  }
  return Py_BuildValue("");
}

}  // namespace

extern "C" __attribute__((visibility("default"))) PyObject* candor_functions() {
  static auto definitions = std::to_array<FastFunction>({
      {"start", from_python<enter_start>},
      {"configure", from_python<enter_configure>},
      {"set_active", from_python<enter_set_active>},
      {"set_quiet", from_python<enter_set_quiet>},
      {"batch", from_python<enter_batch>},
      {"backward", from_python<enter_backward>},
      {"step", from_python<enter_step>},
      {"checkpoint", from_python<enter_checkpoint>},
      {"limit", from_python<enter_limit>},
      {"settle", from_python<enter_settle>},
      {"exit", from_python<enter_exit>},
      {"diagnose", from_python<enter_diagnose>},
  });
  PyObject* functions = PyList_New(0);
  for (FastFunction& definition : definitions) {
    PyList_Append(functions, Owned(PyCFunction_NewEx(&definition, nullptr, nullptr)).get());
  }
  return functions;
}

}  // namespace candor::guard
