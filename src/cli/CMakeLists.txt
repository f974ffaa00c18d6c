candor_layer(cli EXCLUDE main.cpp PUBLIC candor_commands candor_report candor_classify candor_video candor_segment candor_chat
                                         candor_caffe candor_detect candor_doctor)
file(GLOB scripts CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/packaging/completions/*")
candor_embed(candor_cli completions.inc ${scripts})

add_executable(candor main.cpp)
target_link_libraries(candor PRIVATE candor_cli)
add_dependencies(candor candor_guard)
candor_warnings(candor)
set_target_properties(candor PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
