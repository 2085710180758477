# setup.py drives this, and passes the paths of the torch and Python to build against.
cmake_minimum_required(VERSION 3.24)
project(npu_backend CXX)

set(PYTHON_MODULE_SUFFIX ".so" CACHE STRING "How that Python names extension modules")
include(cmake/common.cmake)

# The backend.
file(GLOB tables CONFIGURE_DEPENDS csrc/ops/kernels/*.yaml)
file(GLOB generator CONFIGURE_DEPENDS tools/opgen/*.py npu_backend/_torch_version.py)
foreach(table ${tables})
  cmake_path(GET table STEM family)
  list(APPEND generated ${PROJECT_BINARY_DIR}/generated/${family}.cpp ${PROJECT_BINARY_DIR}/generated/${family}.h)
  list(APPEND rows generated/${family}.cpp)
endforeach()
add_custom_command(
  OUTPUT ${generated} ${PROJECT_BINARY_DIR}/generated/launches.json
  COMMAND ${PYTHON_EXECUTABLE} -B -m opgen ${PROJECT_SOURCE_DIR}/csrc/ops/kernels ${PROJECT_BINARY_DIR}/generated
  DEPENDS ${tables} ${generator}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tools
  COMMENT "Generating kernels from the operator table")

set_source_files_properties(${generated} PROPERTIES HEADER_FILE_ONLY ON)
install(FILES ${PROJECT_BINARY_DIR}/generated/launches.json DESTINATION lib)

# See Note [Files are compiled in units].
npu_library(npu_backend SHARED)
target_sources(npu_backend PRIVATE ${generated})
npu_unit(npu_backend launch INLINED SANITIZED FILES csrc/runtime/*.cpp csrc/ops/*.cpp EXCEPT csrc/ops/fallback.cpp)
npu_unit(npu_backend core
         FILES csrc/ascend/*.cpp csrc/ops/fallback.cpp csrc/ops/core/*.cpp csrc/ops/layouts/*.cpp csrc/profiler/*.cpp
         EXCEPT csrc/ascend/vendors.cpp csrc/ops/core/autocast.cpp
         OPTIONS -isystem ${kineto_headers})
npu_unit(npu_backend autocast FILES csrc/ops/core/autocast.cpp)
npu_unit(npu_backend distributed FILES csrc/distributed/*.cpp)
npu_unit(npu_backend fused FILES csrc/ops/vendor/*.cpp)
npu_unit(npu_backend kernels FILES csrc/ops/kernels/*.cpp)
npu_three_units(npu_backend rows GENERATED ${rows})
target_link_libraries(npu_backend PRIVATE vendors)
set_target_properties(npu_backend PROPERTIES INSTALL_RPATH "$ORIGIN/../../torch/lib")
# The name carries the version of what extensions compile in: see Note [What an extension's binary holds]. The plain name
# is a linker script. Unlike a link, it fits in a wheel, and the loader cannot follow it from an unversioned extension.
set_target_properties(npu_backend PROPERTIES SUFFIX .so.2)
file(GENERATE OUTPUT libnpu_backend.ld CONTENT
  "/* If the loader rejects this file, rebuild the program: it was built for an older npu_backend. */
INPUT($<TARGET_FILE_NAME:npu_backend>)\n")
install(TARGETS npu_backend DESTINATION lib)
install(FILES ${PROJECT_BINARY_DIR}/libnpu_backend.ld DESTINATION lib RENAME libnpu_backend.so)

# What extensions, operator packages and C++ programs build against.
set(detail ascend/acl.h ascend/aclnn.h ops/launch.h runtime/lifetime.h runtime/stream.h)
foreach(header ${detail})
  cmake_path(GET header PARENT_PATH directory)
  install(FILES csrc/${header} DESTINATION include/_detail/${directory})
endforeach()
install(DIRECTORY csrc/include/ DESTINATION include)
# What operator projects and kernel launches take from a toolkit.
install(DIRECTORY csrc/toolkit/ DESTINATION _sim)
configure_file(cmake/npu_backend-config.cmake.in npu_backend-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/npu_backend-config.cmake DESTINATION lib/cmake/npu_backend)

# Its bindings.
npu_library(_C MODULE)
npu_unit(_C bindings FILES csrc/python/*.cpp OPTIONS -isystem ${python_headers})
target_link_libraries(_C PRIVATE npu_backend torch_python)
set_target_properties(_C PROPERTIES PREFIX "" SUFFIX ${PYTHON_MODULE_SUFFIX} INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _C DESTINATION .)

add_subdirectory(csrc/sim)
add_subdirectory(csrc/file_guard)
npu_check_units(${NPU_ROOT}/csrc)
