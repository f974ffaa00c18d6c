add_library(planted_faults MODULE planted_faults.cpp)
target_link_libraries(planted_faults PRIVATE candor_torch)
candor_warnings(planted_faults)
candor_cold(planted_faults)

add_library(pretend_machine SHARED pretend_machine.cpp)
set_target_properties(pretend_machine PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
candor_warnings(pretend_machine)

# The stub comes first, so the linker never takes the real download from its library.
add_executable(candor_without_downloads "${PROJECT_SOURCE_DIR}/src/hub/download_stub.cpp"
                                        "${PROJECT_SOURCE_DIR}/src/cli/main.cpp")
target_link_libraries(candor_without_downloads PRIVATE candor_cli)

set_target_properties(planted_faults pretend_machine candor_without_downloads PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests"
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
