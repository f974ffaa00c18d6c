# shellcheck shell=bash
# Completion for candor, which works out the candidates itself.

_candor() {
  local word typed=() current=${COMP_WORDS[COMP_CWORD]}
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ $word != = ]]; then typed+=("${word/#\~\//$HOME/}"); fi # bash parts --flag=value into three words
  done
  if [[ $current == = ]]; then current=; fi

  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    if [[ $word != :paths ]]; then
      COMPREPLY+=("$word")
    elif ((${#COMPREPLY[@]} == 0)); then
      compopt -o default
    else
      compopt -o plusdirs
    fi
  done < <("${1/#\~\//$HOME/}" completion -- "${typed[@]}" "$current" 2>/dev/null)
}

complete -F _candor candor
