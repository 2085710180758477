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
# conda's torch keeps most of them with the environment's other headers.
find_path(TORCH_INCLUDE_DIR ATen/ATen.h PATHS ${TORCH_DIR}/include ${TORCH_DIR}/../../../../include
          NO_DEFAULT_PATH NO_CACHE REQUIRED)
set(torch_headers ${CMAKE_BINARY_DIR}/torch_headers)
set(kineto_headers ${CMAKE_BINARY_DIR}/kineto_headers)
file(CREATE_LINK ${TORCH_INCLUDE_DIR} ${torch_headers} SYMBOLIC)
file(CREATE_LINK ${TORCH_DIR}/include/kineto ${kineto_headers} SYMBOLIC)
include_directories(SYSTEM ${torch_headers} ${torch_headers}/torch/csrc/api/include)
set(python_headers ${CMAKE_BINARY_DIR}/python_headers)
file(CREATE_LINK ${PYTHON_INCLUDE_DIR} ${python_headers} SYMBOLIC)
link_libraries(-L${TORCH_DIR}/lib c10 torch_cpu)

file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/empty.cpp CONTENT "")
add_library(precompiled OBJECT EXCLUDE_FROM_ALL ${CMAKE_BINARY_DIR}/empty.cpp)
target_precompile_headers(precompiled PRIVATE <precompiled.h>)
if(CCACHE)
  set_property(TARGET precompiled PROPERTY CXX_COMPILER_LAUNCHER
               sh ${NPU_ROOT}/cmake/remove_old_pch.sh ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

function(npu_library name kind)
  add_library(${name} ${kind})
  target_precompile_headers(${name} REUSE_FROM precompiled)
  # A precompiled header serves only files with the same definitions.
  set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE -Wl,-Bsymbolic-functions $<$<STREQUAL:${kind},SHARED>:-Wl,-z,defs>)
endfunction()

# Note [Files are compiled in units]
# A file that sees ATen's headers spends seconds instantiating their templates, even when they are precompiled. So the
# files that match some patterns are compiled as one, which also inlines the calls between them. Names in their unnamed
# namespaces must differ. Unlike UNITY_BUILD this names no absolute path, which would defeat ccache.
#
#   HOT        is on the path of every operator. Other code is glue, where optimising costs time and gains none
#   SANITIZED  manages memory or threads. Operators only call ATen, which is not instrumented either
function(npu_unit target name)
  cmake_parse_arguments(PARSE_ARGV 2 unit "HOT;SANITIZED" "" "FILES;GENERATED;OPTIONS")
  if(unit_FILES)
    file(GLOB files RELATIVE ${NPU_ROOT}/csrc CONFIGURE_DEPENDS ${unit_FILES})
  endif()
  foreach(file ${files} ${unit_GENERATED})
    string(APPEND includes "#include \"${file}\"\n")
  endforeach()
  set(source ${CMAKE_BINARY_DIR}/units/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "${includes}")
  target_sources(${target} PRIVATE ${source})

  # GCC takes a file that is included for a header, which should not use an unnamed namespace.
  set(options ${unit_OPTIONS} $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  if(unit_SANITIZED AND NPU_SANITIZE)
    list(APPEND options -fsanitize=${NPU_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -Wno-error)
    set_property(SOURCE ${source} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
    target_link_options(${target} PRIVATE -fsanitize=${NPU_SANITIZE})
  elseif(unit_HOT)
    list(APPEND options -O3)
  else()
    list(APPEND options -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  endif()
  list(TRANSFORM unit_GENERATED PREPEND ${CMAKE_BINARY_DIR}/)
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${options}" OBJECT_DEPENDS "${unit_GENERATED}")
endfunction()
