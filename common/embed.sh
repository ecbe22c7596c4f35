#!/usr/bin/env bash
# Prints C source that holds every file of one folder, as the table that common/embed.h describes.
set -euo pipefail
export LC_ALL=C
folder=$1
symbol=embedded_${folder//[^a-z0-9]/_}

echo '#include "common/embed.h"'
index=0
for file in "$folder"/*; do
    echo "static const unsigned char file_$((index++))[] = {"
    od -An -v -tu1 "$file" | sed -E 's/ +([0-9]+)/\1,/g'
    echo '0};'
done
echo "const EmbeddedFile ${symbol}[] = {"
index=0
for file in "$folder"/*; do
    echo "{\"${file##*/}\", (const char *)file_$index, sizeof file_$index - 1},"
    index=$((index + 1))
done
echo '{0}};'
