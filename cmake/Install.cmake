# `cmake --install`: the program, and what another project needs to link candor::candor. src/guard installs its own.
include(CMakePackageConfigHelpers)

# What a recipe of another project may include. Each is a promise, and docs/extending.md lists them.
set(public_headers
    cli/program.h commands/commands.h
    data/audit.h data/classes.h data/duplicates.h data/split.h diag/phrases.h
    engine/eval/interval.h engine/options.h engine/recipe.h
    engine/pretrained/foreign_weights.h engine/pretrained/state_dict.h
    formats/csv.h formats/digest.h formats/numbers.h media/decoded_image.h
    models/models.h nn/export.h nn/layers.h)

# Both load the very libraries that they were built with, wherever they are put. They get that search path at once:
# to change it later, CMake would pad it with an empty entry, which makes the loader search the working folder.
set_target_properties(candor candor_guard PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
# CMake leaves out folders inside the checkout, where a venv with torch may be.
set_property(TARGET candor candor_guard APPEND PROPERTY INSTALL_RPATH ${CMAKE_BUILD_RPATH} "${CANDOR_TORCH_FOLDER}/lib")
install(TARGETS candor RUNTIME DESTINATION bin)

install(FILES packaging/completions/bash.bash DESTINATION share/bash-completion/completions RENAME candor)
install(FILES packaging/completions/zsh.zsh DESTINATION share/zsh/site-functions RENAME _candor)
install(FILES packaging/completions/fish.fish DESTINATION share/fish/vendor_completions.d RENAME candor.fish)
install(DIRECTORY docs examples DESTINATION share/doc/candor)
install(FILES README.md LICENSE DESTINATION share/doc/candor)

candor_with_included(headers ${public_headers})
foreach(header IN LISTS headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES src/${header} DESTINATION include/candor/${folder})
endforeach()

get_property(layers GLOBAL PROPERTY CANDOR_LAYERS)
get_property(libraries GLOBAL PROPERTY CANDOR_LIBRARIES)
list(REMOVE_DUPLICATES libraries)
install(TARGETS ${layers} ARCHIVE DESTINATION lib/candor)

configure_package_config_file(cmake/candor-config.cmake.in candor-config.cmake INSTALL_DESTINATION lib/cmake/candor)
write_basic_package_version_file(candor-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/candor-config.cmake" "${PROJECT_BINARY_DIR}/candor-config-version.cmake"
              cmake/Torch.cmake DESTINATION lib/cmake/candor)

# The tests build the example against an installation. This target only gives the linter its compile commands.
if(CANDOR_TESTS)
  file(GLOB sources CONFIGURE_DEPENDS examples/table/*.cpp)
  add_library(example_table OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(example_table PRIVATE candor_cli)
  candor_warnings(example_table)
endif()
