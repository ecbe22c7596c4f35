#include "aggregator/act/settings.h"

#include "common/error.h"
#include "common/help.h"

#define DEFAULT_MAX_RATE 3
#define DEFAULT_ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

GOptionEntry *act_options(ActSettings *settings) {
    settings->max_rate = DEFAULT_MAX_RATE;
    const GOptionEntry entries[] = {
        HELP_HEADING("Scheduler options:"),
        {"act", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings->names,
         "Keep new jobs off what is out of service, through kubernetes, mindcluster or slurm; may repeat. Needs "
         "--trust-dir. Without --act, 'fdctl actions' lists what would have been done",
         "SCHEDULER"},
        {"act-max-out", 0, 0, G_OPTION_ARG_INT, &settings->max_out,
         "Trip the breaker, which stops taking nodes out, when more nodes than this are out of service (default: a "
         "tenth of the nodes; in a small cluster 3, but at most half and at least 1)",
         "NODES"},
        {"act-max-rate", 0, 0, G_OPTION_ARG_INT, &settings->max_rate,
         "Trip the breaker when more nodes than this go out of service in 10 minutes (default: " G_STRINGIFY(
             DEFAULT_MAX_RATE) ")",
         "NODES"},
        {"scontrol", 0, 0, G_OPTION_ARG_FILENAME, &settings->access.scontrol,
         "Slurm's scontrol, or the socket of fd-scontrol.socket (default: scontrol in $PATH)", "PATH"},
        {"kubernetes-account-dir", 0, 0, G_OPTION_ARG_FILENAME, &settings->access.kubernetes_account_dir,
         "The folder with the service account's token, ca.crt and namespace (default: the pod's, " DEFAULT_ACCOUNT_DIR
         ")",
         "DIR"},
        G_OPTION_ENTRY_NULL,
    };
    return g_memdup2(entries, sizeof entries);
}

static const Scheduler *find_scheduler(const char *name) {
    const Scheduler *const known[] = {&kubernetes_scheduler, &mindcluster_scheduler, &slurm_scheduler};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_ascii_strcasecmp(known[i]->name, name) == 0)
            return known[i];
    return NULL;
}

bool act_settings_finish(ActSettings *settings, bool agents_are_authenticated, GError **error) {
    settings->agents_are_authenticated = agents_are_authenticated;
    settings->access.scontrol = settings->access.scontrol ?: g_strdup("scontrol");
    settings->access.kubernetes_account_dir = settings->access.kubernetes_account_dir ?: g_strdup(DEFAULT_ACCOUNT_DIR);
    settings->schedulers = g_ptr_array_new();
    for (char **name = settings->names; name && *name; name++) {
        const Scheduler *scheduler = find_scheduler(*name);
        if (!scheduler)
            return error_set(error, "--act takes kubernetes, mindcluster or slurm, not '%s'", *name);
        if (!g_ptr_array_find(settings->schedulers, scheduler, NULL))
            g_ptr_array_add(settings->schedulers, (void *)scheduler);
    }
    return (settings->max_out >= 0 && settings->max_rate > 0) ||
           error_set(error, "--act-max-out and --act-max-rate take a positive number of nodes");
}

void act_settings_clear(ActSettings *settings) {
    g_strfreev(settings->names);
    g_clear_pointer(&settings->schedulers, g_ptr_array_unref);
    g_free(settings->access.scontrol);
    g_free(settings->access.kubernetes_account_dir);
}
