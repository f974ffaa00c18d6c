pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
candor_layer(formats PUBLIC candor_diag nlohmann_json::nlohmann_json PRIVATE PkgConfig::UTF8PROC PkgConfig::XXHASH)

# iconv is part of the C library, but where GNU libiconv is installed, its header is found first and needs its library.
find_library(ICONV_LIBRARY iconv)
if(ICONV_LIBRARY)
  target_link_libraries(candor_formats PRIVATE "${ICONV_LIBRARY}")
endif()
