#include "aggregator/alert/poster.h"

#include <curl/curl.h>

#include "aggregator/alert/journal.h"
#include "common/handle.h"

enum { CONNECT_TIMEOUT_S = 5, TIMEOUT_S = 10, ANSWER_BYTES = 16 * 1024 };

struct Poster {
    CURLM *multi;
    uv_timer_t *timer;
    struct curl_slist *headers;
    GPtrArray *transfers; // PostTransfer
    GHashTable *polls;    // socket -> uv_poll_t
};

typedef struct {
    CURL *curl;
    const Sink *sink;
    GString *answer;
    OutcomeFn done;
    void *user;
} PostTransfer;

static Outcome outcome_of(const PostTransfer *transfer, CURLcode result, GString *words) {
    long status = 0, sent_bytes = 0;
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    curl_easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    // libcurl's detailed messages quote the URL.
    if (result != CURLE_OK)
        return (Outcome){sent_bytes ? REPLY_NONE : REPLY_UNSENT, .failure = curl_easy_strerror(result)};
    return sink_read_answer(transfer->sink, &(Answer){status, span_of(transfer->answer->str), retry_after_s}, words);
}

static void finish(Poster *poster, PostTransfer *transfer, CURLcode result) {
    g_autoptr(GString) words = g_string_new(NULL);
    Outcome outcome = outcome_of(transfer, result, words);
    g_ptr_array_remove_fast(poster->transfers, transfer);
    curl_multi_remove_handle(poster->multi, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    g_string_free(transfer->answer, TRUE);
    transfer->done(outcome, transfer->user);
    g_free(transfer);
}

static void advance(Poster *poster, curl_socket_t socket, int events) {
    int count;
    curl_multi_socket_action(poster->multi, socket, events, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(poster->multi, &count));) {
        void *transfer;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish(poster, transfer, message->data.result);
    }
}

static void on_timeout(uv_timer_t *timer) {
    advance(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    uv_os_fd_t socket;
    uv_fileno((uv_handle_t *)poll, &socket);
    int ready = (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
    advance(poll->data, socket, status < 0 ? CURL_CSELECT_ERR : ready);
}

static int set_timer(G_GNUC_UNUSED CURLM *multi, long timeout_ms, void *user) {
    const Poster *poster = user;
    if (timeout_ms < 0)
        uv_timer_stop(poster->timer);
    else
        uv_timer_start(poster->timer, on_timeout, (uint64_t)MAX(timeout_ms, 1), 0);
    return 0;
}

static int watch_socket(G_GNUC_UNUSED CURL *curl, curl_socket_t socket, int wanted, void *user,
                        G_GNUC_UNUSED void *socket_user) {
    Poster *poster = user;
    if (wanted == CURL_POLL_REMOVE) {
        g_hash_table_remove(poster->polls, GINT_TO_POINTER(socket));
        return 0;
    }
    uv_poll_t *poll = g_hash_table_lookup(poster->polls, GINT_TO_POINTER(socket));
    if (!poll) {
        poll = poll_new(poster->timer->loop, socket, on_ready, poster);
        g_hash_table_insert(poster->polls, GINT_TO_POINTER(socket), poll);
    }
    uv_poll_start(poll, (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  on_ready);
    return 0;
}

Poster *poster_new(uv_loop_t *loop) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    Poster *poster = g_new(Poster, 1);
    *poster = (Poster){
        .multi = curl_multi_init(),
        .timer = timer_new(loop, poster),
        .headers = curl_slist_append(curl_slist_append(NULL, "Content-Type: application/json"), "Expect:"),
        .transfers = g_ptr_array_new(),
        .polls = g_hash_table_new_full(NULL, NULL, NULL, handle_close),
    };
    curl_multi_setopt(poster->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(poster->multi, CURLMOPT_SOCKETDATA, poster);
    curl_multi_setopt(poster->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(poster->multi, CURLMOPT_TIMERDATA, poster);
    return poster;
}

void poster_free(Poster *poster) {
    while (poster->transfers->len)
        finish(poster, poster->transfers->pdata[0], CURLE_ABORTED_BY_CALLBACK);
    curl_multi_cleanup(poster->multi);
    curl_slist_free_all(poster->headers);
    g_hash_table_unref(poster->polls);
    g_ptr_array_unref(poster->transfers);
    handle_close(poster->timer);
    g_free(poster);
}

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *user) {
    GString *answer = user;
    g_string_append_len(answer, bytes, (gssize)MIN(size * count, ANSWER_BYTES - answer->len));
    return size * count;
}

void poster_send(void *self, const Sink *sink, const Message *message, OutcomeFn done, void *user) {
    Poster *poster = self;
    if (!sink->kind->compose) {
        journal_write(message_alert(message));
        done((Outcome){.reply = REPLY_TAKEN}, user);
        return;
    }
    g_auto(Post) post = sink->kind->compose(sink, message, g_get_real_time());
    g_autofree char *printed = cJSON_PrintUnformatted(post.body);
    g_autofree char *body = g_utf8_make_valid(printed, -1);
    PostTransfer *transfer = g_new(PostTransfer, 1);
    *transfer = (PostTransfer){curl_easy_init(), sink, g_string_new(NULL), done, user};
    CURL *curl = transfer->curl;
    curl_easy_setopt(curl, CURLOPT_URL, post.url);
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, poster->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "faultd/" FAULTD_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    // Or a timeout waits, on the event loop, for a name server that does not answer.
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer->answer);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    g_ptr_array_add(poster->transfers, transfer);
    curl_multi_add_handle(poster->multi, curl);
}
