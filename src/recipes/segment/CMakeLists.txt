candor_layer(segment PUBLIC candor_engine candor_media candor_segment_samples)
# Their loops over pixels are vectorised only at -O3.
set_source_files_properties(segmenter.cpp scores.cpp run_lengths.cpp PROPERTIES COMPILE_OPTIONS -O3)
