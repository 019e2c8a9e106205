# Completion of drover for fish. `drover --complete` prints the words that fit, or fails where a file's name does.
function __drover_offers
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l typed (commandline --current-token --cut-at-cursor | string replace --all --regex '[\\\\\'"]' '')
    set -l program (string replace --regex '^~/' "$HOME/" -- $words[1])
    type --query $program; and $program --complete $words[2..] "$typed" 2>/dev/null
end
complete drover --condition '__drover_offers >/dev/null' --no-files --arguments '(__drover_offers)'
