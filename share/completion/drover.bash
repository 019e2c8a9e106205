# Completion of drover for bash. `drover --complete` prints the words that fit, or fails where a file's name does.
_drover() {
  local word offered words=()
  # Bash leaves the quotes in, and splits --option=value into three words.
  for word in "${COMP_WORDS[@]:0:COMP_CWORD}" "$2"; do
    [[ $word == = ]] || words+=("${word//[\\\'\"]/}")
  done
  COMPREPLY=()
  if ! offered=$("${words[0]/#\~/"$HOME"}" --complete "${words[@]:1}" 2>/dev/null); then
    compopt -o default
  elif [[ -n $offered ]]; then
    mapfile -t COMPREPLY <<<"$offered"
  fi
}
complete -F _drover drover
