# setup.py drives this, and passes the paths of the torch and Python to build against.
cmake_minimum_required(VERSION 3.24)
project(npu_backend CXX)

set(TORCH_DIR "" CACHE PATH "The installed torch package")
set(PYTHON_EXECUTABLE "" CACHE FILEPATH "The Python that has it")
set(PYTHON_INCLUDE_DIR "" CACHE PATH "That Python's headers")
set(PYTHON_MODULE_SUFFIX ".so" CACHE STRING "How that Python names extension modules")
set(NPU_SANITIZE "" CACHE STRING "What to give -fsanitize=, for the code that manages memory and threads")
option(NPU_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_MESSAGE NEVER)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1 CCACHE_INODECACHE=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

add_compile_options(-O2 -fno-plt -fno-semantic-interposition $<$<CXX_COMPILER_ID:GNU>:-fno-canonical-system-headers>)
add_compile_options(-Wall -Wextra $<$<BOOL:${NPU_WERROR}>:-Werror>)
add_compile_definitions(NDEBUG)
include_directories(csrc ${PROJECT_BINARY_DIR})
# find_package(Torch) would demand a CUDA toolkit whenever torch is a CUDA build.
# Its headers are reached through a link, so that ccache sees the same commands in every checkout and environment.
set(torch_headers ${PROJECT_BINARY_DIR}/torch_headers)
file(CREATE_LINK ${TORCH_DIR}/include ${torch_headers} SYMBOLIC)
include_directories(SYSTEM ${torch_headers} ${torch_headers}/torch/csrc/api/include)
link_libraries(-L${TORCH_DIR}/lib c10 torch_cpu)

add_library(precompiled OBJECT csrc/ascend/vendors.cpp)
target_precompile_headers(precompiled PRIVATE <precompiled.h>)

function(npu_library name)
  add_library(${name} SHARED ${ARGN})
  target_precompile_headers(${name} REUSE_FROM precompiled)
  # A precompiled header serves only files with the same definitions.
  set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  target_link_options(${name} PRIVATE -Wl,-z,defs -Wl,-Bsymbolic-functions)
endfunction()

# Compiles some of a list's files as one, so that the calls between them are inlined. Every operator runs through these.
# Unlike UNITY_BUILD this names no absolute path, which would defeat ccache.
function(compile_as_one sources)
  if(NPU_SANITIZE)
    return()
  endif()
  foreach(file ${ARGN})
    list(REMOVE_ITEM ${sources} ${PROJECT_SOURCE_DIR}/csrc/${file}.cpp)
    string(APPEND includes "#include \"${file}.cpp\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${sources}_launch_path.cpp CONTENT "${includes}")
  set_source_files_properties(${PROJECT_BINARY_DIR}/${sources}_launch_path.cpp PROPERTIES COMPILE_OPTIONS -O3)
  set(${sources} ${${sources}} ${PROJECT_BINARY_DIR}/${sources}_launch_path.cpp PARENT_SCOPE)
endfunction()

# The backend.
file(GLOB tables CONFIGURE_DEPENDS csrc/ops/kernels/*.yaml)
file(GLOB generator CONFIGURE_DEPENDS tools/opgen/*.py)
foreach(table ${tables})
  cmake_path(GET table STEM family)
  list(APPEND generated ${PROJECT_BINARY_DIR}/generated/${family}.cpp ${PROJECT_BINARY_DIR}/generated/${family}.h)
endforeach()
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${PYTHON_EXECUTABLE} -B -m opgen ${PROJECT_SOURCE_DIR}/csrc/ops/kernels ${PROJECT_BINARY_DIR}/generated
  DEPENDS ${tables} ${generator}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tools
  COMMENT "Generating kernels from the operator table")

file(GLOB_RECURSE backend CONFIGURE_DEPENDS csrc/runtime/*.cpp csrc/ops/*.cpp csrc/distributed/*.cpp
     csrc/profiler/*.cpp)
compile_as_one(backend ops/launch ops/shortcut ops/core/empty runtime/allocator runtime/block_cache runtime/device
               runtime/lifetime runtime/simulator_hooks runtime/stream)
npu_library(npu_backend ${backend} ${generated} csrc/ascend/loader.cpp)
# This is glue around calls, where more optimisation buys nothing and costs a good part of the build.
set_source_files_properties(${generated} csrc/ops/core/autocast.cpp PROPERTIES
  COMPILE_OPTIONS "-O1;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")
set_source_files_properties(csrc/profiler/kineto.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${torch_headers}/kineto")
target_link_libraries(npu_backend PRIVATE precompiled ${CMAKE_DL_LIBS})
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
configure_file(cmake/npu_backend-config.cmake.in npu_backend-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/npu_backend-config.cmake DESTINATION lib/cmake/npu_backend)

# Its bindings.
file(GLOB bindings CONFIGURE_DEPENDS csrc/python/*.cpp)
add_library(_C MODULE ${bindings})
target_include_directories(_C SYSTEM PRIVATE ${PYTHON_INCLUDE_DIR})
target_link_libraries(_C PRIVATE npu_backend torch_python)
set_target_properties(_C PROPERTIES PREFIX "" SUFFIX ${PYTHON_MODULE_SUFFIX} INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _C DESTINATION .)

# The simulator includes the installed npusim_op.h, which finds the interface's declarations under _detail/.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/csrc ${PROJECT_BINARY_DIR}/_detail SYMBOLIC)

# The simulator, laid out as a toolkit. One library holds it all, and the toolkit's other names lead to that one.
file(GLOB_RECURSE simulator CONFIGURE_DEPENDS csrc/sim/*.cpp)
compile_as_one(simulator sim/aclnn/call sim/aclnn/descriptors sim/aclnn/dtypes sim/aclnn/phases sim/ops/rules
               sim/runtime/device sim/runtime/memory sim/runtime/stream)
npu_library(ascendcl ${simulator})
# Checked mode reads Python's frames. It uses the headers for their layouts, and links nothing.
set(python_headers ${PROJECT_BINARY_DIR}/python_headers)
file(CREATE_LINK ${PYTHON_INCLUDE_DIR} ${python_headers} SYMBOLIC)
set_source_files_properties(csrc/sim/check/python.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${python_headers}")
set_target_properties(ascendcl PROPERTIES INSTALL_RPATH "$ORIGIN/../../../torch/lib")
install(TARGETS ascendcl DESTINATION _sim/lib64)

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(name opapi nnopbase hccl acl_op_compiler acl_tdt_channel ge_runner graph)
  add_library(${name} SHARED ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name} PRIVATE -Wl,--no-as-needed ascendcl)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS ${name} DESTINATION _sim/lib64)
endforeach()

# torch_npu insists on these directories, and a wheel cannot hold an empty one.
foreach(directory opp runtime compiler)
  install(FILES ${PROJECT_BINARY_DIR}/empty.cpp DESTINATION _sim/${directory} RENAME placeholder)
endforeach()

# Operators are left as they are: they only call ATen, which is not instrumented either.
if(NPU_SANITIZE)
  file(GLOB managers csrc/runtime/*.cpp csrc/ops/launch.cpp csrc/sim/runtime/*.cpp csrc/sim/aclnn/*.cpp csrc/sim/check/*.cpp)
  set_property(SOURCE ${managers} APPEND PROPERTY COMPILE_OPTIONS
    -fsanitize=${NPU_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -Wno-error)
  set_property(SOURCE ${managers} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  target_link_options(npu_backend PRIVATE -fsanitize=${NPU_SANITIZE})
  target_link_options(ascendcl PRIVATE -fsanitize=${NPU_SANITIZE})
endif()
