// The process that loads libdcmi.so: fd-agent itself, started again as `fd-agent --dcmi-child LIBRARY`.
// Any call into the library may hang or crash, so only this process makes them.
// Its standard input is a packet socket, on which it takes DcmiQuestions and sends DcmiAnswers.
#pragma once

#define DCMI_CHILD_FLAG "--dcmi-child"

// Ends the process when the agent goes.
_Noreturn void dcmi_child_run(const char *library_path);
