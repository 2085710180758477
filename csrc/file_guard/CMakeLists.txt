# The library that a dry run preloads: see Note [The program's view of files]. Every process of the run loads it, so it
# links neither torch nor libstdc++, of which the program may need another version.
add_library(file_guard SHARED)
npu_unit(file_guard file_guard HOT FILES *.cpp)
set_target_properties(file_guard PROPERTIES LINK_LIBRARIES "${CMAKE_DL_LIBS}")
target_compile_options(file_guard PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics -ftls-model=initial-exec
                                          -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
target_link_options(file_guard PRIVATE -Wl,--as-needed -Wl,-z,defs -Wl,-z,now -Wl,-z,nodelete)
install(TARGETS file_guard DESTINATION _sim/preload)
