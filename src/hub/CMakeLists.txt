# -DCMAKE_DISABLE_FIND_PACKAGE_CURL=ON builds without it.
find_package(CURL 7.85)
find_package(OpenSSL 1.1 COMPONENTS Crypto)
if(CURL_FOUND AND OPENSSL_FOUND)
  candor_layer(hub EXCLUDE download_stub.cpp PUBLIC candor_formats PRIVATE CURL::libcurl OpenSSL::Crypto Threads::Threads)
else()
  candor_layer(hub EXCLUDE download_curl.cpp PUBLIC candor_formats PRIVATE Threads::Threads)
endif()

# The downloader stays a separate object file, so that a program can link the stub in its place.
set_target_properties(candor_hub PROPERTIES UNITY_BUILD OFF)
