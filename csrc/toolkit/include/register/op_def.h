// An operator's definition: its inputs, attributes and outputs, and its tiling function.
#pragma once

// Projects count on these coming with the toolkit's headers.
#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdio>
#include <functional>
#include <iostream>
#include <memory>
#include <numeric>
#include <set>
#include <unordered_map>

#include "register/op_impl_registry.h"
#include "securec.h"

namespace AscendC {}

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };

}  // namespace ops

namespace npusim::host {

struct Parameter {
  std::string name;
  ops::Option option = ops::REQUIRED;
  std::vector<ge::DataType> types;
  std::vector<ge::Format> formats;
  bool goes_with_any_types = false;  // or else the i-th type goes with the other parameters' i-th
  std::string follows;               // the input whose type it has
  bool keeps_strides = false;
  bool starts_at_zero = false;
  std::string not_simulated;  // what it asks for that we lack
};

struct Attribute {
  std::string name;
  std::string type = "int";  // as op.json names it

  // The default, for what a caller can leave out by passing null.
  std::vector<int64_t> ints;
  std::vector<double> reals;
  std::string text;
};

// A second call with one name gives the same definition.
template <class Definition>
Definition& named(std::deque<Definition>& definitions, const char* name) {
  for (Definition& definition : definitions) {
    if (definition._record.name == name) return definition;
  }
  definitions.emplace_back()._record.name = name;
  return definitions.back();
}

}  // namespace npusim::host

// A setter that runs `statements`.
#define NPUSIM_SETTER(Class, signature, ...) \
  Class& signature {                         \
    __VA_ARGS__;                             \
    return *this;                            \
  }

namespace ops {

class OpParamDef {
 public:
  NPUSIM_SETTER(OpParamDef, ParamType(Option option), _record.option = option)
  NPUSIM_SETTER(OpParamDef, DataType(std::vector<ge::DataType> types), _record.types = types)
  NPUSIM_SETTER(OpParamDef, Format(std::vector<ge::Format> formats), _record.formats = formats)
  NPUSIM_SETTER(OpParamDef, FormatList(std::vector<ge::Format> formats), _record.formats = {formats.at(0)})
  NPUSIM_SETTER(OpParamDef, AutoContiguous(), _record.keeps_strides = false)
  NPUSIM_SETTER(OpParamDef, IgnoreContiguous(), _record.keeps_strides = true)
  NPUSIM_SETTER(OpParamDef, ValueDepend(Option, DependScope = DependScope::ALL), _record.not_simulated = "ValueDepend")
  NPUSIM_SETTER(OpParamDef, Scalar(), _record.not_simulated = "Scalar")
  NPUSIM_SETTER(OpParamDef, ScalarList(), _record.not_simulated = "ScalarList")
  NPUSIM_SETTER(OpParamDef, OutputShapeDependOnCompute(), _record.not_simulated = "OutputShapeDependOnCompute")

  OpParamDef& InitValue(uint64_t value) {
    _record.starts_at_zero = true;
    if (value != 0) _record.not_simulated = "an InitValue other than 0";
    return *this;
  }

  OpParamDef& DataTypeList(std::vector<ge::DataType> types) {
    _record.goes_with_any_types = true;
    return DataType(types);
  }

  OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL) {
    if (what == FollowType::ALL || what == FollowType::DTYPE) _record.follows = input;
    return *this;
  }

  OpParamDef& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
  OpParamDef& UnknownShapeFormatList(std::vector<ge::Format>) { return *this; }
  OpParamDef& DataTypeForBinQuery(std::vector<ge::DataType>) { return *this; }
  OpParamDef& FormatForBinQuery(std::vector<ge::Format>) { return *this; }
  NPUSIM_UNREAD(OpParamDef, To)
  NPUSIM_UNREAD(OpParamDef, Version)
  NPUSIM_UNREAD(OpParamDef, Comment)

  npusim::host::Parameter _record;
};

class OpAttrDef {
 public:
  NPUSIM_SETTER(OpAttrDef, Int(int64_t = 0), _record.type = "int")
  NPUSIM_SETTER(OpAttrDef, Float(float = 0), _record.type = "float")
  NPUSIM_SETTER(OpAttrDef, Bool(bool = false), _record.type = "bool")
  NPUSIM_SETTER(OpAttrDef, ListListInt(std::vector<std::vector<int64_t>> = {}), _record.type = "list_list_int")

  OpAttrDef& String(const char* text = "") {
    _record.type = "string";
    _record.text = text;
    return *this;
  }

  OpAttrDef& ListInt(std::vector<int64_t> items = {}) {
    _record.type = "list_int";
    _record.ints = items;
    return *this;
  }

  OpAttrDef& ListFloat(std::vector<float> items = {}) {
    _record.type = "list_float";
    _record.reals.assign(items.begin(), items.end());
    return *this;
  }

  OpAttrDef& ListBool(std::vector<bool> items = {}) {
    _record.type = "list_bool";
    _record.ints.assign(items.begin(), items.end());
    return *this;
  }

  // The C function has a parameter for every attribute, optional or not.
  NPUSIM_UNREAD(OpAttrDef, AttrType)
  NPUSIM_UNREAD(OpAttrDef, Version)
  NPUSIM_UNREAD(OpAttrDef, Comment)

  npusim::host::Attribute _record;
};

// What differs on one chip.
class OpAICoreConfig {
 public:
  OpAICoreConfig(const char* = nullptr) {}

  OpParamDef& Input(const char* name) { return npusim::host::named(_inputs, name); }
  OpParamDef& Output(const char* name) { return npusim::host::named(_outputs, name); }

  NPUSIM_SETTER(OpAICoreConfig, ExtendCfgInfo(const char* key, const char* value), _settings[key] = value)
  NPUSIM_UNREAD(OpAICoreConfig, DynamicCompileStaticFlag)
  NPUSIM_UNREAD(OpAICoreConfig, DynamicFormatFlag)
  NPUSIM_UNREAD(OpAICoreConfig, DynamicRankSupportFlag)
  NPUSIM_UNREAD(OpAICoreConfig, DynamicShapeSupportFlag)
  NPUSIM_UNREAD(OpAICoreConfig, NeedCheckSupportFlag)
  NPUSIM_UNREAD(OpAICoreConfig, PrecisionReduceFlag)

  std::deque<OpParamDef> _inputs, _outputs;
  std::map<std::string, std::string> _settings;
};

class OpAICoreDef {
 public:
  NPUSIM_SETTER(OpAICoreDef, SetTiling(npusim::host::TilingFunction function), _tiling = function)
  NPUSIM_SETTER(OpAICoreDef, AddConfig(const char* chip, const OpAICoreConfig& config = {}), _configs[chip] = config)
  NPUSIM_UNREAD(OpAICoreDef, SetCheckSupport)
  NPUSIM_UNREAD(OpAICoreDef, SetOpSelectFormat)
  NPUSIM_UNREAD(OpAICoreDef, SetOpSupportInfo)
  NPUSIM_UNREAD(OpAICoreDef, SetOpSpecInfo)
  NPUSIM_UNREAD(OpAICoreDef, SetParamGeneralize)

  npusim::host::TilingFunction _tiling = nullptr;
  std::map<std::string, OpAICoreConfig> _configs;
};

class OpDef {
 public:
  explicit OpDef(const char*) {}

  OpParamDef& Input(const char* name) { return npusim::host::named(_inputs, name); }
  OpParamDef& Output(const char* name) { return npusim::host::named(_outputs, name); }
  OpAttrDef& Attr(const char* name) { return npusim::host::named(_attributes, name); }
  OpAICoreDef& AICore() { return _core; }

  OpDef& SetInferShape(ge::graphStatus (*)(gert::InferShapeContext*)) { return *this; }
  OpDef& SetInferShapeRange(ge::graphStatus (*)(gert::InferShapeRangeContext*)) { return *this; }
  OpDef& SetInferDataType(ge::graphStatus (*)(gert::InferDataTypeContext*)) { return *this; }
  NPUSIM_UNREAD(OpDef, Comment)
  NPUSIM_UNREAD(OpDef, EnableFallBack)

  std::deque<OpParamDef> _inputs, _outputs;
  std::deque<OpAttrDef> _attributes;
  OpAICoreDef _core;
};

}  // namespace ops

#undef NPUSIM_SETTER
