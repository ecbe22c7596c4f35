// fdctl enroll
#include "common/log.h"
#include "common/token.h"
#include "fdctl/api/client.h"

static char *make_token(const char *trust_dir, const char *node, GError **error) {
    g_autofree char *path = g_build_filename(trust_dir, TRUST_SECRET_FILE, NULL);
    g_autofree char *secret = token_read(path, error);
    return secret ? token_for_node(secret, node, g_get_real_time()) : NULL;
}

// After a revocation the token is empty.
static char *ask(const char *method, const char *node, GError **error) {
    g_autofree char *path = client_path("nodes", node, "/token");
    g_autoptr(cJSON) answer = client_call(method, path, error);
    return answer ? g_strdup(json_string(answer, "token", "")) : NULL;
}

static int run_enroll(int argc, char **argv) {
    gboolean revoking = FALSE;
    g_autofree char *trust_dir = NULL;
    const GOptionEntry options[] = {
        {"revoke", 0, 0, G_OPTION_ARG_NONE, &revoking,
         N_("Revoke every token that the node was given so far. In Kubernetes, no pod may speak for the node until it "
            "is enrolled again"),
         NULL},
        {"trust-dir", 0, 0, G_OPTION_ARG_FILENAME, &trust_dir,
         N_("Make the token from the folder of 'fdctl trust', without asking the aggregator"), "DIR"},
        {0},
    };
    if (!client_parse(&argc, &argv, "NODE", 1,
                      N_("Print a token with which fd-agent may speak for NODE, and for no other node. Save it on that "
                         "node for the agent's --token-file. Without --trust-dir, it needs the admin token."),
                      options))
        return EXIT_USAGE;
    const char *node = argv[1];
    if (!token_node_name_is_valid(node))
        return command_usage_error("a node's name is 1 to 253 bytes of printable text");
    if (revoking && trust_dir)
        return command_usage_error("only the aggregator can revoke; leave out --trust-dir");
    g_autoptr(GError) error = NULL;
    g_autofree char *token =
        trust_dir ? make_token(trust_dir, node, &error) : ask(revoking ? "DELETE" : "POST", node, &error);
    if (!token)
        return command_failed(error);
    if (revoking)
        log_info(_("the tokens of %s are revoked"), node);
    else
        puts(token);
    return EXIT_DONE;
}

FDCTL_COMMAND("enroll", COMMAND_LIVE, N_("Give a node its token, or revoke it"), run_enroll,
              "fdctl enroll --trust-dir /etc/faultd/trust worker-0 >worker-0.token")
