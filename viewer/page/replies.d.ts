// What the server sends, as far as the page reads it. tsc holds the page to these types, and
// tests/e2e/viewer/test_view_replies.py holds the server to them. Times count from the run's start.

/** Null is unknown. */
type Figure = number | null;
type Words = string | null;

/** /api/view. It has the parts that were asked for, or all if the page had another version. */
interface ViewReply {
  version: string;
  /** Null if it can't be read, and then `error` says why. */
  run: RunHead | null;
  error: Words;
  /** The version of the list of runs. The list comes along if the page had another. */
  listing: string;
  runs?: Run[];
  cost_s: number;
  timeline?: Timeline;
  /** These two are the part `answer`. They are null if the window holds no sample. */
  summary?: Summary | null;
  report?: Report | null;
  flame?: Flame;
}

/** What a file holds, and /api/last gives: the whole run at one resolution. */
interface Copy { run: RunHead; timeline: Timeline; summary: Summary; report: Report; flame: Flame }

interface Run { name: string; host: Words; rank: Figure; error: Words }

interface RunHead {
  /** Tells a run from the one that had its file before. */
  id: string;
  state: "live" | "growing" | "stopped" | "ended" | "killed" | "unfinished";
  mode: string; command: string[]; host: Words; rank: Figure; start_unix_s: number;
  exit_code: Figure; signal: Figure; has_stacks: boolean;
}

/** `parent` is a thread's pid, or a process's ppid. `title` is a short command, or Python's name for a thread. */
interface Subject {
  scope: string; id: number; uid: number; parent: number; name: string;
  title: Words; command: Words; operator: Words; rank: Figure;
  /** The column of its first value. */
  first: number;
}

/** `min` and `max` are left out where they are the mean. */
interface Series extends Subject { metric: string; unit: string; mean: Figure[]; min?: Figure[]; max?: Figure[] }

/** `running` and `queued` are percentages of a core, and `wait` has places in the timeline's `waits`. */
interface Task extends Subject { start_s: number; end_s: number; running: Figure[]; queued: Figure[]; wait: Figure[] }

/** One span, or several merged. The last two are the longest one's; a command has its pid for a step. */
type Span = [start: number, end: number, busy: number, longest: number, count: number, step: Figure, name: string];

interface Lane {
  kind: "steps" | "spans" | "marks" | "commands";
  name: string; pid: number; tid: number; device: Figure; depth: number;
  spans: Span[];
}

interface Lanes { lanes: Lane[]; spans: number; spans_left_out: number; lanes_left_out: number }

/** Column i covers edges_s[i] to edges_s[i + 1]. */
interface Timeline extends Lanes {
  losses?: Words;
  first_s: number; last_s: number; from_s: number; to_s: number; edges_s: number[];
  series: Series[]; cpus: Series[];
  rows: Series[]; rows_left_out: number;
  tasks: Task[]; tasks_left_out: number; waits: { state: string; on: Words }[];
  commands: Lanes;
  /** In a copy, what criticality gives for the whole run. */
  longest?: Lanes;
}

interface Code { name: string; file: Words; line: Figure; path: Words; library: Words }
interface FlameFrame extends Code { own: boolean; python: boolean }

/**
 * `threads` is the time of an operator's threads, and `picked` that of those which the filter took
 * from an operator. `wall` adds up to the wall time, and in a launcher's recording, `rank` to one rank's.
 * `times` has pairs of a slice and microseconds.
 */
interface Spot {
  kind: "threads" | "picked" | "wall" | "rank";
  rank: Figure; operator: Words; state: string; on: Words; stack: Figure; times: number[];
}

/** Slice i covers edges_s[i] to edges_s[i + 1]. A stack's caller comes before it. */
interface Flame { edges_s: number[]; stacks: [caller: Figure, frame: number][]; stacks_cut: number; frames: FlameFrame[]; spots: Spot[] }

interface Named extends Code { percent: number; own: boolean }
interface Finding { kind: string; headline: string; advice: string; operator: Words; on: Words; functions: Named[] | null; ranks: number[] }

interface WallRow { wall_s: number; percent: number; state: string; operator: Words; on: Words; through: string[]; inferred: boolean; functions: Named[] | null }

interface OperatorRow {
  name: string; cpu_s: Figure; tasks: Figure; threads: Figure; peak_bytes: Figure;
  run_percent: Figure; queued_percent: Figure; asleep_percent: Figure;
  waits: { state: string; on: Words; percent: number }[] | null;
  roles: { name: string; processes: number; cpu_s: Figure }[] | null;
}

interface ProcessRow {
  name: string; pid: Figure; rank: Figure; command: string[] | null; start_s: Figure; end_s: Figure;
  cpu_s: Figure; wait_s: Figure; wall_time_s: Figure; peak_rss_bytes: Figure; read_bytes: Figure; write_bytes: Figure;
}

interface ThreadRow { name: string; tid: Figure; pid: Figure; cpu_s: Figure; wait_s: Figure }
interface RegionRow { name: string; kind: Words; count: number; wall_s: Figure; cpu_s: Figure; p50_s: Figure; max_s: Figure; peak_bytes: Figure }
interface Peer { peer: Words; sent_bytes: Figure; received_bytes: Figure; retransmitted_bytes: Figure }

interface Summary {
  wall_s: Figure;
  losses: Record<string, Figure>;
  events: { dropped: Figure } | null;
  cpu: { total_s: Figure; wait_s: Figure };
  memory: { peak_bytes: Figure; peak_source: Words; peak_time_s: Figure };
  io: { read_bytes: Figure; write_bytes: Figure };
  network: { peers: Peer[] | null };
  limits: { cpus: Figure; memory_bytes: Figure };
  system: { cpu_percent: Figure; peak_used_bytes: Figure; memory_bytes: Figure };
  gpu: { utilization_percent: Figure; peak_bytes: Figure };
  verdict: string;
  findings: Finding[];
  wall_time: WallRow[] | null;
  operators: OperatorRow[];
  programs: { name: string; count: Figure; cpu_s: Figure }[];
  processes: ProcessRow[];
  threads: ThreadRow[];
  regions: RegionRow[];
  step_totals: { count: number; p50_s: Figure } | null;
  notes: string[];
}

interface HungThread { pid: number; tid: number; operator: Words; name: Words; waits_for: Figure }
interface HungGroup { state: string; blocked_in: Words; on: Words; since_s: Figure; threads: HungThread[]; frames: Code[] }

interface Report {
  /** What `mssample report` prints, and the same by section. */
  text: string;
  sections: { name: string; text: string }[];
  /** For the summary's rows, in their order. */
  processes: { title: Words; operator: Words }[];
  threads: { title: Words; operator: Words }[];
  /** `mssample stacks --json`, at the last moment with a stall or a deadlock. */
  hang: { at_s: number; groups: HungGroup[] } | null;
}

interface DeviceTime {
  device: Figure; wall_s: Figure; computing_s: Figure; communication_s: Figure; overlapped_s: Figure; copying_s: Figure; idle_s: Figure;
}

interface ClusterRank {
  rank: number; host: Words; cpu_s: Figure; useful_s: Figure; mpi_s: Figure; wait_s: Figure; peak_bytes: Figure; gpu_percent: Figure;
  device_time: DeviceTime[];
}

interface ClusterReport {
  verdict: string;
  findings: Finding[];
  problems: { text: string }[];
  ranks: ClusterRank[];
  slow_ranks: { rank: number }[];
  links: { from_host: Words; to_host: Words; bytes: Figure; retransmitted_bytes: Figure; round_trip_s: Figure; link_bytes_per_second: Figure }[];
  regions: {
    name: string; elapsed_s: Figure; parallel_efficiency: Figure; communication_efficiency: Figure;
    load_balance: Figure; load_balance_in: Figure; load_balance_out: Figure;
  }[];
  matrix: { from: number; to: number; bytes: number; bytes_per_second: Figure }[];
}

/** It has a pid if it shares its recording with other ranks. */
interface RankRow { rank: number; run: Figure; pid: Figure; communication: Figure[] | null; cpu: Figure[] | null; wait: Figure[] | null }

interface Job {
  listing: string;
  report: ClusterReport;
  map: { columns: number; column_s: number; ranks: RankRow[] };
  /** What `mssample cluster` prints. */
  text: string;
}

/** /api/cluster. Null if the runs are not a job's. */
type JobReply = Job | { listing: string; error: string } | null;
