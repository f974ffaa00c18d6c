# The conda package, for rattler-build. `./dev package` builds it; docs/install.md has the details.
context:
  version: 0.2.0
  git_url: ${{ env.get("CANDOR_GIT_URL", default="") }}

package:
  name: candor
  version: ${{ version }}

source:
  - if: git_url
    then:
      git: ${{ git_url }}
      rev: ${{ env.get("CANDOR_GIT_REV", default="HEAD") }}
    else:
      path: ../..

build:
  number: 0
  python:
    version_independent: true # conda puts candor.pth into the site-packages of whichever Python it installs
  script:
    file: build.sh
    env:
      CCACHE_DIR: ${{ env.get("CCACHE_DIR", default="") }}
      CMAKE_BUILD_PARALLEL_LEVEL: ${{ env.get("CANDOR_JOBS", default="2") }}

# The versions are those of environment.yml, which the tests run on.
requirements:
  build:
    - gcc_linux-64 =15.3.0
    - gxx_linux-64 =15.3.0
    - sysroot_linux-64 =2.28
    - cmake =4.4.4
    - ninja =1.13.2
    - ccache =4.14
    - pkg-config =0.29.2
    - patchelf
  host:
    - libtorch =2.13.0 cpu_mkl*
    - ffmpeg =9.0.2 lgpl*
    - fmt =12.1.0
    - hdf5 =2.2.0 nompi*
    - libcurl =8.23.0
    - libhwy =1.4.0
    - libjpeg-turbo =3.2.0
    - libpng =1.6.59
    - libtiff =4.7.2
    - libutf8proc =2.11.3
    - libzip =1.11.2
    - lmdb =0.9.35
    - nlohmann_json =3.12.0
    - openssl =3.6.5
    - pcre2 =10.47
    - pugixml =1.15
    - tomlplusplus =3.3.0
    - xxhash =0.8.3
    - yaml-cpp =0.8.0
    - zlib =1.3.2
    - libiconv
    - llvm-openmp # libtorch's threads, which our loops run on too
    - python
  run: # beside what those ask for themselves
    - python >=3.10
    - libtorch =2.13.0 cpu_mkl*
    - ffmpeg * lgpl*
    # candor::candor names these by their exact files or headers.
    - fmt =12.1.0
    - libhwy =1.4.0
    - nlohmann_json =3.12.0
    - yaml-cpp =0.8.0
    - zlib

tests:
  - package_contents:
      files:
        - share/bash-completion/completions/candor
        - share/zsh/site-functions/_candor
        - share/fish/vendor_completions.d/candor.fish
        - lib/cmake/candor/candor-config.cmake
        - lib/candor/guard.so
  - script:
      - candor --version
      - candor demo
      - python -c "import candor; print(candor.check.__doc__)"
  - script:
      - cmake -S "$PREFIX/share/doc/candor/examples/table" -B table -G Ninja -DCMAKE_UNITY_BUILD=ON
      - cmake --build table
      - table/candor-table demo table
    requirements:
      run:
        - gxx_linux-64 =15.3.0
        - cmake =4.4.4
        - ninja =1.13.2

about:
  summary: Trains models on libtorch, and names the file, the sample, the cause and the fix of any fault
  license: Apache-2.0
  license_file: LICENSE
