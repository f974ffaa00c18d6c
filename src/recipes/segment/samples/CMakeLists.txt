candor_layer(segment_samples PUBLIC candor_engine candor_media)
# Their loops over pixels are vectorised only at -O3.
set_source_files_properties(pixels.cpp masks.cpp alike.cpp near_copies.cpp warp.cpp PROPERTIES COMPILE_OPTIONS -O3)
