#compdef candor
# Completion for candor, which works out the candidates itself.

_candor() {
  local line takes_paths result=1
  local -a candidates
  for line in ${(f)"$(${~words[1]} completion -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"}; do
    if [[ $line == :paths ]]; then
      takes_paths=1
    else
      candidates+=("${${line//:/\\:}/$'\t'/:}")
    fi
  done
  _describe candor candidates && result=0
  if [[ $takes_paths ]]; then
    compset -P '-*='
    _files && result=0
  fi
  return result
}

if [[ $funcstack[1] == _candor ]]; then _candor; else compdef _candor candor; fi
