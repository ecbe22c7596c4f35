# Sums gcovr's CSV of files (name, lines, lines run, ...) by folder.
NR > 1 {
    sub(/\/[^\/]*$/, "", $1)
    lines[$1] += $2
    run[$1] += $3
    lines["total"] += $2
    run["total"] += $3
}
END {
    for (folder in lines)
        if (lines[folder])
            printf "%-36s %6d of %6d lines %6.1f%%\n", folder, run[folder], lines[folder], 100 * run[folder] / lines[folder]
}
