#include "ascend/vendors.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

namespace ascend {
namespace {

namespace fs = std::filesystem;

// Of blanks and quotes.
std::string trim(const std::string& text) {
  constexpr const char* kBlank = " \t\r\"'";
  const size_t first = text.find_first_not_of(kBlank);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, separator);) {
    if (!trim(item).empty()) items.push_back(trim(item));
  }
  return items;
}

fs::path from_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// npu_tools/_locations.py finds the same directory.
fs::path opp_directory() {
  if (fs::path opp = from_variable("ASCEND_OPP_PATH"); !opp.empty()) return opp;
  if (fs::path data = from_variable("XDG_DATA_HOME"); !data.empty()) return data / "npu_backend/opp";
  if (fs::path home = from_variable("HOME"); !home.empty()) return home / ".local/share/npu_backend/opp";
  return {};
}

std::vector<std::string> load_priority(const fs::path& config) {
  std::error_code unknown;
  if (!fs::exists(config, unknown)) return {};
  std::ifstream file(config);
  if (!file || fs::is_directory(config)) throw std::runtime_error("cannot read " + config.string());
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos) throw std::runtime_error(config.string() + " is not UTF-8 text");
  std::ranges::replace(text, '\r', '\n');
  for (std::string line : split(text, '\n')) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    line = line.substr(0, line.find_first_of("#;"));
    const size_t equals = line.find('=');
    if (equals != std::string::npos && strcasecmp(trim(line.substr(0, equals)).c_str(), "load_priority") == 0) {
      return split(line.substr(equals + 1), ',');
    }
  }
  return {};
}

}  // namespace

std::vector<fs::path> vendor_directories() {
  std::vector<fs::path> directories;
  for (const auto& entry : split(from_variable("ASCEND_CUSTOM_OPP_PATH"), ':')) directories.emplace_back(entry);
  if (const fs::path opp = opp_directory(); !opp.empty()) {
    for (const auto& name : load_priority(opp / "vendors/config.ini")) directories.push_back(opp / "vendors" / name);
  }
  return directories;
}

std::vector<fs::path> vendor_libraries() {
  std::vector<fs::path> libraries;
  for (const auto& directory : vendor_directories()) {
    const fs::path library = directory / "op_api/lib/libcust_opapi.so";
    struct stat status{};
    if (stat(library.c_str(), &status) == 0 && (status.st_uid == 0 || status.st_uid == getuid())) {
      libraries.push_back(library);
    }
  }
  return libraries;
}

std::string describe_search() {
  std::string found;
  for (const auto& directory : vendor_directories()) found += (found.empty() ? "" : ", ") + directory.string();
  return "Packages were looked for in ASCEND_CUSTOM_OPP_PATH and " + (opp_directory() / "vendors/config.ini").string() +
         ", which name " + (found.empty() ? "none" : found) + ". `npu-backend op list` shows their operators";
}

fs::path vendor_describing(const std::string& type) {
  for (const auto& directory : vendor_directories()) {
    std::error_code absent;
    for (const auto& entry : fs::recursive_directory_iterator(directory / "op_impl", absent)) {
      if (entry.path().extension() != ".json") continue;
      std::ostringstream text;
      text << std::ifstream(entry.path()).rdbuf();
      if (text.str().find('"' + type + '"') != std::string::npos) return directory;
    }
  }
  return {};
}

}  // namespace ascend
