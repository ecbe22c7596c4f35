// The parts of the report (docs/report.md) and of the API (docs/api.md) that the page reads. Not built into the page.

/**
 * @typedef {"good" | "warn" | "bad" | "unknown" | "neutral" | "paused"} Tone
 * @typedef {{device: string | null, time: string | null, log_time: string | null, text: string | null,
 *     file: string | null}} Evidence
 * @typedef {{state: string, summary: string, devices: string[], action: string, advice: string, code: string | null,
 *     since: string | null, tentative: boolean, evidence: Evidence[], rank?: number | null,
 *     pid?: number | null, candidates?: {name: string}[]}} Finding
 * @typedef {{attempt: number, state: string, summary: string, ranks: number, start: string | null,
 *     end: string | null, running?: boolean}} Attempt
 * @typedef {{vertices: string[], communicators: number[], culprits: number[], labels: string[],
 *     edges: number[][]}} WaitingGraph
 * @typedef {{node: string, file: string, reason: string, lost: number}} Gap
 * @typedef {{state: string, summary: string, findings: Finding[], unheard_nodes: string[], gaps: Gap[],
 *     notes: string[], job: string | null, instance: string | null, instances?: string[], provisional: boolean,
 *     ranks: number, nodes: string[], attempt: number, attempts: Attempt[], timeline: Evidence[],
 *     waiting_graph: WaitingGraph, job_name?: string | null, owner?: string | null, warnings?: Finding[],
 *     progress?: Progress | null, stacks?: {taken: string, groups: StackGroup[]} | null,
 *     samples?: {summary: string, ranks: SampledRank[]} | null}} Verdict
 */

/**
 * @typedef {{state: string, step: number | null, total: number | null, step_s: number | null,
 *     usual_step_s: number | null, last_progress: string | null, history: {time: string, step_s: number}[]}} Progress
 * @typedef {{function: string, file: string, line: number}} Frame
 * @typedef {{doing: string, odd: boolean, count: number, rank_ranges: string, places: Place[],
 *     stack: Frame[] | null}} StackGroup
 * @typedef {Place & {rank: number | null, slow: boolean, wait_share: number, frame: Frame | null}} SampledRank
 */

/**
 * @typedef {{key_info: string, source_path: string, occur_time: string, count: number}} Sighting
 * @typedef {{code: string, component: string, cause_en: string, description_en: string, suggestion_en: string[],
 *     event_attr?: Record<string, Sighting[]>, fault_source: string[], fault_chains: {chains: string}[]}} Fault
 * @typedef {{note: string, fault: Fault[], version_info: Record<string, string>,
 *     key_fault_propagation?: string}} FaultEvents
 * @typedef {{summary: string, lasting: boolean, measure: string, periods: string[][],
 *     series: [string, string, number][], ports?: SlowDetail[]}} SlowDetail
 * @typedef {{cause_en: string, description_en: string, suggestion_en: string[], action: string,
 *     fault_details?: SlowDetail[]}} SlowFault
 * @typedef {{note?: string, fault: SlowFault[]}} SlowSection
 * @typedef {{Version: string, Verdict: Verdict, Knowledge_Graph: FaultEvents,
 *     Root_Cluster?: {remote_link: string | null, device_link: string[]}, Node_Anomaly?: SlowSection,
 *     Net_Congestion?: SlowSection}} JobReport
 */

/**
 * @typedef {{attempt: number, verdict: string, summary: string}} PastAttempt
 * @typedef {{attempt: number, note: string | null, by: string | null, time: string}} WrongMark
 * @typedef {{id: string, name: string | null, owner: string | null, failed_attempts: PastAttempt[],
 *     state: string, started: string, ended: string | null, verdict: string, tentative: boolean,
 *     summary: string, action: string | null, attempt: number, nodes: number, ranks: number,
 *     marked_wrong: WrongMark[], blaming_attempts?: PastAttempt[], serial: string}} Job
 * @typedef {{jobs: Job[], next: string | null}} JobPage
 * @typedef {{name: string, node: string | null, device: number | null}} Place
 * @typedef {{id: string, severity: string, verdict: string, job: string | null, attempt: number, places: Place[],
 *     summary: string, action: string, advice: string, code: string | null, reason: string, opened: string,
 *     blame: string, job_ended: string | null, acknowledged: string | null, silenced_until: string | null,
 *     url: string}} Incident
 * @typedef {{name: string, state: string, service: string, fault: string | null,
 *     devices: {device: number, state: string, service: string}[]}} BriefNode
 * @typedef {{service: string, service_since: string | null, service_reason: string | null}} Service
 * @typedef {{device: number, state: string, job: string | null, port: string | null, port_since: string | null,
 *     fault: string | null, action: string | null, blamed_in: string[], repeat_offender: boolean,
 *     serial: string | null} & Service} Device
 * @typedef {{name: string, state: string, agent_version: string, last_heard: string | null, jobs: string[],
 *     fault: string | null, action: string | null, driver_gap: string | null, devices: Device[],
 *     maintenance_until: string | null, maintenance_note: string | null} & Service} FullNode
 * @typedef {{time: string, port: string}} LinkChange
 * @typedef {{threshold: number, period_s: number, periods: {start: string, mean: number, peak: number}[]}} PfcHistory
 */

/**
 * @typedef {{time: string, job: string | null, attempt: number | null, user: string | null, verdict: string,
 *     code: string | null, summary: string, evidence: string | null, source: string, excuse: string | null,
 *     note: string | null}} Failure
 * @typedef {{device: number | null, serial: string | null, retired: string | null, repeat_offender: boolean,
 *     failures: Failure[]}} CardRecord
 * @typedef {{device: number | null, service: string, from: string, until: string | null, reason: string | null,
 *     ended_by: string | null}} ServicePeriod
 * @typedef {{records: CardRecord[], periods: ServicePeriod[]}} NodeHistory
 * @typedef {{time: string, node: string, devices: number[], scheduler: string | null, action: string, outcome: string,
 *     reason: string | null, detail: string | null, tries: number, open: boolean}} SchedulerAction
 * @typedef {{acting: string[], tripped: string | null, reason: string | null, nodes_out: number, max_out: number,
 *     max_rate: number, window_s: number, open_actions: Record<string, number>}} Breaker
 */

/**
 * @typedef {{count: number, median: number, p90: number, max: number}} Spread
 * @typedef {Place & {title: string | null, failures: number, npu_hours_lost: number,
 *     npu_hours_redone_estimate: number, hours_out_of_service: number | null}} Tally
 * @typedef {{start: string, failures: number, hardware_failures: number, npu_hours_lost: number, node_days: number,
 *     node_hours_out_of_service: number}} FleetPeriod
 * @typedef {{from: string, until: string, jobs: number, attempts: number, failures: number, hardware_failures: number,
 *     node_days: number, npu_hours: number, failures_per_1000_node_days: number | null,
 *     hardware_failures_per_1000_node_days: number | null, npu_hours_lost: number, npu_hours_redone_estimate: number,
 *     time_to_detect_s: Spread, time_to_restart_s: Spread, node_hours_out_of_service: number,
 *     node_hours_in_maintenance: number, by_blame: Tally[], by_cause: Tally[], worst_devices: Tally[],
 *     worst_nodes: Tally[], worst_users: Tally[], period_s: number, periods: FleetPeriod[]}} FleetRecord
 */
