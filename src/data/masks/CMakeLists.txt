candor_layer(masks FOLDERS ../readers/masks PUBLIC candor_data)
# Their loops over pixels are vectorised only at -O3.
set_source_files_properties(masks.cpp near_copies.cpp warp.cpp PROPERTIES COMPILE_OPTIONS -O3)
