file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(candor_cli OBJECT ${sources})
target_link_libraries(candor_cli PUBLIC candor_engine candor_report candor_video candor_segment candor_chat
                                        candor_caffe candor_detect candor_doctor)
candor_warnings(candor_cli)

add_executable(candor)
target_link_libraries(candor PRIVATE candor_cli)
add_dependencies(candor candor_guard)
set_target_properties(candor PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
