#include "agent/parse/text/dialect.h"

#include <glib.h>

#include "common/source.h"

static const Dialect dialects[] = {
    {SOURCE_CONSOLE, {SOURCE_VLLM, SOURCE_MINDIE}, .console = true, .of_job = true},
    {SOURCE_VLLM, {SOURCE_CONSOLE}, .console = true, .of_job = true},
    {SOURCE_MINDIE, .of_job = true, .inference = true},
    {SOURCE_AMCT, .of_job = true},
    {SOURCE_OS, {SOURCE_DMESG, SOURCE_NPU_HOST}, .kernel = true},
    {SOURCE_DMESG, {SOURCE_OS, SOURCE_NPU_HOST}, .kernel = true},
    {SOURCE_VMCORE, .kernel = true, .dated_by_file = true},
    {SOURCE_NPU_HOST, {SOURCE_OS}, .kernel = true},
    {SOURCE_NPU_OS, .also = {SOURCE_NPU_DEVICE}},
    {SOURCE_NPU_DEVICE, .also = {SOURCE_NPU_OS}},
    {SOURCE_NPU_HISTORY, .dated_by_file = true},
    {SOURCE_LCNE, .also = {SOURCE_LCNE_950}},
};

const Dialect *dialect_of(const char *source) {
    static const Dialect plain = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++)
        if (g_strcmp0(dialects[i].source, source) == 0)
            return &dialects[i];
    return &plain;
}
