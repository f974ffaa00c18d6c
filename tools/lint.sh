# shellcheck shell=bash
# Part of ./dev: the formatters and linters. They run in the checkout's root.

cpp_files=('*.cpp' '*.h' '*.cu' '*.cuh')

# on_files PATHSPEC... -- COMMAND...: runs COMMAND on the matching files that git doesn't ignore, new ones too.
on_files() {
  local file patterns=()
  while [[ $1 != -- ]]; do
    patterns+=("$1")
    shift
  done
  git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" |
    while IFS= read -r -d '' file; do
      if [[ -f $file ]]; then printf '%s\0' "$file"; fi
    done | xargs --null --no-run-if-empty "${@:2}"
}

format() {
  on_files "${cpp_files[@]}" -- clang-format -i
  on_files '*.py' -- ruff check --quiet --select I --fix
  on_files '*.py' -- ruff format --quiet
}

# Runs every linter, so that one run shows every complaint.
lint() {
  local failed=()
  on_files "${cpp_files[@]}" -- clang-format --dry-run --Werror || failed+=(clang-format)
  on_files '*.py' -- ruff check --quiet || failed+=("ruff check")
  on_files '*.py' -- ruff format --quiet --diff || failed+=("ruff format")
  on_files '*.py' ':!tests' -- mypy --no-error-summary || failed+=(mypy)
  on_files '*.sh' dev .ci/run -- shellcheck --external-sources || failed+=(shellcheck)
  on_files '*.cpp' -- python tools/tidy.py --build "$CANDOR_BUILD" --cache "${cache:?}/tidy" --jobs "$(job_count)" ||
    failed+=(clang-tidy)
  ((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
  say "lint passed"
}
