# shellcheck shell=bash
# Part of ./dev: installs BVLC Caffe 1.0, which tests/oracle compares candor with.

# The package was linked against OpenCV 4.2, which no longer solves beside it, so three libraries are copied in.
make_caffe_oracle() {
  local opencv=$1.opencv
  if [[ -e $1/.complete ]]; then return; fi
  [[ $(choose_solver) != rattler ]] || die "installing real Caffe needs micromamba, mamba or conda"
  say "installing real Caffe in $1; this takes 2 GB and a few minutes, once"
  rm -rf "$1" "$opencv"
  solve "$1" caffe=1.0 || die "could not install Caffe; the solver's message is above"
  solve "$opencv" --no-deps libopencv=4.2.0=py38_7 || die "could not install OpenCV; the solver's message is above"
  cp --dereference "$opencv"/lib/libopencv_{core,imgproc,imgcodecs}.so.4.2 "$1/lib"
  rm -rf "$opencv"
  touch "$1/.complete"
}

# Prints the folder that it is in.
caffe_oracle() {
  local folder
  folder=$(cache_folder)/caffe-1.0
  locked "$folder.lock" make_caffe_oracle "$folder" >&2 || exit
  echo "$folder"
}
