# The sentences of the fault catalogue, as C for xgettext. A shared line is advice unless it lists codes.
/^(name|about|advice|@[a-z-]+): /!d
s/^[^ ]+ //
/^(@|AISW_|FD_)/d
s/["\\]/\\&/g
s|.*|N_(/* xgettext:no-c-format */ "&");|p
