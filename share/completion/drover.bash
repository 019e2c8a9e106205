# Completion of drover for bash. Where drover offers no word, file names are completed.
_drover() { mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2"); }
complete -o default -F _drover drover
