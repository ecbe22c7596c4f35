#include "aggregator/act/scheduler.h"

StepResult step_result(StepStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return (StepResult){status, detail, 0};
}
