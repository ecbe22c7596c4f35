# Bash completion for fdctl, fd-agent and fd-aggregator. It reads their --help, so it knows every command and flag.

_faultd() {
    local program=$1 current=$2 previous=$3 word command='' commands words
    commands=$("$program" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
            command=$word
            break
        fi
    done

    if [[ $current == -* ]]; then
        words=$("$program" ${command:+"$command"} --help | sed -En 's/^  (-., )?(--[a-z_-]+).*/\2/p')
    else
        case $command:$previous in
        :*) words=$commands ;;
        alerts:alerts) words='list ack silence unsilence silences sinks test' ;;
        job:job) words='end wrong' ;;
        node:node) words='show check maintain release' ;;
        device:device) words='replaced wrong' ;;
        actions:actions) words='breaker reset' ;;
        check:check) words=bandwidth ;;
        *) words='' ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _faultd fdctl fd-agent fd-aggregator
