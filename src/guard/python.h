#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/python_stub.h>

#include <array>
#include <memory>
#include <ranges>
#include <string>
#include <vector>

// The part of CPython's API that the guard uses. Declaring it here needs no Python.h, and fits every version from 3.10.
extern "C" {
struct FastFunction {  // This has the layout of PyMethodDef.
  const char* name;
  PyObject* (*call)(PyObject* self, PyObject* const* values, ssize_t positional_count, PyObject* keywords);
  int flags = 0x82;  // METH_FASTCALL | METH_KEYWORDS
  const char* doc = nullptr;
};
PyObject* PyCFunction_NewEx(FastFunction*, PyObject*, PyObject*);
PyObject* Py_BuildValue(const char*, ...);
int PyGILState_Ensure();
void PyGILState_Release(int);
void* PyEval_SaveThread();
void PyEval_RestoreThread(void*);
void* PyGILState_GetThisThreadState();
void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
void PyErr_Clear();
void PyErr_SetString(PyObject*, const char*);
PyObject* PyEval_GetFrame();
PyObject* PyFrame_GetBack(PyObject*);
PyObject* PyFrame_GetCode(PyObject*);
int PyFrame_GetLineNumber(PyObject*);
__attribute__((weak)) int PyFrame_GetLasti(PyObject*);                 // from 3.11
__attribute__((weak)) PyObject* PyFrame_GetVar(PyObject*, PyObject*);  // from 3.12
PyObject* PyObject_GetAttr(PyObject*, PyObject*);
PyObject* PyObject_GetAttrString(PyObject*, const char*);
PyObject* PyObject_GetItem(PyObject*, PyObject*);
PyObject* PyObject_CallFunctionObjArgs(PyObject*, ...);
PyObject* PyUnicode_InternFromString(const char*);
PyObject* PyUnicode_EncodeFSDefault(PyObject*);
PyObject* PyUnicode_DecodeUTF8(const char*, ssize_t, const char*);
PyObject* PyUnicode_AsEncodedString(PyObject*, const char*, const char*);
int PyUnicode_CompareWithASCIIString(PyObject*, const char*);
PyObject* PyObject_Str(PyObject*);
PyObject* PyDict_New();
int PyDict_SetItemString(PyObject*, const char*, PyObject*);
ssize_t PyTuple_Size(PyObject*);
PyObject* PyTuple_GetItem(PyObject*, ssize_t);
ssize_t PyBytes_Size(PyObject*);
char* PyBytes_AsString(PyObject*);
PyObject* PyList_New(ssize_t);
int PyList_Append(PyObject*, PyObject*);
ssize_t PyList_Size(PyObject*);
PyObject* PyList_GetItem(PyObject*, ssize_t);
PyObject* PyLong_FromLong(long);
long PyLong_AsLong(PyObject*);
void* PyLong_AsVoidPtr(PyObject*);
extern PyObject *PyExc_RuntimeError, *PyExc_TypeError;
}

namespace candor::guard {

// Holds the GIL, which is also the lock on GuardState. A second lock would deadlock, because copying or freeing a
// tensor can take the GIL. Every function in this folder needs the GIL unless its comment says otherwise.
class Gil {
 public:
  Gil();
  ~Gil();
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;

 private:
  int state_;
  bool is_outermost_;
};

struct DecRef {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using PyRef = std::unique_ptr<PyObject, DecRef>;
using Strings = std::vector<std::string>;

// Takes ownership of a new reference. If it is null, this clears Python's error and throws one that names `action`.
PyRef checked(PyObject* result, const char* action);
PyRef new_reference(PyObject* borrowed);
inline PyRef attribute(const PyRef& of, const char* name) {
  return checked(PyObject_GetAttrString(of.get(), name), name);
}

// From Python to C++. Characters that UTF-8 cannot encode, and NUL, become backslash escapes.
inline bool is_true(PyObject* flag) { return PyLong_AsLong(flag) != 0; }
std::string string_of(PyObject* object);
std::vector<at::Tensor> tensors_of(PyObject* list);
template <class Item>
std::vector<Item> vector_of(PyObject* list, Item (*convert)(PyObject*)) {
  std::vector<Item> items(PyList_Size(list));
  for (size_t i = 0; i < items.size(); ++i) items[i] = convert(PyList_GetItem(list, i));
  return items;
}

// From C++ to Python.
PyRef dict_of(std::initializer_list<std::pair<const char*, PyRef>> fields);
PyRef list_of(const auto& items, const auto& convert) {
  PyRef list = checked(PyList_New(0), "list");
  for (const auto& item : items) PyList_Append(list.get(), convert(item).get());
  return list;
}
inline PyRef to_python(const PyRef& object) { return new_reference(object.get()); }
inline PyRef to_python(int64_t number) { return checked(PyLong_FromLong(number), "int"); }
inline PyRef to_python(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace"), "decode");
}
template <class Items>
  requires(!std::is_convertible_v<Items, std::string_view>) && std::ranges::range<Items>
PyRef to_python(const Items& items) {
  return list_of(items, [](const auto& item) { return to_python(item); });
}

// These call the function `name` of CALLBACKS in candor/callbacks.py. ask_python() is for those that return a string.
PyRef call_python_with(const char* name, const PyRef& arguments);
PyRef call_python(const char* name, const auto&... arguments) {
  return call_python_with(name, to_python(std::array<PyRef, sizeof...(arguments)>{to_python(arguments)...}));
}
std::string ask_python(const char* name, const auto&... arguments) {
  return string_of(call_python(name, arguments...).get());
}

}  // namespace candor::guard
