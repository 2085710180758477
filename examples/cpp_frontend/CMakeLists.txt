# cmake -B build -DCMAKE_PREFIX_PATH="$(python -c 'from npu_backend import cpp_extension as e; print(e.cmake_prefix_path)')"
cmake_minimum_required(VERSION 3.24)
project(cpp_frontend CXX)

find_package(npu_backend REQUIRED)
add_executable(train train.cpp)
target_link_libraries(train PRIVATE npu_backend::npu_backend)
