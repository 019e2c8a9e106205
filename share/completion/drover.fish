# Completion of drover for fish. Where drover offers no word, file names are completed.
function __drover_offers
    set -l current (commandline --current-token --cut-at-cursor)
    drover --complete (commandline --current-process --cut-at-cursor --tokenize)[2..] "$current"
end
complete drover --condition 'count (__drover_offers) >/dev/null' --no-files --arguments '(__drover_offers)'
