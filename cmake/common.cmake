# How the backend and the simulator are both compiled.
include_guard(GLOBAL)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH NPU_ROOT)
include(${NPU_ROOT}/cmake/units.cmake)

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

# The backend and the simulator search for operator packages alike.
add_library(vendors OBJECT)
npu_unit(vendors vendors FILES ${NPU_ROOT}/csrc/ascend/vendors.cpp)
