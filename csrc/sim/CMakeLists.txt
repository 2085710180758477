# The simulator, laid out as a toolkit. It also builds on its own, given TORCH_DIR and the PYTHON_ paths of common.cmake.
cmake_minimum_required(VERSION 3.24)
if(NOT PROJECT_NAME)
  project(npusim CXX)
endif()
include(../../cmake/common.cmake)

# The simulator includes the installed npusim_op.h, which finds the interface's declarations under _detail/.
file(CREATE_LINK ${NPU_ROOT}/csrc ${CMAKE_BINARY_DIR}/_detail SYMBOLIC)

# The chip profiles become tables, and a listing that the command line reads without loading the simulator.
file(GLOB_RECURSE profiles CONFIGURE_DEPENDS chips/*.yaml ${NPU_ROOT}/tools/chipgen/*.py)
set(chips ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${chips}/chips.cpp ${chips}/chips.json
  COMMAND ${PYTHON_EXECUTABLE} -B -m chipgen ${CMAKE_CURRENT_SOURCE_DIR}/chips ${chips}
  DEPENDS ${profiles}
  WORKING_DIRECTORY ${NPU_ROOT}/tools
  COMMENT "Generating the chip profiles")
install(FILES ${chips}/chips.json DESTINATION _sim)

# One library holds it all, and the toolkit's other names lead to that one.
file(GLOB_RECURSE simulator CONFIGURE_DEPENDS *.cpp)
compile_as_one(simulator sim/aclnn/call sim/aclnn/descriptors sim/aclnn/executors sim/aclnn/phases sim/aclnn/results
               sim/ops/shapes sim/runtime/device sim/runtime/memory sim/runtime/stream)
npu_library(ascendcl ${simulator} ${chips}/chips.cpp)
# Reports read Python's frames. That takes the headers for their layouts, and links nothing.
set(python_headers ${CMAKE_BINARY_DIR}/python_headers)
file(CREATE_LINK ${PYTHON_INCLUDE_DIR} ${python_headers} SYMBOLIC)
set_source_files_properties(runtime/python.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${python_headers}")
sanitize(ascendcl runtime/*.cpp aclnn/*.cpp check/*.cpp chips/*.cpp faults/*.cpp)
set_target_properties(ascendcl PROPERTIES INSTALL_RPATH "$ORIGIN/../../../torch/lib")
install(TARGETS ascendcl DESTINATION _sim/lib64)

set(empty ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
file(CONFIGURE OUTPUT ${empty} CONTENT "")
foreach(name opapi nnopbase hccl acl_op_compiler acl_tdt_channel ge_runner graph)
  add_library(${name} SHARED ${empty})
  target_link_libraries(${name} PRIVATE -Wl,--no-as-needed ascendcl)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS ${name} DESTINATION _sim/lib64)
endforeach()

# torch_npu insists on these directories, and a wheel cannot hold an empty one.
foreach(directory opp runtime compiler)
  install(FILES ${empty} DESTINATION _sim/${directory} RENAME placeholder)
endforeach()
