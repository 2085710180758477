# Note [Files are compiled in units]
# A file that sees ATen's headers spends seconds instantiating their templates, even when they are precompiled. So the
# files that match some patterns are compiled as one, which also inlines the calls between them. Names in their unnamed
# namespaces must differ. Unlike UNITY_BUILD this names no absolute path, which would defeat ccache.
#
#   FILES      patterns for its files, from which those that match EXCEPT are left out
#   GENERATED  more files, relative to the build directory
#   INLINED    is on the path of every operator. Its files include what they need: it has no precompiled header
#   HOT        serves many operators. Other code is glue, where optimising costs time and gains none
#   SANITIZED  manages memory or threads. Operators only call ATen, which is not instrumented either
function(npu_unit target name)
  cmake_parse_arguments(PARSE_ARGV 2 unit "HOT;INLINED;SANITIZED" "" "FILES;EXCEPT;GENERATED;OPTIONS")
  if(unit_FILES)
    file(GLOB files RELATIVE ${NPU_ROOT}/csrc CONFIGURE_DEPENDS ${unit_FILES})
  endif()
  if(unit_EXCEPT)
    file(GLOB others RELATIVE ${NPU_ROOT}/csrc ${unit_EXCEPT})
    list(REMOVE_ITEM files ${others})
  endif()
  foreach(file ${files})
    set_property(GLOBAL APPEND PROPERTY "npu_units_of_${file}" ${name})
  endforeach()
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
  elseif(unit_INLINED)
    # GCC's default limits leave even one-line accessors as calls, and it ignores others if it loads a precompiled header.
    # With more inlined, GCC 12 finds overlaps in std::string, and reads of a new SmallVector, that are not there.
    set(for_gcc --param=inline-unit-growth=100 --param=max-inline-insns-auto=80 -Wno-restrict -Wno-maybe-uninitialized)
    list(APPEND options -O3 "$<$<CXX_COMPILER_ID:GNU>:${for_gcc}>")
    set_property(SOURCE ${source} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  elseif(unit_HOT)
    list(APPEND options -O3)
  else()
    list(APPEND options -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  endif()
  list(TRANSFORM unit_GENERATED PREPEND ${CMAKE_BINARY_DIR}/)
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${options}" OBJECT_DEPENDS "${unit_GENERATED}")
endfunction()

# Three units, for files that would make too large a one. They are cut where the names reach f and n, so every name has
# a place, and a new file moves no other. `kind` is FILES or GENERATED, and the files follow it.
function(npu_three_units target name kind)
  foreach(file ${ARGN})
    cmake_path(GET file STEM stem)
    if(stem STRLESS "f")
      list(APPEND part_a-e ${file})
    elseif(stem STRLESS "n")
      list(APPEND part_f-m ${file})
    else()
      list(APPEND part_n-z ${file})
    endif()
  endforeach()
  foreach(part a-e f-m n-z)
    npu_unit(${target} ${name}_${part} ${kind} ${part_${part}})
  endforeach()
endfunction()

# Fails unless each source file under the directory is in exactly one unit. A file that only registers operators would
# otherwise be left out with no error from the linker.
function(npu_check_units directory)
  set(patterns *.c *.cc *.cpp *.cxx)
  list(TRANSFORM patterns PREPEND ${directory}/)
  file(GLOB_RECURSE files RELATIVE ${NPU_ROOT}/csrc CONFIGURE_DEPENDS ${patterns})
  foreach(file ${files})
    get_property(units GLOBAL PROPERTY "npu_units_of_${file}")
    list(LENGTH units count)
    if(count EQUAL 0)
      message(SEND_ERROR "csrc/${file} is in no unit. Add it to an npu_unit() in CMakeLists.txt")
    elseif(count GREATER 1)
      list(JOIN units ", " units)
      message(SEND_ERROR "csrc/${file} is in more than one unit: ${units}")
    endif()
  endforeach()
endfunction()
