"""Makes a process see the system calls of Linux 4.19."""
import ctypes
import errno
import struct

# From pidfd_send_signal on, every processor has the same numbers: also clone3, pidfd_open, close_range and openat2.
FIRST_CALL_OF_LINUX_5_1 = 424
CLONE3 = 435


def refusing_newer_calls(error, of_clone3=errno.ENOSYS):
    """A preexec_fn. An old kernel answers ENOSYS, and an old seccomp profile EPERM.

    Only the bundle's programs can start threads when clone3 gives EPERM.
    """
    load_number, jump_if, jump_if_at_least, answer, fail_with, allow = 0x20, 0x15, 0x35, 0x06, 0x50000, 0x7fff0000
    steps = [(load_number, 0, 0, 0),
             (jump_if, 0, 1, CLONE3), (answer, 0, 0, fail_with | of_clone3),
             (jump_if_at_least, 0, 1, FIRST_CALL_OF_LINUX_5_1), (answer, 0, 0, fail_with | error),
             (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl

    def install():
        set_no_new_privileges, set_seccomp, as_filter = 38, 22, 2
        assert prctl(set_no_new_privileges, 1, 0, 0, 0) == 0
        assert prctl(set_seccomp, as_filter, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
    return install
