// What Debian's static libraries expect of glibc, and 2.28 does not have.
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
// Shared libraries keep using the real ones, where glibc has them.
#pragma GCC visibility push(hidden)
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are glibc's.

// libstdc++ then counts references atomically, which is always right.
char __libc_single_threaded = 0;

// GLib then closes the descriptors one by one.
int close_range(unsigned first, unsigned last, int flags) {
    (void)first, (void)last, (void)flags;
    errno = ENOSYS;
    return -1;
}

void arc4random_buf(void *bytes, size_t size) {
    for (size_t filled = 0; filled < size;) {
        ssize_t got = getrandom((char *)bytes + filled, size - filled, 0);
        if (got < 0 && errno != EINTR) {
            perror("getrandom");
            abort();
        }
        filled += got < 0 ? 0 : got;
    }
}

uint32_t arc4random(void) {
    uint32_t value;
    arc4random_buf(&value, sizeof value);
    return value;
}

size_t strlcpy(char *to, const char *from, size_t size) {
    return snprintf(to, size, "%s", from);
}

// C23's differ only in reading the prefix 0b.
long __isoc23_strtol(const char *text, char **end, int base) {
    return strtol(text, end, base);
}

unsigned long long __isoc23_strtoull(const char *text, char **end, int base) {
    return strtoull(text, end, base);
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
