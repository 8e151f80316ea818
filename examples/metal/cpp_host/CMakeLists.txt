cmake_minimum_required(VERSION 3.22)
project(exp CXX)

find_package(TT-Metalium REQUIRED)
add_executable(exp main.cpp)
target_link_libraries(exp PRIVATE TT::Metalium)
