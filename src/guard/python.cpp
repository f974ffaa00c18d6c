#include "guard/python.h"

#include <pthread.h>

#include <chrono>
#include <stdexcept>
#include <thread>

namespace candor::guard {
namespace {

PyObject* host = nullptr;
std::thread::id holder;  // of the outermost Gil

}  // namespace

// Python may hand the GIL to another thread in the midst of the guard's work. That one waits here, but not for ever:
// the holder may have asked the program's data set for a sample, which may need this very thread.
Gil::Gil() : state_(PyGILState_Ensure()), is_outermost_(holder != std::this_thread::get_id()) {
  constexpr int kMostMilliseconds = 20'000;
  if (!is_outermost_) return;
  for (int waited = 0; holder != std::thread::id() && waited < kMostMilliseconds; ++waited) {
    void* thread = PyEval_SaveThread();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    PyEval_RestoreThread(thread);
  }
  holder = std::this_thread::get_id();
}

Gil::~Gil() {
  if (is_outermost_) holder = {};
  PyGILState_Release(state_);
}

void set_host(PyObject* answer) {
  Py_IncRef(answer);
  host = answer;
  pthread_atfork(nullptr, nullptr, [] { holder = {}; });
}

Words ask(const std::string& question, const Words& arguments) {
  Words words = {question};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Owned answer(PyObject_CallFunctionObjArgs(host, Owned(list_of(words)).get(), nullptr));
  if (!answer) {
    PyErr_Clear();
    throw std::runtime_error("Python gave no answer to '" + question + "'");
  }
  return words_of(answer.get());
}

Words words_of(PyObject* list_of_bytes) {
  Words words(PyList_Size(list_of_bytes));
  for (size_t i = 0; i < words.size(); ++i) words[i] = PyBytes_AsString(PyList_GetItem(list_of_bytes, i));
  return words;
}

PyObject* list_of(const Words& words) {
  PyObject* list = PyList_New(0);
  for (const std::string& word : words) {
    PyList_Append(list, Owned(PyBytes_FromStringAndSize(word.data(), word.size())).get());
  }
  return list;
}

std::vector<at::Tensor> tensors_of(PyObject* list) {
  static PyObject* const address_name = PyUnicode_InternFromString("_cdata");
  std::vector<at::Tensor> tensors(PyList_Size(list));
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Owned address(PyObject_GetAttr(PyList_GetItem(list, i), address_name));
    if (!address) {
      PyErr_Clear();  // no tensor, such as a GradientEdge: it stays undefined
      continue;
    }
    auto* tensor = static_cast<c10::TensorImpl*>(PyLong_AsVoidPtr(address.get()));
    tensors[i] = at::Tensor(c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(tensor));
  }
  return tensors;
}

}  // namespace candor::guard
