// The aclnn functions that `op build` writes call these. Phase one picks the kernel for the call's types, and runs the
// project's tiling function.
#pragma once

#include <npusim_tiling.h>

#include <filesystem>
#include <mutex>

#include "npusim/faults.h"
#include "register/op_def_registry.h"

namespace npusim::host {

// The kernel, as compiled for one combination of types.
struct Variant {
  std::vector<ge::DataType> types;  // of the inputs, then of the outputs
  std::vector<ge::Format> formats;
  const char* library;
  const void* kernel = nullptr;  // once it is loaded
};

struct Entry {
  const char* type;
  const char* kernel_symbol;
  std::vector<op::Slot> slots;  // the inputs, then the outputs
  std::vector<Variant> variants;
  size_t least_data;  // the sizes of the smallest and the largest tiling struct
  size_t most_data;

  std::optional<ops::OpDef> definition = {};
  std::mutex mutex = {};
};

// Found as the library is loaded, since its path may be relative.
inline const std::filesystem::path kKernels = [] {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&find_loaded), &library);
  return std::filesystem::absolute(library.dli_fname).parent_path() / "ascendc_kernels";
}();

// Room for tiling data that is not a registered struct.
constexpr size_t kSpareData = 64 << 10;

class Tiler {
 public:
  Tiler(Entry& entry, const op::Value* values) : entry_(entry), values_(values), definition_(definition_of(entry)) {}

  void tile(op::Tiling& result) {
    Variant& variant = choose();
    const Node node = node_for(variant);
    result = {};
    const auto has_elements = [](const auto& output) { return output && output->GetShapeSize() > 0; };
    if (std::ranges::none_of(node.outputs, has_elements)) return;

    gert::TilingContext context(node, entry_.most_data + kSpareData);
    const TilingFunction function =
        definition_._core._tiling ? definition_._core._tiling : tiling_functions().at(entry_.type);
    if (catching_faults([&] { return function(&context); }) != ge::GRAPH_SUCCESS) {
      throw refusal("the tiling function returned a failure");
    }
    const gert::TilingData& data = *context.GetRawTilingData();
    if (context.GetBlockDim() == 0) throw refusal("the tiling function gave no blocks to SetBlockDim");
    if (data.GetDataSize() < entry_.least_data) {
      throw refusal("the tiling function gave " + std::to_string(data.GetDataSize()) +
                    " bytes to SetDataSize, and its struct has " + std::to_string(entry_.least_data));
    }

    static thread_local std::string bytes;
    bytes.assign(static_cast<const char*>(data.GetData()), data.GetDataSize());
    const size_t count = context.GetWorkspaceNum();
    const size_t* const workspaces = context.GetWorkspaceSizes(count);
    result = {.kernel = load(variant),
              .slots = entry_.slots.data(),
              .slot_count = entry_.slots.size(),
              .blocks = context.GetBlockDim(),
              .key = context.GetTilingKey(),
              .workspace_size = std::accumulate(workspaces, workspaces + count, uint64_t{0}),
              .data = bytes.data(),
              .data_size = bytes.size()};
  }

 private:
  static const ops::OpDef& definition_of(Entry& entry) {
    const std::lock_guard lock(entry.mutex);
    if (!entry.definition) entry.definition = definitions().at(entry.type)(entry.type);
    return *entry.definition;
  }

  const Parameter& parameter(size_t slot) const {
    const size_t inputs = definition_._inputs.size();
    return (slot < inputs ? definition_._inputs[slot] : definition_._outputs[slot - inputs])._record;
  }

  // Null if it is absent.
  const op::Tensor* tensor(size_t slot) const {
    const auto tensors = values_[entry_.slots[slot].argument].tensors();
    return tensors.empty() ? nullptr : tensors.data();
  }

  std::invalid_argument refusal(const std::string& reason) const {
    std::string passed;
    for (size_t slot = 0; slot < entry_.slots.size(); ++slot) {
      if (tensor(slot)) passed += parameter(slot).name + " is " + tensor(slot)->describe() + ", ";
    }
    return std::invalid_argument(passed + "but " + reason);
  }

  Variant& choose() const {
    for (size_t slot = 0; slot < entry_.slots.size(); ++slot) {
      const Parameter& each = parameter(slot);
      if (!tensor(slot) && each.option == ops::REQUIRED) throw refusal(each.name + " is needed");
    }
    for (Variant& variant : entry_.variants) {
      if (fits(variant)) return variant;
    }
    throw refusal("the dtypes accepted are: " + describe_variants());
  }

  bool fits(const Variant& variant) const {
    for (size_t slot = 0; slot < entry_.slots.size(); ++slot) {
      if (tensor(slot) && tensor(slot)->dtype != static_cast<aclDataType>(variant.types[slot])) return false;
    }
    return true;
  }

  // As in "float32, float32; int32, int32 (for x, y)".
  std::string describe_variants() const {
    std::string text;
    for (const Variant& variant : entry_.variants) {
      if (!text.empty()) text += "; ";
      for (size_t slot = 0; slot < entry_.slots.size(); ++slot) {
        text.append(slot ? ", " : "").append(op::_name_of(static_cast<aclDataType>(variant.types[slot])));
      }
    }
    for (size_t slot = 0; slot < entry_.slots.size(); ++slot) {
      text.append(slot ? ", " : " (for ").append(parameter(slot).name);
    }
    return text + ")";
  }

  Node node_for(const Variant& variant) const {
    Node node;
    node.type = entry_.type;
    const size_t inputs = definition_._inputs.size();
    for (size_t slot = 0; slot < entry_.slots.size(); ++slot) {
      auto& described = (slot < inputs ? node.inputs : node.outputs).emplace_back();
      if (!tensor(slot)) continue;
      gert::Shape shape;
      for (const int64_t size : tensor(slot)->shape()) shape.AppendDim(size);
      described.emplace(shape, variant.types[slot], variant.formats[slot]);
    }
    for (size_t i = 0; i < definition_._attributes.size(); ++i) {
      add(node.attributes, definition_._attributes[i]._record, values_[inputs + i]);
    }
    return node;
  }

  static void add(gert::RuntimeAttrs& attributes, const Attribute& attribute, const op::Value& value) {
    const auto add_as = [&]<class T>(T, const auto& items, bool is_list) {
      const std::vector<T> converted(items.begin(), items.end());
      attributes._add(converted.data(), converted.size(), is_list);
    };
    const bool is_absent = value.text == nullptr;
    const std::span<const int64_t> ints = is_absent ? attribute.ints : value.ints();
    if (attribute.type == "int" || attribute.type == "bool") {
      add_as(int64_t(), std::span(&value.integer, 1), false);
    } else if (attribute.type == "float") {
      add_as(float(), std::span(&value.real, 1), false);
    } else if (attribute.type == "string") {
      add_as(char(), std::string_view(is_absent ? attribute.text.c_str() : value.text), false);
    } else if (attribute.type == "list_int") {
      add_as(int64_t(), ints, true);
    } else if (attribute.type == "list_bool") {
      add_as(uint8_t(), ints, true);
    } else {
      add_as(float(), is_absent ? attribute.reals : value.reals(), true);
    }
  }

  const void* load(Variant& variant) const {
    const std::lock_guard lock(entry_.mutex);
    if (variant.kernel) return variant.kernel;
    void* const library = dlopen((kKernels / variant.library).c_str(), RTLD_NOW | RTLD_LOCAL);
    variant.kernel = library ? dlsym(library, entry_.kernel_symbol) : nullptr;
    if (!variant.kernel) {
      throw std::runtime_error(std::string("its kernel cannot be loaded: ") + dlerror() +
                               ". If the package was replaced or removed, start the program again");
    }
    return variant.kernel;
  }

  Entry& entry_;
  const op::Value* values_;
  const ops::OpDef& definition_;
};

template <Entry& kEntry>
const char* tile(const op::Value* values, op::Tiling* tiling) noexcept {
  static thread_local std::string message;
  try {
    Tiler(kEntry, values).tile(*tiling);
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
  } catch (...) {
    message = "the tiling function threw an exception";
  }
  return message.c_str();
}

template <class Function, class... Arguments>
aclnnStatus call_simulator(const char* symbol, const char* name, Arguments... arguments) {
  static void* const function = find_loaded("libascendcl.so", symbol);
  if (function) return reinterpret_cast<Function*>(function)(name, arguments...);
  std::fprintf(stderr, "%s was built for npu_backend's simulator, and needs one that has %s\n", name, symbol);
  return ACL_ERROR_INTERNAL_ERROR;
}

inline aclnnStatus plan(const char* name, const char* names, std::initializer_list<op::Argument> arguments,
                        op::Tile tile, uint64_t* size, aclOpExecutor** executor) {
  return call_simulator<op::PlanTiled>("npusimPlanTiled", name, names, arguments.begin(), arguments.size(), tile, size,
                                       executor);
}

inline aclnnStatus launch(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                          aclrtStream stream) {
  return call_simulator<op::Launch>("npusimLaunchTiled", name, workspace, size, executor, stream);
}

}  // namespace npusim::host
