# shellcheck shell=bash
# Part of ./dev: installs ONNX's own package, whose checker tests/export runs on every graph.

make_onnx_checker() {
  if [[ -e $1/.complete ]]; then return; fi
  say "installing ONNX's checker in $1, once"
  rm -rf "$1"
  solve "$1" onnx=1.22.0 python=3.11 || die "could not install ONNX; the solver's message is above"
  touch "$1/.complete"
}

# Prints the folder that it is in.
onnx_checker() {
  local folder
  folder=$(cache_folder)/onnx-1.22
  locked "$folder.lock" make_onnx_checker "$folder" >&2 || exit
  echo "$folder"
}
