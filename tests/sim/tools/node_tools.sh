#!/bin/bash
# Stand-in for hccn_tool, npu-smi and msnpureport. It starts no other program unless it is told to hang.
#
# Link it under those three names into a node's state folder and run it by the link (NodeTools in __init__.py does so).
# It answers from these files in that folder; each is optional and read anew on every call. N is a physical device id.
#
#   devices          how many devices there are (8)
#   dies             devices on a card: 1 for a 910B, 2 for an A3 (1)
#   N.link           changes of the port since start-up, oldest first, one a line: "<Unix seconds> UP|DOWN"
#   N.traffic        "<since, Unix ms> <frames a second> <PFC frames a second>"; further lines change the rates
#   N.clock          "<MHz> <load in percent> <degrees C>"; the rated clock is 1800 (800 0 40, an idle device)
#   N.health         fault codes, such as "80E01801 8C084E00"
#   N.ecc            the count of double-bit HBM errors (0)
#   N.die            the die id, five words of eight hex digits (all zero)
#   N.pids           the processes on the device, with spaces between
#   N.no_history     the port has no record of a change, and this state: UP or DOWN
#   N.ip             the address; an empty line for none (198.18.0.<N + 1>)
#   N.net_health (Success)   N.optical (present)   N.fec (rs)   N.speed (200000)   N.tls (0)   N.log_level (error)
#   N.udp            a port number, "auto" or "unset" (61000)
#   N.switch         the neighbour's name (leaf-1)
#   N.lost           exists: the device and its card have dropped off
#   N.hang           exists: hccn_tool hangs for this device
#   N.fail           hccn_tool prints this line to standard error and fails
#   smi.hang         exists: npu-smi hangs
#   smi.fail         npu-smi prints this line and fails
#   board            the board's id (0x51)
#   driver           the driver's version (24.1.0)
#   clock_offset     seconds by which the devices' clocks are ahead (0)
#   calls            if it exists, every call is appended to it
state=${0%/*}
tool=${0##*/}
printf -v now '%(%s)T' -1
readonly STARTED=1700000000 DATE='%(%a %b %e %H:%M:%S %Y)T'

# get FILE DEFAULT: leaves the file's first line in $value.
get() {
    value=$2
    if [[ -e $state/$1 ]]; then IFS= read -r value <"$state/$1"; fi
}

fail() {
    echo "$2"
    exit "$1"
}

link_stat() {
    local records=("$STARTED UP" "$((STARTED + 14)) DOWN" "$((STARTED + 15)) UP") ups=0 record i
    if [[ -e $state/$id.link ]]; then mapfile -t -O 3 records <"$state/$id.link"; fi
    for record in "${records[@]}"; do [[ $record == *UP ]] && ((ups++)); done
    get clock_offset 0
    printf "[devid %d]current time        : $DATE\n" "$id" $((now + value))
    echo "[devid $id]link up count       : $ups"
    echo "[devid $id]link down count     : $((${#records[@]} - ups))"
    if [[ -e $state/$id.no_history ]]; then
        echo "[devid $id]link change records : NA"
        return
    fi
    echo "[devid $id]link change records :"
    for ((i = ${#records[@]} - 1; i >= 0 && i >= ${#records[@]} - 10; i--)); do
        printf "[devid %d]    $DATE    LINK %s\n" "$id" $((${records[i]% *} + value)) "${records[i]#* }"
    done
}

counters() {
    local frames=0 pauses=0 rate=0 pause_rate=0 since new_rate new_pause_rate elapsed_ms
    if [[ -e $state/$id.traffic ]]; then
        while read -r since new_rate new_pause_rate; do
            elapsed_ms=$((${EPOCHREALTIME//[.,]/} / 1000 - since))
            ((frames += (new_rate - rate) * elapsed_ms / 1000, pauses += (new_pause_rate - pause_rate) * elapsed_ms / 1000))
            rate=$new_rate pause_rate=$new_pause_rate
        done <"$state/$id.traffic"
    fi
    echo 'packet statistics:'
    printf '%s:%d\n' mac_tx_pfc_pkt_num 0 mac_rx_pfc_pkt_num $pauses mac_rx_pfc_pri4_pkt_num $pauses \
        mac_tx_total_pkt_num $frames mac_rx_total_pkt_num $((frames + pauses)) \
        roce_rx_rc_pkt_num $((frames % 2 ** 32)) roce_rx_all_pkt_num $((frames % 2 ** 32)) \
        roce_tx_rc_pkt_num $((frames % 2 ** 32)) roce_tx_all_pkt_num $((frames % 2 ** 32)) roce_new_pkt_rty_num 0
}

address() {
    get "$id.ip" "198.18.0.$((id + 1))"
    [[ $value && $1 != -inet6 ]] || fail 13 'Get ipconf failed, because no ip was preset there!' >&2
    printf 'ipaddr:%s\nnetmask:255.255.0.0\n' "$value"
}

udp_port() {
    get "$id.udp" 61000
    case $value in
    unset) echo 'Unknown udp port' ;;
    auto) printf 'udp_port:Unknown\nstatus:auto\n' ;;
    *) printf 'udp_port:%s\nstatus:custom\n' "$value" ;;
    esac
}

hccn_tool() {
    id=$2
    [[ $1 == -i && ${*: -1} == -g ]] || fail 3 'Get unknown option!' >&2
    ((id < devices)) || fail 4 'Get invalid device id.' >&2
    [[ -e $state/$id.lost ]] && fail 4 'The device is not exist!' >&2
    [[ -e $state/$id.hang ]] && exec sleep 300
    get "$id.fail" ''
    [[ $value ]] && fail 1 "$value" >&2
    case $3 in
    -link_stat) link_stat ;;
    -link) get "$id.no_history" UP; echo "link status: $value" ;;
    -stat) counters ;;
    -ip) address "$4" ;;
    -udp) udp_port ;;
    -net_health) get "$id.net_health" Success; echo "net health status: $value" ;;
    -optical) get "$id.optical" present; printf 'optical info:\npresent              : %s\n' "$value" ;;
    -fec) get "$id.fec" rs; echo "fec mode: $value FEC mode" ;;
    -speed) get "$id.speed" 200000; echo "Speed: $value Mb/s" ;;
    -tls) get "$id.tls" 0; echo "dev_id:$id, tls switch[$value](0:disable, 1:enable)" ;;
    -lldp)
        get "$id.switch" leaf-1
        printf 'Port ID TLV\n\tIfname: 400GE1/0/%d\nSystem Name TLV\n\t%s\nEnd of LLDPDU TLV\n' $((id + 1)) "$value"
        ;;
    *) fail 3 'Get invalid major cmd.' >&2 ;;
    esac
}

fields() {
    printf '\t%-30s : %s\n' "$@"
}

chip_map() {
    local id
    if ((dies == 1)); then
        printf '\t%-30s %-30s %-30s %s\n' 'NPU ID' 'Chip ID' 'Chip Logic ID' 'Chip Name'
        for ((id = 0; id < devices; id++)); do
            printf '\t%-30s %-30s %-30s %s\n' $id 0 $id 'Ascend 910B3' $id 1 - Mcu
        done
    else
        printf '\t%-30s %-30s %-30s %-30s %s\n' 'NPU ID' 'Chip ID' 'Chip Logic ID' 'Chip Phy-ID' 'Chip Name'
        for ((id = 0; id < devices; id++)); do
            printf '\t%-30s %-30s %-30s %-30s %s\n' $((id / dies)) $((id % dies)) $id $id Ascend910
        done
    fi
}

# card_report TOPIC
card_report() {
    local chip reading
    fields 'NPU ID' "$card" 'Chip Count' "$dies"
    for ((chip = 0; chip < dies; chip++)); do
        echo
        case $1 in
        common)
            get "$((card * dies + chip)).clock" '800 0 40'
            reading=${value#* }
            fields 'Chip ID' $chip 'Aicore Usage Rate(%)' "${reading% *}" 'Aicore Freq(MHZ)' 1800 \
                'Aicore curFreq(MHZ)' "${value%% *}" 'Temperature(C)' "${reading#* }"
            ;;
        ecc) get "$((card * dies + chip)).ecc" 0; fields 'HBM Double Bit Error Count' "$value" 'Chip ID' $chip ;;
        usages) fields 'HBM Capacity(MB)' 65536 'Chip ID' $chip ;;
        esac
    done
    if [[ $1 == common ]]; then echo; fields 'Chip Name' mcu 'Temperature(C)' 38; fi
}

health() {
    get "$((card * dies + chip)).health" ''
    if [[ $value ]]; then
        fields 'Health Status' Alarm 'Error Code' "$value" 'Error Information' 'planted fault'
    else
        fields 'Health Status' OK 'Error Code' NA 'Error Information' NA
    fi
}

board() {
    if [[ $chip ]]; then
        get board 0x51
        fields 'NPU ID' "$card" 'Chip ID' "$chip" 'Board ID' "$value"
        get "$((card * dies + chip)).die" '00000000 00000000 00000000 00000000 00000000'
        fields 'VDie ID' "$value" 'PCIe Bus Info' "0000:$((10 + card * dies + chip)):00.0"
    else
        get driver 24.1.0
        fields 'NPU ID' "$card" 'Software Version' "$value" 'Firmware Version' 7.5.0.1.220
    fi
}

table() {
    local id pid
    get driver 24.1.0
    printf '| npu-smi %-24s Version: %-30s |\n' "$value" "$value"
    echo '| NPU     Chip              | Process id    | Process name             | Process memory(MB)      |'
    for ((id = 0; id < devices; id++)); do
        get "$id.pids" ''
        for pid in $value; do
            printf '| %-7s %-17s | %-13s | %-24s | %-23s |\n' $((id / dies)) $((id % dies)) "$pid" python3 34463
        done
    done
}

npu_smi() {
    local topic=table option OPTIND=2
    card='' chip=''
    [[ -e $state/smi.hang ]] && exec sleep 300
    get smi.fail ''
    [[ $value ]] && fail 187 "$value"
    while getopts mt:i:c: option; do
        case $option in m) topic=map ;; t) topic=$OPTARG ;; i) card=$OPTARG ;; c) chip=$OPTARG ;; *) exit 215 ;; esac
    done
    if [[ $card ]] && { ((card * dies >= devices)) || [[ -e $state/$((card * dies)).lost ]]; }; then
        fail 215 $'Invalid card id.\nError parameter of -i'
    fi
    case $topic in
    table) table ;;
    map) chip_map ;;
    health) health ;;
    board) board ;;
    *) card_report "$topic" ;;
    esac
}

msnpureport() {
    [[ $1 == -r && $2 == -d ]] || fail 1 '[MSNPUREPORT][ERROR] only -r -d <id> is simulated'
    if [[ -e /.dockerenv ]]; then
        [[ $4 == --docker ]] || fail 1 '[MSNPUREPORT][ERROR] msnpureport in docker should be used with --docker.'
    else
        [[ $4 != --docker ]] || fail 1 '[MSNPUREPORT][ERROR] --docker only used in docker env.'
    fi
    get "$3.log_level" error
    printf 'The system log level of device_id:%s is as follows:\n[global]\n%s\n' "$3" "${value^^}"
}

[[ -e $state/calls ]] && echo "$tool $*" >>"$state/calls"
get devices 8
devices=$value
get dies 1
dies=$value
case $tool in
hccn_tool) hccn_tool "$@" ;;
npu-smi) npu_smi "$@" ;;
msnpureport) msnpureport "$@" ;;
*) fail 2 'run this through a link named hccn_tool, npu-smi or msnpureport' >&2 ;;
esac
