#include "ascend/loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "ascend/vendors.h"

namespace ascend {
namespace {

namespace fs = std::filesystem;

constexpr const char* kToolkitVariables[] = {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"};
constexpr const char* kToolkitDefaults[] = {"/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"};
constexpr const char* kOperatorLibraries[] = {"libopapi.so",      "libaclnn_ops_infer.so", "libaclnn_ops_train.so",
                                              "libaclnn_math.so", "libaclnn_sparse.so",    "libaclnn_fft.so",
                                              "libaclnn_rand.so", "libnnopbase.so"};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

fs::path bundled_simulator() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&bundled_simulator), &self);
  return fs::weakly_canonical(self.dli_fname).parent_path().parent_path() / "_sim";
}

Runtime choose() {
  const std::string wanted = variable("NPU_BACKEND_RUNTIME");
  if (wanted == "sim") return {"sim", "NPU_BACKEND_RUNTIME is sim", bundled_simulator()};
  if (!wanted.empty() && wanted != "auto" && wanted != "cann") {
    throw std::runtime_error("NPU_BACKEND_RUNTIME is '" + wanted + "'; it accepts auto, cann or sim");
  }
  for (const char* name : kToolkitVariables) {
    if (const std::string root = variable(name); !root.empty()) return {"cann", std::string(name) + " is set", root};
  }
  for (const char* root : kToolkitDefaults) {
    if (std::error_code error; fs::exists(root, error)) return {"cann", "a toolkit is at its default path", root};
  }
  if (wanted == "cann") {
    throw std::runtime_error("NPU_BACKEND_RUNTIME is cann, but no toolkit was found: set ASCEND_HOME_PATH to one");
  }
  return {"sim", "no toolkit was found", bundled_simulator()};
}

// Libraries are never closed: their functions are cached all over the process.
void* open_library(const fs::path& path, const std::string& owner) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY);
  if (!handle) throw std::runtime_error("cannot load " + owner + ": " + dlerror());
  return handle;
}

std::string describe(const Runtime& runtime) {
  if (runtime.name == "sim") return "the bundled simulator";
  return "the Ascend toolkit at " + runtime.root.string() + " (chosen because " + runtime.reason +
         "; NPU_BACKEND_RUNTIME=sim selects the simulator)";
}

struct Loaded {
  Runtime runtime;
  void* library;
};

std::atomic<const Loaded*> g_loaded{nullptr};

const Loaded& load() {
  static const Loaded* loaded = [] {
    Runtime runtime = choose();
    void* library = open_library(runtime.root / "lib64/libascendcl.so", describe(runtime));
    return g_loaded = new Loaded{std::move(runtime), library};
  }();
  return *loaded;
}

// A package that was built for a card needs parts of the toolkit that a simulator lacks. Binding at once finds that out
// here, where a lazy binding would end the process at the first call.
void* open_package(const fs::path& path) {
  const bool simulated = find_runtime_symbol("npusimPlanCustom");
  if (!simulated) return open_library(path, "an operator package");
  void* handle = dlopen(path.c_str(), RTLD_NOW);
  if (!handle)
    std::fprintf(stderr, "npu_backend: skipping an operator package that the simulator cannot load: %s\n", dlerror());
  return handle;
}

std::vector<void*> open_operator_libraries() {
  const Runtime& runtime = load().runtime;
  const fs::path lib64 = runtime.root / "lib64";
  std::vector<fs::path> built_in;
  for (const auto& entry : fs::directory_iterator(lib64)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("libopapi_") && name.ends_with(".so")) built_in.push_back(entry.path());
  }
  std::sort(built_in.begin(), built_in.end());
  for (const char* name : kOperatorLibraries) {
    if (fs::exists(lib64 / name)) built_in.push_back(lib64 / name);
  }

  // Custom libraries link the built-in ones by name, so those load first although they are searched last.
  std::vector<void*> handles;
  for (const auto& path : built_in) handles.push_back(open_library(path, describe(runtime)));
  for (const auto& path : vendor_libraries()) {
    if (void* handle = open_package(path)) handles.insert(handles.end() - built_in.size(), handle);
  }
  return handles;
}

// dlsym also searches a library's dependencies, through which a custom library would answer for every built-in
// operator ahead of the next vendor.
bool defines(void* library, void* symbol) {
  Dl_info info{};
  if (!dladdr(symbol, &info)) return false;
  void* owner = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (owner) dlclose(owner);
  return owner == library;
}

}  // namespace

Runtime runtime() {
  const Loaded* loaded = g_loaded;
  return loaded ? loaded->runtime : choose();
}

void* find_runtime_symbol(const char* name) {
  if (!std::string_view(name).starts_with("Hccl")) return dlsym(load().library, name);
  static void* const hccl = open_library(load().runtime.root / "lib64/libhccl.so", describe(load().runtime));
  return dlsym(hccl, name);
}

void* find_operator_symbol(const char* name) {
  static const auto& libraries = *new std::vector<void*>(open_operator_libraries());
  void* inherited = nullptr;
  for (void* library : libraries) {
    void* symbol = dlsym(library, name);
    if (symbol && defines(library, symbol)) return symbol;
    if (symbol) inherited = symbol;
  }
  return inherited;
}

std::string explain_missing_operator(const std::string& name) {
  const fs::path vendor = vendor_describing(name.substr(name.starts_with("aclnn") ? 5 : 0));
  if (vendor.empty()) return "neither the runtime nor any operator package has " + name + ". " + describe_search();
  return "the package at " + vendor.string() + " has only device kernels for " + name +
         ", and no aclnn library that can be loaded. Ascend C device kernels cannot run on the simulator once they " +
         "are compiled for a card: run `npu-backend op build` on their source";
}

void* require_symbol(const char* name) {
  void* symbol = find_runtime_symbol(name);
  if (!symbol) symbol = find_operator_symbol(name);
  if (!symbol) throw std::runtime_error(std::string(name) + " is missing from " + describe(load().runtime));
  return symbol;
}

}  // namespace ascend
