# Completion for candor, which works out the candidates itself.

function __candor_candidates
    set -l typed (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    for line in ($typed[1] completion -- $typed[2..] "$current" 2>/dev/null)
        if test "$line" = :paths
            complete --do-complete "__candor_paths $current" # fish offers paths to a command that it doesn't know
        else
            printf '%s\n' $line
        end
    end
end

complete --command candor --no-files --arguments '(__candor_candidates)'
