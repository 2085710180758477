// The program that `op build` links with a project's host code. It writes the definitions to a file, as JSON.
#pragma once

#include "npusim/faults.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace npusim::host {

inline std::string json_text(const std::string& text) {
  std::string result = "\"";
  for (const unsigned char letter : text) {
    char escaped[8];
    std::snprintf(escaped, sizeof(escaped), letter < ' ' || letter == '"' || letter == '\\' ? "\\u%04x" : "%c", letter);
    result += escaped;
  }
  return result + '"';
}

template <class Items, class Format>
std::string joined(const char* brackets, const Items& items, Format format) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + format(item);
  return brackets[0] + text + brackets[1];
}

inline std::string object(std::initializer_list<std::pair<const char*, std::string>> members) {
  return joined("{}", members, [](const auto& member) { return json_text(member.first) + ": " + member.second; });
}

template <class Map, class Format>
std::string object_of(const Map& map, Format format) {
  return joined("{}", map, [&](const auto& item) { return json_text(item.first) + ": " + format(item.second); });
}

inline std::string boolean(bool value) {
  return value ? "true" : "false";
}

inline std::string parameter_json(const ops::OpParamDef& definition) {
  const Parameter& record = definition._record;
  const auto type = [](ge::DataType each) { return json_text(ge::TypeUtils::DataTypeToSerialString(each)); };
  const auto format = [](ge::Format each) { return json_text(ge::TypeUtils::FormatToSerialString(each)); };
  return object(
      {{"name", json_text(record.name)},
       {"is_optional", boolean(record.option != ops::REQUIRED)},
       {"types", joined("[]", record.types, type)},
       {"formats", joined("[]", record.formats, format)},
       {"goes_with_any_types", boolean(record.goes_with_any_types)},
       {"follows", json_text(record.follows)},
       {"keeps_strides", boolean(record.keeps_strides)},
       {"starts_at_zero", boolean(record.starts_at_zero)},
       {"not_simulated", json_text(record.option == ops::DYNAMIC ? "ParamType(DYNAMIC)" : record.not_simulated)}});
}

inline std::string config_json(const ops::OpAICoreConfig& config) {
  return object({{"inputs", joined("[]", config._inputs, parameter_json)},
                 {"outputs", joined("[]", config._outputs, parameter_json)},
                 {"settings", object_of(config._settings, json_text)}});
}

inline std::string operator_json(const std::string& name, const ops::OpDef& definition) {
  const auto attribute = [](const ops::OpAttrDef& each) {
    return object({{"name", json_text(each._record.name)}, {"type", json_text(each._record.type)}});
  };
  return object({{"name", json_text(name)},
                 {"inputs", joined("[]", definition._inputs, parameter_json)},
                 {"outputs", joined("[]", definition._outputs, parameter_json)},
                 {"attributes", joined("[]", definition._attributes, attribute)},
                 {"has_tiling", boolean(definition._core._tiling || tiling_functions().count(name))},
                 {"configs", object_of(definition._core._configs, config_json)}});
}

inline std::string struct_json(const optiling::TilingDef& tiling) {
  const auto field = [&](const optiling::TilingDef::FieldRecord& each) {
    return object({{"name", json_text(each.name)},
                   {"type", json_text(each.type)},
                   {"count", std::to_string(each.count)},
                   {"struct", each.is_struct ? struct_json(tiling._nested(each)) : "null"}});
  };
  return object({{"name", json_text(tiling._name())},
                 {"size", std::to_string(tiling.GetDataSize())},
                 {"fields", joined("[]", tiling._fields(), field)}});
}

}  // namespace npusim::host

int main(int, char** arguments) {
  using namespace npusim::host;
  const auto definition = [](const auto& item) { return operator_json(item.first, item.second(item.first.c_str())); };
  const auto tiling = [](const auto& each) { return struct_json(*each); };
  const std::string text = object(
      {{"operators", joined("[]", definitions(), definition)}, {"tilings", object_of(tiling_classes(), tiling)}});
  std::FILE* const file = std::fopen(arguments[1], "w");
  const bool is_written = file && std::fputs(text.c_str(), file) >= 0 && std::fclose(file) == 0;
  return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}
