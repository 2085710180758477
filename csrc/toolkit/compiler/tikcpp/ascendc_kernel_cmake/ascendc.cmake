# ascendc_library and its kin, for the simulator. Configure inside `npu-backend run`, which sets ASCEND_HOME_PATH.
#
# A library has a function aclrtlaunch_NAME for each kernel, and gives those who link it a header of that name.
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}" npusim_here)
get_filename_component(npusim_toolkit "${npusim_here}/../../.." ABSOLUTE)
set(NPUSIM_TOOLKIT "${npusim_toolkit}" CACHE INTERNAL "The simulator's directory")
if(DEFINED ENV{_NPU_BACKEND_PYTHON})
  set(NPUSIM_PYTHON "$ENV{_NPU_BACKEND_PYTHON}" CACHE INTERNAL "The Python that has npu_backend")
elseif(NOT NPUSIM_PYTHON)
  message(FATAL_ERROR "This is the ascendc.cmake of npu_backend's simulator: run cmake inside `npu-backend run`")
endif()

execute_process(
  COMMAND "${NPUSIM_PYTHON}" -c "from npu_tools._ascendc import bisheng; print(*bisheng.runtime_libraries(), sep=';', end='')"
  OUTPUT_VARIABLE npusim_libraries COMMAND_ERROR_IS_FATAL ANY)
list(TRANSFORM npusim_libraries REPLACE "^-(.* .*)$" "-\"\\1\"")  # CMake passes a flag to the shell as it is
set(NPUSIM_LIBRARIES "${npusim_libraries}" CACHE INTERNAL "What links the simulator")

# Host code gets our headers of torch_npu and of the toolkit. With them, it needs none of these libraries.
include_directories(BEFORE "${NPUSIM_TOOLKIT}/../include" "${NPUSIM_TOOLKIT}/include")
link_directories("${NPUSIM_TOOLKIT}/lib64")
foreach(npusim_name torch_npu tiling_api register platform ascendalog runtime c_sec host_intf_pub)
  if(NOT TARGET ${npusim_name})
    add_library(${npusim_name} INTERFACE IMPORTED)
  endif()
endforeach()

function(ascendc_library target)
  cmake_parse_arguments(PARSE_ARGV 1 given "STATIC;SHARED" "" "")
  set(headers "${CMAKE_BINARY_DIR}/include/${target}")
  file(MAKE_DIRECTORY "${headers}")
  foreach(kind DEFINITIONS INCLUDES OPTIONS)
    set(${kind} "$<TARGET_GENEX_EVAL:${target},$<TARGET_PROPERTY:${target},ASCENDC_${kind}>>")
  endforeach()

  set(objects)
  foreach(source IN LISTS given_UNPARSED_ARGUMENTS)
    get_filename_component(source "${source}" ABSOLUTE)
    if(source MATCHES "\\.(h|hpp)$")
      continue()
    endif()
    get_filename_component(stem "${source}" NAME_WE)
    list(LENGTH objects number)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}_${number}_${stem}.o")
    set(declarations "${headers}/launchers_${number}.h")
    add_custom_command(
      OUTPUT "${object}"
      BYPRODUCTS "${declarations}"
      COMMAND "${NPUSIM_PYTHON}" -m npu_tools._ascendc.launchers "${source}" "${object}" "${declarations}"
              "${DEFINITIONS}" "${INCLUDES}" "${OPTIONS}"
      DEPENDS "${source}"
      DEPFILE "${object}.d"
      COMMENT "Compiling the Ascend C of ${source}"
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  if(NOT objects)
    message(FATAL_ERROR "ascendc_library(${target}) needs a source")
  endif()

  if(given_SHARED)
    add_library(${target} SHARED ${objects})
  else()
    add_library(${target} STATIC ${objects})
  endif()
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${headers}>"
                             "$<BUILD_INTERFACE:${NPUSIM_TOOLKIT}/../include>" "$<BUILD_INTERFACE:${NPUSIM_TOOLKIT}/include>")
  # As properties, so that the project may use either form of target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${NPUSIM_LIBRARIES})
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${NPUSIM_LIBRARIES})
endfunction()

function(ascendc_compile_definitions target)
  list(FILTER ARGN EXCLUDE REGEX "^(PRIVATE|PUBLIC|INTERFACE|-D|)$")
  # A generator expression may give a definition, or nothing.
  foreach(definition IN LISTS ARGN)
    set_property(TARGET ${target} APPEND PROPERTY ASCENDC_DEFINITIONS "--define=${definition}")
  endforeach()
endfunction()

function(ascendc_include_directories target)
  list(FILTER ARGN EXCLUDE REGEX "^(PRIVATE|PUBLIC|INTERFACE|)$")
  foreach(directory IN LISTS ARGN)
    if(NOT directory MATCHES "^\\$<")
      get_filename_component(directory "${directory}" ABSOLUTE)
    endif()
    set_property(TARGET ${target} APPEND PROPERTY ASCENDC_INCLUDES "$<$<BOOL:${directory}>:-I${directory}>")
  endforeach()
endfunction()

function(ascendc_compile_options target)
  list(FILTER ARGN EXCLUDE REGEX "^(PRIVATE|PUBLIC|INTERFACE)$")
  set_property(TARGET ${target} APPEND PROPERTY ASCENDC_OPTIONS ${ARGN})
endfunction()
