cmake_minimum_required(VERSION 3.24)
project(launches CXX)
include($ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)

ascendc_library(kernels STATIC twice.cpp next.cpp made_by_a_macro.cpp)
ascendc_compile_definitions(kernels PRIVATE -DVALUE=7 $<$<BOOL:OFF>:UNUSED>)
ascendc_include_directories(kernels PRIVATE include)
ascendc_compile_options(kernels PRIVATE --cce-auto-sync=off -mllvm -cce-anything)

add_library(launches SHARED host.cpp)
target_link_libraries(launches PRIVATE kernels ascendcl tiling_api platform)

file(WRITE ${CMAKE_BINARY_DIR}/main.cpp "extern \"C\" int aclInit(const char*); int main() { return aclInit(0); }")
add_executable(program ${CMAKE_BINARY_DIR}/main.cpp)
target_link_libraries(program kernels)
