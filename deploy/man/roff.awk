# Turns what common/help.c prints into a man page, one block at a time. Each further "Usage:" starts a command.
# Needs the variables name, section and version.

function escaped(text) {
    gsub(/\\/, "\\(rs", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/~/, "\\(ti", text)
    return (text ~ /^\./ ? "\\&" : "") text
}

function print_heading(title) {
    if (command)
        print ".PP\n.I \"" escaped(title) ":\""
    else if (title ~ /^(Options|Configuration file|Files|Environment|Signals|Exit status|Examples)$/)
        print ".SH \"" toupper(title) "\""
    else
        print ".SS \"" escaped(title) "\""
}

# A line that is indented by two starts a row, and one that is indented further goes on with it.
function print_text(first,    i, line, gap) {
    for (i = first; i <= NF; i++) {
        line = $i
        if (line ~ /^  [^ ]/) {
            gap = index(substr(line, 3) "  ", "  ")
            print ".TP 4\n\\fB" escaped(substr(line, 3, gap - 1)) "\\fR"
            line = substr(line, gap + 2)
        }
        sub(/^ +/, "", line)
        if (line != "")
            print escaped(line)
    }
}

function print_examples(    i) {
    print (command ? ".RS 4\n" : "") ".EX"
    for (i = 2; i <= NF; i++)
        print escaped(substr($i, 3))
    print ".EE" (command ? "\n.RE" : "")
}

BEGIN {
    RS = ""
    FS = "\n"
    print ".TH " escaped(toupper(name)) " " section " \"\" \"faultd " escaped(version) "\"\n.nr HY 0\n.nh\n.ad l"
}

NR == 1 {
    usage = substr($2, 3)
    getline
    print ".SH NAME\n" escaped(name) " \\- " escaped(tolower(substr($0, 1, 1)) substr($0, 2, length($0) - 2))
    print ".SH SYNOPSIS\n.B " escaped(name) "\n" escaped(substr(usage, length(name) + 2)) "\n.SH DESCRIPTION"
    next
}

$1 == "Usage:" {
    if (!command)
        print ".SH COMMANDS"
    split($2, words, " ")
    command = words[1] " " words[2]
    print ".SS \"" escaped(substr($2, 3)) "\""
    next
}

$1 == "Files:" { command = "" }

# Every command takes --help, and several share whole groups of options.
command && sub(/\n  -h, --help [^\n]*/, "") && NF == 1 { next }
command && $1 ~ /options.*:$/ {
    if ($0 in first_with) {
        print_heading(substr($1, 1, length($1) - 1))
        print "as for \\fB" escaped(first_with[$0]) "\\fR."
        next
    }
    first_with[$0] = command
}

$1 ~ /^[A-Z].*:$/ {
    print_heading(substr($1, 1, length($1) - 1))
    if ($1 == "Examples:")
        print_examples()
    else
        print_text(2)
    next
}

{
    print ".PP"
    print_text(1)
}

END {
    print ".SH \"SEE ALSO\""
    count = split("fd-agent 8,fd-aggregator 8,fdctl 1", pages, ",")
    for (i = 1; i <= count; i++)
        if (split(pages[i], words, " ") && words[1] != name)
            print ".BR " escaped(words[1]) " (" words[2] "),"
    print "and the manual, which is installed with fdctl in share/doc/fdctl and starts at README.md."
}
