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
set(chips ${CMAKE_BINARY_DIR}/generated/chips)
add_custom_command(
  OUTPUT ${chips}/chips.cpp ${chips}/chips.json
  COMMAND ${PYTHON_EXECUTABLE} -B -m chipgen ${CMAKE_CURRENT_SOURCE_DIR}/chips ${chips}
  DEPENDS ${profiles}
  WORKING_DIRECTORY ${NPU_ROOT}/tools
  COMMENT "Generating the chip profiles")
install(FILES ${chips}/chips.json DESTINATION _sim)

# One library holds it all, and the toolkit's other names lead to that one.
npu_library(ascendcl SHARED)
npu_unit(ascendcl sim_launch INLINED SANITIZED FILES aclnn/*.cpp base/*.cpp chips/*.cpp graph/*.cpp runtime/*.cpp)
# Reports read Python's frames. That takes the headers for their layouts, and links nothing.
npu_unit(ascendcl sim_observers SANITIZED
         FILES *.cpp observers/check/*.cpp observers/faults/*.cpp observers/nan/*.cpp observers/task_queue/*.cpp
               observers/host_memory/*.cpp observers/timeline/*.cpp observers/waits/*.cpp host/*.cpp
         OPTIONS -isystem ${python_headers})
npu_unit(ascendcl sim_hccl FILES hccl/*.cpp)
npu_unit(ascendcl sim_dry FILES observers/dry/*.cpp)
npu_unit(ascendcl sim_chips GENERATED generated/chips/chips.cpp)
# Without -fno-trapping-math, which changes no result, the loop that rounds to float16 is not vectorised.
npu_unit(ascendcl sim_shared INLINED FILES ops/*.cpp OPTIONS -include precompiled.h -fno-trapping-math)
file(GLOB aten_operators CONFIGURE_DEPENDS ops/aten/*.cpp)
npu_three_units(ascendcl sim_aten FILES ${aten_operators})
npu_unit(ascendcl sim_ascendc FILES ascendc/*.cpp OPTIONS -ftree-vectorize)
npu_unit(ascendcl sim_fused FILES ops/fused/*.cpp atb/*.cpp)
npu_unit(ascendcl sim_legacy FILES ops/legacy/*.cpp custom/*.cpp)
npu_unit(ascendcl sim_triton HOT SANITIZED FILES triton/*.cpp)
if(PROJECT_NAME STREQUAL "npusim")
  npu_check_units(${CMAKE_CURRENT_SOURCE_DIR})
endif()
target_link_libraries(ascendcl PRIVATE vendors)
set_target_properties(ascendcl PROPERTIES INSTALL_RPATH "$ORIGIN/../../../torch/lib")
install(TARGETS ascendcl DESTINATION _sim/lib64)
install(DIRECTORY ascendc/include/ DESTINATION _sim/include/ascendc)

# A library with no function has no table for unwinding, and torch warns of that when it records a stack.
set(stub ${CMAKE_CURRENT_BINARY_DIR}/stub.cpp)
file(CONFIGURE OUTPUT ${stub} CONTENT "void stub() {}\n")
foreach(name opapi nnopbase hccl hcomm acl_op_compiler acl_tdt_channel ge_runner graph ascend_hal msprofiler atb)
  add_library(${name} SHARED ${stub})
  target_link_libraries(${name} PRIVATE -Wl,--no-as-needed ascendcl)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS ${name} DESTINATION _sim/lib64)
endforeach()

# torch_npu insists on these directories, and a wheel cannot hold an empty one.
set(placeholder ${CMAKE_CURRENT_BINARY_DIR}/placeholder)
file(CONFIGURE OUTPUT ${placeholder} CONTENT "")
foreach(directory opp runtime compiler)
  install(FILES ${placeholder} DESTINATION _sim/${directory})
endforeach()

# Programs read the toolkit's version from this file. npu_tools/_toolkit/home.py serves the older ones.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS chips/toolkits.yaml)
file(STRINGS chips/toolkits.yaml toolkits REGEX "^[0-9].*:$")
list(GET toolkits -1 latest)
string(REPLACE ":" "" latest ${latest})
set(version_file ${CMAKE_CURRENT_BINARY_DIR}/ascend_toolkit_install.info)
file(CONFIGURE OUTPUT ${version_file} CONTENT "version=${latest}\n")
install(FILES ${version_file} DESTINATION _sim/${CMAKE_SYSTEM_PROCESSOR}-linux)
