// Where custom operator packages are, in the order in which they are searched.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ascend {

// The entries of ASCEND_CUSTOM_OPP_PATH, then the vendors that `vendors/config.ini` lists.
std::vector<std::filesystem::path> vendor_directories();

// The operator libraries of those packages. One that another ordinary user owns is skipped, as torch_npu skips it.
std::vector<std::filesystem::path> vendor_libraries();

// Where packages were looked for, and which were found.
std::string describe_search();

// The first package whose info files list an operator type, or an empty path.
std::filesystem::path vendor_describing(const std::string& type);

}  // namespace ascend
