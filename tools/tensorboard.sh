# shellcheck shell=bash
# Part of ./dev: installs TensorBoard, with which tests/report reads candor's event files.

# TensorBoard 2.20 imports pkg_resources, which later setuptools lack.
make_tensorboard() {
  solve_once "$1" TensorBoard tensorboard=2.20.0 python=3.12 'setuptools<81'
}

# Prints the folder that it is in.
tensorboard_folder() {
  local folder
  folder=$(cache_folder)/tensorboard-2.20
  locked "$folder.lock" make_tensorboard "$folder" >&2 || exit
  echo "$folder"
}
