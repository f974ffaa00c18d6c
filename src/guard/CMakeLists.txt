# Python loads it, and supplies the symbols of python.h. The package compiles the same sources for any other torch.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(candor_guard MODULE ${sources})
target_link_libraries(candor_guard PRIVATE candor_rules)
target_link_options(candor_guard PRIVATE LINKER:--exclude-libs,ALL)
candor_warnings(candor_guard)
set_target_properties(candor_guard PROPERTIES
  PREFIX "" OUTPUT_NAME guard LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/candor"
  CXX_VISIBILITY_PRESET hidden UNITY_BUILD_BATCH_SIZE 0)

get_target_property(libraries candor_torch INTERFACE_LINK_LIBRARIES)
list(GET libraries 0 libtorch)
file(WRITE "${PROJECT_BINARY_DIR}/lib/candor/guard.torch" "${CANDOR_TORCH_VERSION}\n${libtorch}\n")

# `candor run` finds both folders from its own place, in a build folder as in an installation.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/candor")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python" "${PROJECT_BINARY_DIR}/share/candor/python" SYMBOLIC)
install(TARGETS candor_guard LIBRARY DESTINATION lib/candor)
install(FILES "${PROJECT_BINARY_DIR}/lib/candor/guard.torch" DESTINATION lib/candor)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/python" DESTINATION share/candor PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../diag ../rules ../guard DESTINATION share/candor/src FILES_MATCHING PATTERN *.h PATTERN *.cpp)
