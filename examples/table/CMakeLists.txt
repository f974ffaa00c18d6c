# Builds candor with one more recipe, against an installed candor. docs/extending.md walks through it.
cmake_minimum_required(VERSION 3.25)
project(candor_table LANGUAGES CXX)

find_package(candor 0.2 REQUIRED)

add_executable(candor-table main.cpp rows.cpp)
target_link_libraries(candor-table PRIVATE candor::candor)
