# shellcheck shell=bash
# Part of ./dev: chooses between conda-forge's libtorch for the CPU and one of pip's CUDA builds.

torch_for_cuda_13=2.13.0 # needs driver 580 and compute capability 7.5
torch_for_cuda_12=2.10.0 # needs driver 525 and compute capability 7.0

# Prints "DRIVER, CAPABILITY" for each GPU. Drivers before 510 can't tell the capability.
list_gpus() {
  local gpus fields
  for fields in driver_version,compute_cap driver_version; do
    if gpus=$(nvidia-smi --query-gpu=$fields --format=csv,noheader 2>&1) && [[ $gpus == [0-9]* ]]; then
      echo "$gpus"
      return
    fi
  done
  say "nvidia-smi finds no usable GPU: ${gpus%%$'\n'*}"
  return 1
}

# Prints the newest version that the driver and the best GPU can run. Fails if there is none.
torch_for_gpu() {
  local gpus driver capability
  command -v nvidia-smi >/dev/null && gpus=$(list_gpus) || return 1
  IFS=', ' read -r driver capability < <(sort --field-separator=, --key=2 --numeric-sort --reverse <<<"$gpus")
  if ((${driver%%.*} < 525)); then
    say "NVIDIA driver $driver is too old for torch 2.10 to 2.13: install driver 525 or later to use the GPU"
    return 1
  elif [[ ! $capability =~ ^[0-9]+\.[0-9]$ ]]; then
    say "nvidia-smi gives no compute capability ('$capability'): name a version of torch in CANDOR_TORCH"
    return 1
  elif ((${capability/./} < 70)); then
    say "this GPU (compute capability $capability) is too old for torch 2.10 to 2.13, which needs 7.0"
    return 1
  elif ((${driver%%.*} >= 580 && ${capability/./} >= 75)); then
    echo "$torch_for_cuda_13"
  else
    echo "$torch_for_cuda_12"
  fi
}

# Prints "cpu", or a version of pip's torch.
choose_torch() {
  local wanted=${CANDOR_TORCH:-}
  if [[ $wanted == cpu || $wanted =~ ^2\.1[0-3]\.[0-9]+$ ]]; then
    echo "$wanted"
  elif [[ $wanted =~ ^2\.1[0-3]$ ]]; then
    echo "$wanted.0"
  elif [[ $wanted == cuda ]]; then
    torch_for_gpu || echo "$torch_for_cuda_13"
  elif [[ $wanted ]]; then
    die "CANDOR_TORCH is '$wanted', but must be cpu, cuda or a version from 2.10 to 2.13"
  elif ! torch_for_gpu; then
    if command -v nvidia-smi >/dev/null; then say "going on with the CPU (CANDOR_TORCH=cpu skips this check)"; fi
    echo cpu
  fi
}

# pip_specs VERSION: torchvision 0.25.x goes with torch 2.10.x, and so on in step.
pip_specs() {
  local minor patch
  IFS=. read -r _ minor patch <<<"$1"
  printf '%s\n' "torch==$1" "torchvision==0.$((minor + 15)).$patch"
}
