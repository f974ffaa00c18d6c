pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
candor_layer(weights PUBLIC candor_formats PRIVATE PkgConfig::LIBZIP)

if(CANDOR_TESTS)
  add_executable(convert_weights "${PROJECT_SOURCE_DIR}/tests/weights/convert_weights.cpp")
  target_link_libraries(convert_weights PRIVATE candor_weights)
  set_target_properties(convert_weights PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  candor_warnings(convert_weights)
endif()
