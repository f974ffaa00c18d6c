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

# candor_cuda_variants(LAYER WITH WITHOUT): links the source WITH if libtorch has CUDA, and else WITHOUT. One that can't
# be linked is still compiled, so that it can't rot.
function(candor_cuda_variants layer with without)
  add_library(${layer}_without_cuda OBJECT ${without})
  target_include_directories(${layer}_without_cuda PRIVATE "${PROJECT_SOURCE_DIR}/src")
  if(CANDOR_NVCC)
    add_library(${layer}_with_cuda OBJECT ${with})
    target_include_directories(${layer}_with_cuda PRIVATE "${PROJECT_SOURCE_DIR}/src")
    target_include_directories(${layer}_with_cuda SYSTEM PRIVATE "${CANDOR_CUDA_HEADERS}")
    target_compile_definitions(${layer}_with_cuda PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
    target_link_libraries(${layer}_with_cuda PRIVATE candor_torch)
    candor_warnings(${layer}_with_cuda)
    candor_cold(${layer}_with_cuda)
  endif()
  if(CANDOR_NVCC AND CANDOR_TORCH_HAS_CUDA)
    target_sources(candor_${layer} PRIVATE $<TARGET_OBJECTS:${layer}_with_cuda>)
  else()
    target_sources(candor_${layer} PRIVATE $<TARGET_OBJECTS:${layer}_without_cuda>)
  endif()
endfunction()
