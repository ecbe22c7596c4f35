// Names of the Setting events that come from the driver. An empty value means "none" or "could not be read".
#pragma once

// Of a device.
#define SETTING_DEVICE_IP "device_ip"
#define SETTING_CARD_AND_CHIP "card_and_chip"       // the ids that npu-smi takes after -i and -c, with a space between
#define SETTING_TLS "tls"                           // 0 or 1
#define SETTING_LINK_SPEED "link_speed"             // Mb/s
#define SETTING_UDP_PORT_MODE "udp_port_mode"       // unset, auto, custom, multi_qp or code(nslb_dp)
#define SETTING_SWITCH "switch"                     // the neighbour's system name, from LLDP
#define SETTING_SWITCH_PORT "switch_port"           // and its interface
#define SETTING_DEVICE_LOG_LEVEL "device_log_level" // debug, info, warning, error or null
#define SETTING_DEVICE_PIDS "device_pids" // the host's pids of the processes that hold it, with spaces between

// The chip's die id, as npu-smi prints it. Another value means that it was replaced. Never empty.
#define SETTING_DEVICE_SERIAL "device_serial"

// Of a node.
#define SETTING_DRIVER_VERSION "driver_version"
#define SETTING_FIRMWARE_VERSION "firm_version"
#define SETTING_HCCN_CONF "hccn_conf" // the text of /etc/hccn.conf
// Why the devices, or some of them, cannot be read just now. Empty when nothing is in the way.
#define SETTING_DRIVER_GAP "driver_gap"

// Of an inference container, from its MindIE log.
#define SETTING_CONTAINER_IP "container_ip"

// Of a collected console that holds text: its path. No other event may show that it was read.
#define SETTING_CONSOLE "console"

// Of a process that is one of the hccl_test programs: the value of -e, or "default".
#define SETTING_HCCL_TEST_MAX_BYTES "hccl_test_max_bytes"
