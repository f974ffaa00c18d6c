#include "guard/python.h"

#include <chrono>
#include <stdexcept>
#include <thread>

#include "guard/state.h"

namespace candor::guard {

// Python may switch threads in the middle of the guard's work, and the other thread then waits here. The wait has a
// limit, because the holder may be loading a sample from the program's dataset, which may need this thread.
Gil::Gil() : state_(PyGILState_Ensure()), is_outermost_(state.gil_holder != std::this_thread::get_id()) {
  constexpr int kMaxMilliseconds = 20'000;
  if (!is_outermost_) return;
  for (int waited = 0; state.gil_holder != std::thread::id() && waited < kMaxMilliseconds; ++waited) {
    void* thread = PyEval_SaveThread();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    PyEval_RestoreThread(thread);
  }
  state.gil_holder = std::this_thread::get_id();
}

Gil::~Gil() {
  if (is_outermost_) state.gil_holder = {};
  PyGILState_Release(state_);
}

PyRef checked(PyObject* result, const char* action) {
  if (result != nullptr) return PyRef(result);
  PyErr_Clear();
  throw std::runtime_error(std::string("Python gave no answer to '") + action + "'");
}

PyRef new_reference(PyObject* borrowed) {
  Py_IncRef(borrowed);
  return PyRef(borrowed);
}

PyRef dict_of(std::initializer_list<std::pair<const char*, PyRef>> fields) {
  PyRef dict = checked(PyDict_New(), "dict");
  for (const auto& [name, value] : fields) PyDict_SetItemString(dict.get(), name, value.get());
  return dict;
}

std::string string_of(PyObject* object) {
  const PyRef text = checked(PyObject_Str(object), "str");
  const PyRef bytes = checked(PyUnicode_AsEncodedString(text.get(), "utf-8", "backslashreplace"), "encode");
  std::string result(PyBytes_AsString(bytes.get()), PyBytes_Size(bytes.get()));
  for (size_t nul = 0; (nul = result.find('\0', nul)) != std::string::npos;) result.replace(nul, 1, "\\0");
  return result;
}

PyRef call_python_with(const char* name, const PyRef& arguments) {
  return checked(PyObject_CallFunctionObjArgs(state.callback.get(), to_python(name).get(), arguments.get(), nullptr),
                 name);
}

std::vector<at::Tensor> tensors_of(PyObject* list) {
  static PyObject* const address_name = PyUnicode_InternFromString("_cdata");
  std::vector<at::Tensor> tensors(PyList_Size(list));
  for (size_t i = 0; i < tensors.size(); ++i) {
    const PyRef address(PyObject_GetAttr(PyList_GetItem(list, i), address_name));
    if (!address) {
      PyErr_Clear();  // This is not a tensor, as with a GradientEdge, so the entry stays undefined.
      continue;
    }
    auto* tensor = static_cast<c10::TensorImpl*>(PyLong_AsVoidPtr(address.get()));
    tensors[i] = at::Tensor(c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(tensor));
  }
  return tensors;
}

}  // namespace candor::guard
