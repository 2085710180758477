# How the backend and the simulator are both compiled.
include_guard(GLOBAL)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH NPU_ROOT)

set(TORCH_DIR "" CACHE PATH "The installed torch package")
set(PYTHON_EXECUTABLE "" CACHE FILEPATH "The Python that has it")
set(PYTHON_INCLUDE_DIR "" CACHE PATH "That Python's headers")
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
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${NPU_ROOT} CCACHE_DEPEND=1 CCACHE_INODECACHE=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

add_compile_options(-O2 -fno-plt -fno-semantic-interposition $<$<CXX_COMPILER_ID:GNU>:-fno-canonical-system-headers>)
add_compile_options(-Wall -Wextra $<$<BOOL:${NPU_WERROR}>:-Werror>)
add_compile_definitions(NDEBUG)
include_directories(${NPU_ROOT}/csrc ${CMAKE_BINARY_DIR})
# find_package(Torch) would demand a CUDA toolkit whenever torch is a CUDA build.
# Its headers are reached through a link, so that ccache sees the same commands in every checkout and environment.
set(torch_headers ${CMAKE_BINARY_DIR}/torch_headers)
file(CREATE_LINK ${TORCH_DIR}/include ${torch_headers} SYMBOLIC)
include_directories(SYSTEM ${torch_headers} ${torch_headers}/torch/csrc/api/include)
link_libraries(-L${TORCH_DIR}/lib c10 torch_cpu)

add_library(precompiled OBJECT ${NPU_ROOT}/csrc/ascend/vendors.cpp)
target_precompile_headers(precompiled PRIVATE <precompiled.h>)

function(npu_library name)
  add_library(${name} SHARED ${ARGN})
  target_precompile_headers(${name} REUSE_FROM precompiled)
  # A precompiled header serves only files with the same definitions.
  set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  target_link_libraries(${name} PRIVATE precompiled ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE -Wl,-z,defs -Wl,-Bsymbolic-functions)
endfunction()

# Compiles some of a list's files as one, so that the calls between them are inlined. Every operator runs through these.
# Unlike UNITY_BUILD this names no absolute path, which would defeat ccache.
function(compile_as_one sources)
  if(NPU_SANITIZE)
    return()
  endif()
  foreach(file ${ARGN})
    list(REMOVE_ITEM ${sources} ${NPU_ROOT}/csrc/${file}.cpp)
    string(APPEND includes "#include \"${file}.cpp\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/${sources}_launch_path.cpp CONTENT "${includes}")
  set_source_files_properties(${CMAKE_BINARY_DIR}/${sources}_launch_path.cpp PROPERTIES COMPILE_OPTIONS -O3)
  set(${sources} ${${sources}} ${CMAKE_BINARY_DIR}/${sources}_launch_path.cpp PARENT_SCOPE)
endfunction()

# Operators are left as they are: they only call ATen, which is not instrumented either.
function(sanitize target)
  if(NPU_SANITIZE)
    file(GLOB managers ${ARGN})
    set_property(SOURCE ${managers} APPEND PROPERTY COMPILE_OPTIONS
      -fsanitize=${NPU_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -Wno-error)
    set_property(SOURCE ${managers} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
    target_link_options(${target} PRIVATE -fsanitize=${NPU_SANITIZE})
  endif()
endfunction()
