# A candor with a sixth recipe, built against an installed one. docs/extending.md walks through it.
cmake_minimum_required(VERSION 3.25)
project(candor_table LANGUAGES CXX)

find_package(candor 0.1 REQUIRED)

add_executable(candor-table main.cpp model.cpp recipe.cpp rows.cpp samples.cpp)
target_link_libraries(candor-table PRIVATE candor::candor)
