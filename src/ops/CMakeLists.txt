find_package(hwy CONFIG REQUIRED)
candor_layer(ops PUBLIC candor_diag candor_torch PRIVATE hwy::hwy)

# The x86 ones would compile to the same code as another target does, and the others' vectors can't be kept in arrays.
set(unused "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV)")
target_compile_definitions(candor_ops PRIVATE ${unused})
if(TARGET ops_test)
  set_source_files_properties("${PROJECT_SOURCE_DIR}/tests/ops/sequence_test.cpp" PROPERTIES COMPILE_DEFINITIONS ${unused})
endif()
