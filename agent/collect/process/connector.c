#include "agent/collect/process/connector.h"

#include <errno.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "agent/collect/storage/storage.h"
#include "common/error.h"

enum { RECEIVE_BUFFER_BYTES = 4 * 1024 * 1024, PAYLOAD_AT = NLMSG_HDRLEN + sizeof(struct cn_msg) };

// Linux 6.6 moved the event names out of the struct without changing their values.
enum { WHAT_ACK = 0, WHAT_FORK = 0x1, WHAT_EXEC = 0x2, WHAT_UID = 0x4 };
#define WHAT_EXIT 0x80000000U

static bool receive(int fd, struct proc_event *event) {
    char message[PAYLOAD_AT + sizeof *event] = {0};
    struct sockaddr_nl sender = {0};
    do {
        socklen_t size = sizeof sender;
        if (recvfrom(fd, message, sizeof message, 0, (struct sockaddr *)&sender, &size) < 0)
            return false;
    } while (sender.nl_pid != 0);
    memcpy(event, message + PAYLOAD_AT, sizeof *event);
    return true;
}

// The kernel answers before send returns, and not at all to a process in a container.
static bool subscribe(int fd) {
    enum proc_cn_mcast_op operation = PROC_CN_MCAST_LISTEN;
    char message[PAYLOAD_AT + sizeof operation];
    struct nlmsghdr header = {.nlmsg_len = sizeof message, .nlmsg_type = NLMSG_DONE};
    struct cn_msg address = {.id = {CN_IDX_PROC, CN_VAL_PROC}, .len = sizeof operation};
    memcpy(message, &header, sizeof header);
    memcpy(message + NLMSG_HDRLEN, &address, sizeof address);
    memcpy(message + PAYLOAD_AT, &operation, sizeof operation);
    if (send(fd, message, sizeof message, 0) < 0)
        return false;
    for (struct proc_event event; receive(fd, &event);)
        if ((unsigned)event.what == WHAT_ACK)
            return (errno = (int)event.event_data.ack.err) == 0;
    errno = EPERM;
    return false;
}

int connector_open(GError **error) {
    g_auto(Fd) fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_CONNECTOR);
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC};
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || !subscribe(fd)) {
        error_set(error,
                  "cannot use the kernel's process connector (%s), so exit statuses may be unknown and brief processes "
                  "missed; run as root, in the node's pid and network namespaces",
                  g_strerror(errno));
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int));
    return g_steal_fd(&fd);
}

static bool translate(const struct proc_event *event, ConnectorMessage *message) {
    const __typeof__(event->event_data) *data = &event->event_data;
    switch ((unsigned)event->what) {
    case WHAT_FORK:
        *message = (ConnectorMessage){CONNECTOR_FORK, data->fork.child_tgid, .parent_pid = data->fork.parent_tgid};
        return data->fork.child_pid == data->fork.child_tgid;
    case WHAT_EXEC:
        *message = (ConnectorMessage){CONNECTOR_CHANGE, .host_pid = data->exec.process_tgid};
        return true;
    case WHAT_UID:
        *message = (ConnectorMessage){CONNECTOR_CHANGE, .host_pid = data->id.process_tgid};
        return data->id.process_pid == data->id.process_tgid;
    case WHAT_EXIT:
        *message =
            (ConnectorMessage){CONNECTOR_EXIT, data->exit.process_tgid, .wait_status = (int)data->exit.exit_code};
        return data->exit.process_pid == data->exit.process_tgid;
    default:
        return false;
    }
}

bool connector_read(int fd, ConnectorMessage *message) {
    for (struct proc_event event; receive(fd, &event);) {
        if (!translate(&event, message))
            continue;
        message->time_us = g_get_real_time() - (g_get_monotonic_time() - (int64_t)(event.timestamp_ns / 1000));
        return true;
    }
    *message = (ConnectorMessage){.kind = CONNECTOR_LOST};
    return errno == ENOBUFS;
}
