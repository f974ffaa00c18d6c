# A libtorch with CUDA has registered its own device.
if(CANDOR_TORCH_HAS_CUDA)
  return()
endif()
set(source "${PROJECT_SOURCE_DIR}/src")

# It has the driver's name, so that candor finds it as that.
add_library(simulated_cuda SHARED device.cpp driver.cpp grid.cpp habits.cpp kernels.cpp memory.cpp recurrent.cpp
                                  runtime.cpp transfers.cpp)
target_include_directories(simulated_cuda PUBLIC .)
target_link_libraries(simulated_cuda PUBLIC candor_torch)
set_target_properties(simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

# candor's sources that need CUDA's headers get those of shims/. They come first, so the linker never takes the ones
# in the layers' libraries.
add_executable(candor_on_simulated_cuda "${source}/cli/main.cpp" "${source}/device/cuda/graph.cpp"
               "${source}/ops/cuda/stream.cpp" "${source}/ranks/nccl/group.cpp" boxes.cpp collectives.cpp)
target_include_directories(candor_on_simulated_cuda BEFORE PRIVATE shims)
target_include_directories(candor_on_simulated_cuda SYSTEM PRIVATE "${source}/ranks/stubs")
target_compile_definitions(candor_on_simulated_cuda PRIVATE USE_DISTRIBUTED USE_C10D_GLOO)
target_link_libraries(candor_on_simulated_cuda PRIVATE candor_cli simulated_cuda)
set_source_files_properties(boxes.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off" SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(candor_on_simulated_cuda PROPERTIES OUTPUT_NAME candor)

foreach(target simulated_cuda candor_on_simulated_cuda)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/simulated"
                                             RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/simulated")
  candor_warnings(${target})
  candor_cold(${target})
endforeach()

# `candor run` looks for the guard beside the program's folder.
foreach(folder lib share)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/${folder}" "${PROJECT_BINARY_DIR}/tests/${folder}" SYMBOLIC)
endforeach()
