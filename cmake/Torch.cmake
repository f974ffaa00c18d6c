# Defines candor_torch, for conda's libtorch or the one in pip's wheel, and sets CANDOR_TORCH_FOLDER,
# CANDOR_TORCH_VERSION and CANDOR_TORCH_HAS_CUDA. It is installed too, for the projects that link candor.
# Torch's own TorchConfig.cmake is of no use: in a CUDA wheel it demands a CUDA toolkit, which we don't need.

set(CANDOR_TORCH_ROOT "" CACHE PATH "The folder with libtorch's include/ and lib/; empty to search for it")

# Looks where CMake looks for any library (CMAKE_PREFIX_PATH first), then asks the python on the PATH.
function(candor_find_torch_root result)
  find_library(library torch_cpu NO_CACHE)
  if(NOT library)
    find_package(Python3 QUIET COMPONENTS Interpreter)
    execute_process(
      COMMAND "${Python3_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('torch').origin)"
      OUTPUT_VARIABLE init_py OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    cmake_path(GET init_py PARENT_PATH package)
    find_library(library torch_cpu PATHS "${package}/lib" NO_DEFAULT_PATH NO_CACHE)
  endif()
  if(NOT library)
    message(FATAL_ERROR "Found no libtorch, and no torch in the python on the PATH. "
                        "Use ./dev, which installs it, or set CANDOR_TORCH_ROOT.")
  endif()
  file(REAL_PATH "${library}" library)  # conda's Python package holds only links to the libraries
  cmake_path(GET library PARENT_PATH folder)
  cmake_path(GET folder PARENT_PATH root)
  set(${result} "${root}" PARENT_SCOPE)
endfunction()

function(candor_check_torch_version root result)
  set(header "${root}/include/torch/headeronly/version.h")
  if(NOT EXISTS "${header}" OR NOT EXISTS "${root}/lib/libtorch_cpu.so")
    message(FATAL_ERROR "${root} holds no libtorch 2.10 or later. Set CANDOR_TORCH_ROOT to a folder that does.")
  endif()
  file(STRINGS "${header}" defines REGEX "^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${defines}")
  list(JOIN numbers "." version)
  if(version VERSION_LESS 2.10)
    message(FATAL_ERROR "candor needs libtorch 2.10 to 2.13, but ${root} holds ${version}.")
  elseif(version VERSION_GREATER_EQUAL 2.14)
    message(WARNING "candor is made for libtorch 2.10 to 2.13, and ${root} holds ${version}.")
  endif()
  message(STATUS "Found libtorch ${version}: ${root}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  set(${result} ${version} PARENT_SCOPE)
endfunction()

# A wheel also carries headers of fmt, oneDNN and protobuf, which would hide those of the versions that we link.
# So we see it through a folder of links to torch's own.
function(candor_torch_headers root result)
  set(headers "${root}/include")
  if(EXISTS "${root}/__init__.py")
    set(headers "${PROJECT_BINARY_DIR}/torch-${CANDOR_TORCH_VERSION}")
    file(MAKE_DIRECTORY "${headers}")
    foreach(folder ATen c10 caffe2 torch)
      file(CREATE_LINK "${root}/include/${folder}" "${headers}/${folder}" SYMBOLIC)
    endforeach()
  endif()
  set(${result} "${headers}" "${headers}/torch/csrc/api/include" PARENT_SCOPE)
endfunction()

# at::parallel_for is a template: without -fopenmp it silently runs on one thread. Linking with -fopenmp would take
# the compiler's runtime, which need not be torch's, and two runtimes are two pools. So we link the one beside libtorch,
# if there is one (conda's libgomp.so.1 leads to LLVM's libomp).
function(candor_use_torch_openmp root)
  target_compile_options(candor_torch INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp>)
  if(EXISTS "${root}/lib/libgomp.so.1")
    target_link_libraries(candor_torch INTERFACE "${root}/lib/libgomp.so.1")
  else()
    target_link_options(candor_torch INTERFACE -fopenmp)
  endif()
endfunction()

# The CUDA kernels register themselves as their library loads. --as-needed would drop it where we name no symbol of it.
set(CMAKE_LINK_LIBRARY_USING_always_loaded "LINKER:--push-state,--no-as-needed" "<LINK_ITEM>" "LINKER:--pop-state")
set(CMAKE_LINK_LIBRARY_USING_always_loaded_SUPPORTED TRUE)

block(PROPAGATE CANDOR_TORCH_FOLDER CANDOR_TORCH_VERSION CANDOR_TORCH_HAS_CUDA)
  set(root "${CANDOR_TORCH_ROOT}")
  if(NOT root)
    candor_find_torch_root(root)
  endif()
  set(CANDOR_TORCH_FOLDER "${root}")
  candor_check_torch_version("${root}" CANDOR_TORCH_VERSION)
  candor_torch_headers("${root}" headers)

  add_library(candor_torch INTERFACE)
  target_include_directories(candor_torch SYSTEM INTERFACE ${headers})
  target_compile_definitions(candor_torch INTERFACE _GLIBCXX_USE_CXX11_ABI=1)
  target_link_libraries(candor_torch INTERFACE "${root}/lib/libtorch_cpu.so" "${root}/lib/libc10.so")
  if(EXISTS "${root}/lib/libtorch_cuda.so")
    target_link_libraries(candor_torch INTERFACE "$<LINK_LIBRARY:always_loaded,${root}/lib/libtorch_cuda.so>"
                                                 "${root}/lib/libc10_cuda.so")
    set(CANDOR_TORCH_HAS_CUDA ON)
  endif()
  candor_use_torch_openmp("${root}")
endblock()
