pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
candor_layer(chat PUBLIC candor_engine PRIVATE PkgConfig::UTF8PROC)
