# Bash completion for fdctl, fd-agent and fd-aggregator. It reads their --help, so it knows every command, action
# and flag.

_faultd() {
    local program=$1 current=$2 previous=$3 word command='' commands words=''
    commands=$("$program" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
            command=$word
            break
        fi
    done

    if [[ $current == -* ]]; then
        words=$("$program" ${command:+"$command"} --help | sed -En 's/^  (-., )?(--[a-z_-]+).*/\2/p')
    elif [[ ! $command ]]; then
        words=$commands
    elif [[ $previous == "$command" ]]; then
        words=$(LANGUAGE=en "$program" "$command" --help | sed -n '/^Actions:$/,/^$/s/^  \([a-z-][a-z-]*\) .*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _faultd fdctl fd-agent fd-aggregator
