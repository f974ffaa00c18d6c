cmake_minimum_required(VERSION 3.25)
project(candor VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(CANDOR_TESTS "Build the tests" ON)
option(CANDOR_WERROR "Treat compiler warnings as errors" OFF)
option(CMAKE_UNITY_BUILD "Compile a folder's sources a dozen at a time, which reads the heavy headers less often" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

include(cmake/Targets.cmake)
include(cmake/Closures.cmake)
include(cmake/Dependencies.cmake)

if(CANDOR_TESTS)
  enable_testing()
  find_package(GTest CONFIG REQUIRED)
endif()

# Each folder of src/ with a CMakeLists.txt is a layer. Their order does not matter.
file(GLOB_RECURSE layer_files CONFIGURE_DEPENDS src/*/CMakeLists.txt)
foreach(file IN LISTS layer_files)
  cmake_path(GET file PARENT_PATH layer)
  add_subdirectory("${layer}")
endforeach()
set_target_properties(candor_diag candor_rules PROPERTIES POSITION_INDEPENDENT_CODE ON)  # the guard links them
foreach(layer diag config hub report device data nn engine commands task_classify video classify segment chat
              caffe_definition caffe_layers caffe_net caffe detect doctor cli)
  candor_cold(candor_${layer})
endforeach()
if(CANDOR_TESTS)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/planted)
  add_subdirectory(tests/simulated_cuda)
endif()

include(cmake/Install.cmake)
