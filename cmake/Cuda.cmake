# Sets CANDOR_NVCC if there is a CUDA compiler. Our CUDA sources see no torch, and their runtime is linked statically,
# so a build that has them still starts on a machine with no driver.
option(CANDOR_CUDA "Compile the CUDA kernels, if nvcc is found" ON)
set(CANDOR_CUDA_ARCHITECTURES "75;80;90;100;120" CACHE STRING "Compute capabilities to compile for; the last also as PTX")

if(CANDOR_CUDA)
  find_program(CANDOR_NVCC nvcc)
endif()
if(CANDOR_NVCC)
  cmake_path(GET CANDOR_NVCC PARENT_PATH folder)
  find_library(CANDOR_CUDART cudart_static REQUIRED HINTS "${folder}/../targets/x86_64-linux/lib" "${folder}/../lib64")
  find_path(CANDOR_CUDA_HEADERS cuda_runtime.h REQUIRED HINTS "${folder}/../targets/x86_64-linux/include" "${folder}/../include")
else()
  message(STATUS "Building without CUDA kernels: on a GPU, elementary operations stand in for them")
endif()

# candor_cuda_source(TARGET FILE): by a command of its own, since clang-tidy can't read nvcc's compile commands.
function(candor_cuda_source target file)
  set(flags -std=c++20 -O2 --fmad=false -ccbin "${CMAKE_CXX_COMPILER}" -Xcompiler=-fPIC)
  foreach(architecture IN LISTS CANDOR_CUDA_ARCHITECTURES)
    list(APPEND flags -gencode arch=compute_${architecture},code=sm_${architecture})
  endforeach()
  list(GET CANDOR_CUDA_ARCHITECTURES -1 newest)
  list(APPEND flags -gencode arch=compute_${newest},code=compute_${newest})
  if(CANDOR_WERROR)
    list(APPEND flags --Werror=all-warnings)
  endif()
  cmake_path(GET file STEM stem)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${stem}.cu.o")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CANDOR_NVCC}" ${flags} -I "${PROJECT_SOURCE_DIR}/src" -isystem "${CANDOR_CUDA_HEADERS}" -MD -MF
            "${object}.d" -c "${CMAKE_CURRENT_SOURCE_DIR}/${file}" -o "${object}"
    DEPENDS "${file}"
    DEPFILE "${object}.d"
    VERBATIM)
  target_sources(${target} PRIVATE "${object}")
  target_link_libraries(${target} PRIVATE "${CANDOR_CUDART}" Threads::Threads ${CMAKE_DL_LIBS} rt)
endfunction()
