# shellcheck shell=bash
# Part of ./dev: builds a small LGPL FFmpeg for the wheel. conda-forge's would bring hundreds of megabytes.

# candor needs FFmpeg 6.1 or later. This release of Debian has 7.1.
ffmpeg_debian_suite=trixie

# No protocol is needed, since candor hands FFmpeg the bytes. MPEG streams are probed with the demuxers of raw video.
# shellcheck disable=SC2054 # the commas are configure's
ffmpeg_options=(
  --enable-shared --disable-static --disable-debug --optflags=-O2 --build-suffix=-candor
  --disable-everything --disable-autodetect --disable-programs --disable-doc --disable-network --disable-iamf
  --disable-avdevice --disable-avfilter --disable-swresample --enable-zlib --enable-libdav1d
  --enable-demuxer=asf,avi,flv,gif,h264,hevc,m4v,matroska,mov,mpegps,mpegts,mpegvideo,mxf,ogg,yuv4mpegpipe
  --enable-parser=av1,gif,h263,h264,hevc,mjpeg,mpeg4video,mpegvideo,vc1,vp3,vp8,vp9
  --enable-decoder=ffv1,flv,gif,h263,h264,hevc,huffyuv,libdav1d,mjpeg,mpeg1video,mpeg2video,mpeg4,png,prores,rawvideo
  --enable-decoder=dnxhd,dvvideo,msmpeg4v2,msmpeg4v3,theora,vc1,vp6f,vp8,vp9,wmv1,wmv2,wmv3
  --enable-decoder=bmp,ppm,webp
  --enable-bsf=extract_extradata
  --enable-encoder=mpeg4 --enable-muxer=avi,matroska,mov,mp4
)

# debian_ffmpeg_source FOLDER: downloads the tarball from the Debian mirror that this machine's apt uses, and prints
# its path. apt's lists stay in FOLDER, so this needs no root and changes nothing in the system.
debian_ffmpeg_source() (
  local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$1/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1/cache" -o "APT::Sandbox::User=$(id --user --name)")
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p)
  [[ $mirror ]] || { say "this machine has no apt with a Debian mirror in its lists" && exit 1; }
  mkdir -p "$1/lists/partial" "$1/cache" && cd "$1" || exit
  echo "deb-src [signed-by=$keyring] $mirror $ffmpeg_debian_suite main" >sources.list
  "${apt[@]}" update >&2 && "${apt[@]}" source --download-only ffmpeg >&2 && ls "$1"/ffmpeg_*.orig.tar.xz
)

# build_ffmpeg FOLDER: installs the libraries and headers there, unless an earlier call has finished.
build_ffmpeg() {
  local source=${CANDOR_FFMPEG_SOURCE:-} scratch=$1/scratch tools=${cache:?}/ffmpeg-tools jobs
  if [[ -e $1/.complete ]]; then return; fi
  jobs=$(job_count) || exit
  rm -rf "$1"
  mkdir -p "$scratch/source" "$1/licenses"
  [[ $source ]] || source=$(debian_ffmpeg_source "$scratch/apt") ||
    die "could not get FFmpeg's source. Set CANDOR_FFMPEG_SOURCE to a tarball or folder of FFmpeg 6.1 or later," \
      "or add -DCANDOR_FFMPEG=OFF for a wheel that reads no video files"
  if [[ -d $source ]]; then
    cp -R "$source/." "$scratch/source"
  else
    tar --extract --file "$source" --directory "$scratch/source" --strip-components 1
  fi
  grep -qsE '^(6\.[1-9]|[7-9]\.|[1-9][0-9])' "$scratch/source/RELEASE" ||
    die "'$source' is not a tarball or folder of the source of FFmpeg 6.1 or later"
  locked "$tools.lock" solve_once "$tools" "nasm and dav1d" nasm=2.16.03 make dav1d-dev=1.5.3 zlib || exit

  say "building FFmpeg in $1, once; this takes a few minutes"
  cd "$scratch/source" || exit
  {
    shielded PKG_CONFIG_PATH="$tools/lib/pkgconfig" sh configure --prefix="$1" --cc="$CC" --host-cc="$CC" \
      --ar="${CC%gcc}ar" --nm="${CC%gcc}nm -g" --ranlib="${CC%gcc}ranlib" --strip="${CC%gcc}strip" \
      --x86asmexe="$tools/bin/nasm" "${ffmpeg_options[@]}" &&
      shielded "$tools/bin/make" --jobs "$jobs" install-libs install-headers
  } &>"$1/build.log" || die "could not build FFmpeg; see $1/build.log"
  cp "$tools"/lib/libdav1d.so.? "$1/lib"
  cp COPYING.LGPLv2.1 LICENSE.md "$1/licenses"
  echo "FFmpeg $(<RELEASE), from ${source##*/}, configured with: ${ffmpeg_options[*]}" >"$1/licenses/BUILD.txt"
  rm -rf "$scratch"
  touch "$1/.complete"
}

# Prints the folder of that build, which is another for other options or another source.
trimmed_ffmpeg() {
  local digest
  digest=$(sha256sum <<<"${CANDOR_FFMPEG_SOURCE:-$ffmpeg_debian_suite} ${ffmpeg_options[*]}")
  locked "${cache:?}/ffmpeg.lock" build_ffmpeg "$cache/ffmpeg-${digest:0:12}" >&2 || exit
  echo "$cache/ffmpeg-${digest:0:12}"
}
