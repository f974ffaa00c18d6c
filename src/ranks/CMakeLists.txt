candor_layer(ranks PUBLIC candor_formats candor_torch PRIVATE Threads::Threads)
target_compile_definitions(candor_ranks PRIVATE USE_DISTRIBUTED)
# stubs/ redeclares Gloo's classes, so only this source may see it.
set_source_files_properties(gloo_backend.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS USE_C10D_GLOO
                            COMPILE_OPTIONS "-isystem${CMAKE_CURRENT_SOURCE_DIR}/stubs")

# The nccl.h beside pip's torch comes first: the layout of libtorch's classes depends on its version.
get_target_property(torch_libraries candor_torch INTERFACE_LINK_LIBRARIES)
list(GET torch_libraries 0 torch_library)
cmake_path(GET torch_library PARENT_PATH torch_folder)
if(CANDOR_NVCC)
  find_path(CANDOR_NCCL_HEADERS nccl.h HINTS "${torch_folder}/../../nvidia/nccl/include" "${CANDOR_CUDA_HEADERS}")
endif()

# A variant that can't be linked is still compiled, so that it can't rot.
add_library(ranks_no_nccl OBJECT nccl/absent.cpp)
set(variants ranks_no_nccl)
if(CANDOR_NVCC AND CANDOR_NCCL_HEADERS)
  add_library(ranks_nccl OBJECT nccl/group.cpp)
  target_include_directories(ranks_nccl SYSTEM PRIVATE "${CANDOR_NCCL_HEADERS}" "${CANDOR_CUDA_HEADERS}")
  # libtorch's headers for NCCL read those of cuBLAS and cuSPARSE, which pip puts beside it.
  file(GLOB pip_headers "${torch_folder}/../../nvidia/*/include")
  target_include_directories(ranks_nccl SYSTEM PRIVATE ${pip_headers})
  target_compile_definitions(ranks_nccl PRIVATE USE_DISTRIBUTED USE_C10D_NCCL C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
  list(APPEND variants ranks_nccl)
endif()
foreach(variant IN LISTS variants)
  target_include_directories(${variant} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(${variant} PRIVATE candor_torch)
  candor_warnings(${variant})
  candor_cold(${variant})
endforeach()
if(TARGET ranks_nccl AND CANDOR_TORCH_HAS_CUDA)
  target_sources(candor_ranks PRIVATE $<TARGET_OBJECTS:ranks_nccl>)
else()
  target_sources(candor_ranks PRIVATE $<TARGET_OBJECTS:ranks_no_nccl>)
endif()
candor_cold(candor_ranks)
