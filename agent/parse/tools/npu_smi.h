// What the answers of npu-smi say about the chips and their driver.
#pragma once

#include "agent/parse/tools/tracker.h"

extern const TopicReader npu_smi_readers[];
