pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
candor_layer(formats PUBLIC candor_diag nlohmann_json::nlohmann_json PRIVATE PkgConfig::UTF8PROC PkgConfig::XXHASH)
