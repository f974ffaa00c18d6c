#include "guard/site.h"

#include <algorithm>
#include <unordered_map>

namespace candor::guard {
namespace {

enum class Owner : std::uint8_t { User, Library, Hidden, ModuleCall };

struct Source {
  std::string file;
  Owner owner = Owner::Hidden;
  std::vector<int> line_by_instruction;  // 0 where it is not known yet
};

struct Sources {
  std::string working_folder;
  Words hidden;
  std::unordered_map<PyObject*, Source> of_code;
};

std::string text_attribute(PyObject* object, const char* name) {
  const Owned bytes(PyUnicode_EncodeFSDefault(Owned(PyObject_GetAttrString(object, name)).get()));
  if (!bytes) PyErr_Clear();
  return bytes ? PyBytes_AsString(bytes.get()) : "";
}

Owner owner_of(const std::string& file, const std::string& function) {
  const auto holds = [&](const char* part) { return file.find(part) != std::string::npos; };
  if (function == "_call_impl" && file.ends_with("nn/modules/module.py")) return Owner::ModuleCall;
  const Words& hidden = lasting<Sources>().hidden;
  const auto folder = std::ranges::find_if(hidden, [&](const std::string& start) { return file.starts_with(start); });
  const size_t rest = folder == hidden.end() ? 0 : folder->size();
  if (file.find("-packages/", rest) != std::string::npos) return Owner::Library;
  if (folder != hidden.end() || holds("torchinductor")) return Owner::Hidden;
  const bool is_typed_in = file == "<string>" || holds("<stdin") || holds("-input-");
  return file.starts_with('<') && !is_typed_in ? Owner::Hidden : Owner::User;
}

Source& source_of(PyObject* code) {
  auto& sources = lasting<Sources>();
  if (const auto known = sources.of_code.find(code); known != sources.of_code.end()) return known->second;
  std::string file = text_attribute(code, "co_filename");
  const Owner owner = owner_of(file, text_attribute(code, "co_name"));
  if (file.starts_with(sources.working_folder)) file.erase(0, sources.working_folder.size());
  Py_IncRef(code);  // so that its address stays its own
  return sources.of_code[code] = {std::move(file), owner};
}

// Python searches a table from its start each time that it is asked.
int running_line(Source& source, PyObject* frame) {
  const int instruction = PyFrame_GetLasti != nullptr ? PyFrame_GetLasti(frame) / 2 : -1;
  if (instruction <= 0) return PyFrame_GetLineNumber(frame);
  std::vector<int>& lines = source.line_by_instruction;
  if (std::ssize(lines) <= instruction) lines.resize(instruction + 1);
  if (lines[instruction] == 0) lines[instruction] = PyFrame_GetLineNumber(frame);
  return lines[instruction];
}

int64_t self_of(PyObject* frame) {
  static PyObject* const name = PyUnicode_InternFromString("self");
  const Owned self(PyFrame_GetVar != nullptr
                       ? PyFrame_GetVar(frame, name)
                       : PyObject_GetItem(Owned(PyObject_GetAttrString(frame, "f_locals")).get(), name));
  if (!self) PyErr_Clear();
  const auto identity = reinterpret_cast<intptr_t>(self.get());  // the frame keeps the module alive
  return identity;
}

// Takes in the next frame outwards, and says whether the site is complete. Line 0 is the one that is running.
bool extend(Site& site, PyObject* frame, int number) {
  const Owned code(number > 0 ? PyObject_GetAttrString(frame, "f_code") : PyFrame_GetCode(frame));
  Source& source = source_of(code.get());
  const auto line = [&] { return Line{&source.file, number > 0 ? number : running_line(source, frame)}; };
  if (source.owner == Owner::ModuleCall && site.module == 0) site.module = self_of(frame);
  if (site.user.file == nullptr) {
    if (source.owner == Owner::User) site.user = line();
    if (source.owner == Owner::Library && site.library.file == nullptr) site.library = line();
  }
  return site.user.file != nullptr && site.module != 0;
}

}  // namespace

void set_folders(std::string working_folder, Words hidden) {
  lasting<Sources>().working_folder = std::move(working_folder);
  lasting<Sources>().hidden = std::move(hidden);
}

Site current_site() {
  Site site;
  PyObject* innermost = PyEval_GetFrame();
  Py_IncRef(innermost);
  for (Owned frame(innermost); frame && !extend(site, frame.get(), 0);) frame.reset(PyFrame_GetBack(frame.get()));
  return site;
}

Site site_of(PyObject* frames, PyObject* line_numbers) {
  Site site;
  for (ssize_t i = 0; i < PyList_Size(frames); ++i) {
    if (extend(site, PyList_GetItem(frames, i), PyLong_AsLong(PyList_GetItem(line_numbers, i)))) break;
  }
  return site;
}

}  // namespace candor::guard
