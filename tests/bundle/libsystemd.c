// A stand-in for libsystemd, of which no build for glibc 2.28 is at hand: a system with a boot id and no journal.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-id128.h>

// The linker points every other function here.
int unsupported(void) {
    return -ENOSYS;
}

int sd_id128_get_boot(sd_id128_t *id) {
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    char pair[3];
    size_t count = 0;
    while (file && count < sizeof id->bytes && fscanf(file, "%2[0-9a-f]%*[-]", pair) == 1)
        id->bytes[count++] = strtoul(pair, NULL, 16);
    return file && fclose(file) == 0 && count == sizeof id->bytes ? 0 : -EIO;
}

char *sd_id128_to_string(sd_id128_t id, char text[static SD_ID128_STRING_MAX]) {
    snprintf(text, SD_ID128_STRING_MAX, SD_ID128_FORMAT_STR, SD_ID128_FORMAT_VAL(id));
    return text;
}
