#include "data/readers/boxes/voc_annotation.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <pugixml.hpp>

#include "formats/encoding.h"
#include "formats/limits.h"
#include "formats/numbers.h"
#include "formats/unicode.h"

namespace candor::detect {
namespace {

// Returns the NAME in <?xml ... encoding="NAME"?>, if the file starts with that in single bytes.
std::string declared_encoding(std::string_view bytes) {
  if (!bytes.starts_with("<?xml")) return "";
  const std::string_view declaration = bytes.substr(0, bytes.find('>'));
  const size_t start = declaration.find_first_of("\"'", declaration.find("encoding"));
  if (start == std::string_view::npos) return "";
  return std::string(declaration.substr(start + 1, declaration.find(declaration[start], start + 1) - start - 1));
}

TextFile read_xml_text(const std::string& file) {
  const std::string bytes = read_text_bytes(file, kMostXmlBytes);
  std::string declared = declared_encoding(bytes);
  // A declaration in single bytes can't be UTF-16 or UTF-32, though .NET's StringWriter says that it is.
  if (folded(declared).starts_with("utf-16") || folded(declared).starts_with("utf-32")) declared = kUtf8.value;
  if (declared.empty()) return TextFile::of_bytes(file, bytes);
  return TextFile::of_bytes(file, bytes, Encoding{declared, {.file = file, .line = 1}});
}

struct DepthCheck : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& node) override {
    last = node;
    return node.type() != pugi::node_element || depth() < kDeepestNesting;
  }

  pugi::xml_node last;
};

class Annotation {
 public:
  explicit Annotation(const std::string& file) : text_(read_xml_text(file)) {
    const std::string_view all = text_.text();
    const pugi::xml_parse_result parsed =
        document_.load_buffer(all.data(), all.size(), pugi::parse_default | pugi::parse_doctype, pugi::encoding_utf8);
    if (!parsed) {
      throw Fault({.code = Code::FileMalformed,
                   .where = text_.origin_of(all.substr(std::min<size_t>(parsed.offset, all.size()), 1)),
                   .message = fmt::format("'{}' is not XML", file),
                   .cause = trimmed(all).empty() ? "it is empty" : folded(parsed.description()),
                   .fix = "mend it, or save it again from the labelling tool"});
    }
    if (DepthCheck watch; !document_.traverse(watch)) throw nested_too_deep(origin_of(watch.last), "XML");
    refuse_entities();
    if (folded(root().name()) != "annotation")
      throw malformed(root(), fmt::format("the outer element is <{}>, and not <annotation>", root().name()));
  }

  [[nodiscard]] pugi::xml_node root() const { return document_.document_element(); }

  [[nodiscard]] Origin origin_of(pugi::xml_node node) const {
    return text_.origin_of(std::string_view(text_.text()).substr(node.offset_debug(), std::strlen(node.name())));
  }

  [[nodiscard]] std::optional<Size> size() const {
    const auto side = [&](const char* name) {
      const pugi::xml_node node = root().child("size").child(name);
      return text_of(node).empty() ? 0 : static_cast<int>(std::clamp(number_in(node), -1e9, 1e9));
    };
    const Size stated{side("width"), side("height")};
    return stated == Size{} ? std::nullopt : std::optional(stated);  // labelling tools write 0 for "unknown"
  }

  [[nodiscard]] Object object_at(pugi::xml_node node) const {
    const pugi::xml_node name = only_child(node, "name");
    const pugi::xml_node box = only_child(node, "bndbox");
    const auto edge = [&](const char* which) { return number_in(only_child(box, which)) - 1; };
    return {.box = {edge("xmin"), edge("ymin"), edge("xmax"), edge("ymax")},
            .kind = is_set(node.child("difficult")) ? Object::Kind::Difficult : Object::Kind::Plain,
            .name = std::string(text_of(name)),
            .box_at = TextPosition::of(origin_of(box)),
            .name_at = TextPosition::of(origin_of(name))};
  }

 private:
  static std::string_view text_of(pugi::xml_node node) { return trimmed(node.text().get()); }

  // pugixml never expands an entity, so `&cat;` would become the name of a class.
  void refuse_entities() const {
    for (const pugi::xml_node node : document_.children()) {
      if (node.type() != pugi::node_doctype || std::strstr(node.value(), "<!ENTITY") == nullptr) continue;
      throw Fault({.code = Code::FileMalformed,
                   .where = origin_of(node),
                   .message = fmt::format("'{}' declares entities, which candor does not expand", text_.name()),
                   .fix = "write their text in their place, and remove the DOCTYPE"});
    }
  }

  [[nodiscard]] Fault malformed(pugi::xml_node node, std::string message) const {
    return Fault({.code = Code::FileMalformed,
                  .where = origin_of(node),
                  .message = std::move(message),
                  .fix = "write it as Pascal VOC does: `candor explain box-invalid` shows an object"});
  }

  [[nodiscard]] pugi::xml_node only_child(pugi::xml_node parent, const char* name) const {
    const pugi::xml_node child = parent.child(name);
    if (child.empty()) throw malformed(parent, fmt::format("<{}> has no <{}>", parent.name(), name));
    if (const pugi::xml_node second = child.next_sibling(name); !second.empty())
      throw malformed(second, fmt::format("<{}> has a second <{}>", parent.name(), name));
    return child;
  }

  [[nodiscard]] double number_in(pugi::xml_node node) const {
    const std::string_view text = text_of(node);
    if (const auto value = number_from<double>(text); value && std::isfinite(*value)) return *value;
    throw malformed(node, fmt::format("<{}> holds '{}', which is not a number", node.name(), text));
  }

  [[nodiscard]] bool is_set(pugi::xml_node node) const {
    const std::string text = folded(text_of(node));
    if (text == "true") return true;
    return !text.empty() && text != "false" && text != "unspecified" && number_in(node) != 0;
  }

  TextFile text_;
  pugi::xml_document document_;
};

}  // namespace

void read_voc_annotation(BoxSample& sample, const Faults& faults) {
  const Annotation annotation(sample.annotation);
  sample.stated_size = annotation.size();
  if (sample.stated_size) sample.size_at = TextPosition::of(annotation.origin_of(annotation.root().child("size")));
  // Some tools wrap the objects in <objects>, and skipping those would make the image a negative.
  for (const pugi::xml_node parent : {annotation.root(), annotation.root().child("objects")}) {
    for (const pugi::xml_node node : parent.children()) {
      if (folded(node.name()) != "object") continue;
      try {
        sample.objects.push_back(annotation.object_at(node));
      } catch (const Fault& fault) {
        faults.leave_out(fault.finding().message, fault, sample.name);
      }
    }
  }
}

}  // namespace candor::detect
