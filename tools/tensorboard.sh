# shellcheck shell=bash
# Part of ./dev: installs TensorBoard, with which tests/report reads candor's event files.

# TensorBoard 2.20 imports pkg_resources, which later setuptools lack.
make_tensorboard() {
  if [[ -e $1/.complete ]]; then return; fi
  say "installing TensorBoard in $1, once"
  rm -rf "$1"
  solve "$1" tensorboard=2.20.0 python=3.12 'setuptools<81' ||
    die "could not install TensorBoard; the solver's message is above"
  touch "$1/.complete"
}

# Prints the folder that it is in.
tensorboard_folder() {
  local folder
  folder=$(cache_folder)/tensorboard-2.20
  locked "$folder.lock" make_tensorboard "$folder" >&2 || exit
  echo "$folder"
}
