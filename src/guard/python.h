#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/python_stub.h>

#include <memory>
#include <string>
#include <vector>

// What the guard uses of CPython 3.10 and later. Declared here, it needs no Python.h and fits every such version.
extern "C" {
struct FastFunction {  // a PyMethodDef
  const char* name;
  PyObject* (*call)(PyObject*, PyObject* const*, ssize_t);
  int flags = 0x80;  // METH_FASTCALL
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
PyObject* PyBytes_FromStringAndSize(const char*, ssize_t);
char* PyBytes_AsString(PyObject*);
PyObject* PyList_New(ssize_t);
int PyList_Append(PyObject*, PyObject*);
ssize_t PyList_Size(PyObject*);
PyObject* PyList_GetItem(PyObject*, ssize_t);
long PyLong_AsLong(PyObject*);
void* PyLong_AsVoidPtr(PyObject*);
extern PyObject* PyExc_RuntimeError;
}

namespace candor::guard {

// The GIL, which is also the lock on all of the guard's state: a plain second lock would deadlock, since copying or
// freeing a tensor can take the GIL. Every function of this layer needs it, unless its comment says otherwise.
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

struct Unreference {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Owned = std::unique_ptr<PyObject, Unreference>;
using Words = std::vector<std::string>;

// State that is never destroyed: at exit, threads may still run and Python may be gone.
template <class T>
T& lasting() {
  static T* const state = new T();
  return *state;
}

void set_host(PyObject* answer);
// Puts a question about Python's objects to candor/host.py.
Words ask(const std::string& question, const Words& arguments = {});

Words words_of(PyObject* list_of_bytes);
PyObject* list_of(const Words& words);
std::vector<at::Tensor> tensors_of(PyObject* list);

}  // namespace candor::guard
